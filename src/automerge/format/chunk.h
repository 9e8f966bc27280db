// The envelope of everything that Automerge writes:
//
//   85 6f 4a 83 | checksum (4) | type (1) | body length (LEB128) | body
//
// A chunk's hash is SHA-256 from the type on, and its checksum is the first four bytes of the hash.
#pragma once

#include "automerge/encoding/leb128.h"
#include "automerge/encoding/sha256.h"

namespace automerge {

enum class ChunkType : uint8_t { kDocument = 0, kChange = 1, kCompressedChange = 2, kBundle = 3 };

inline constexpr ByteView kMagic = "\x85\x6f\x4a\x83";
inline constexpr size_t kMaxChunkHeaderSize = 9 + kMaxLebSize;

struct ChunkHeader {
  ByteView checksum;
  ChunkType type;
  uint64_t body_size;
};

struct Chunk {
  ChunkType type;
  ByteView checksum;
  ByteView bytes;  // all of it
  ByteView body;
};

// Neither checks the checksum.
ChunkHeader read_chunk_header(Reader& in);
Chunk read_chunk(Reader& in);

// Leaves the checksum zero.
char* write_chunk_header(char* out, ChunkType type, size_t body_size);

inline void append_chunk_header(Bytes& out, ChunkType type, size_t body_size) {
  out.commit(write_chunk_header(out.prepare(kMaxChunkHeaderSize), type, body_size));
}

ByteView hashed_part(ByteView chunk);

inline Hash hash_chunk(ByteView chunk) { return sha256(hashed_part(chunk)); }

// Hashes a chunk and fills in its checksum.
Hash seal_chunk(std::span<char> chunk);

// A count, then 32 bytes each.
Hashes read_hashes(Reader& in);
void append_hashes(Bytes& out, Hashes hashes);

}  // namespace automerge
