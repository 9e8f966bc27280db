#include "automerge/format/chunk.h"

namespace automerge {
namespace {

constexpr size_t kChecksumSize = 4;

[[noreturn]] void throw_unknown_type(uint8_t type, SourceLine where = SourceLine()) {
  constexpr uint8_t kSignatures = 4;
  throw Error(Fault::kCorrupt, "chunk has an unknown type", "Its type is " + std::to_string(type) + ".",
              type != kSignatures ? ""
                                  : "Chunk type 4 comes from an Automerge newer than 3.5, which uses it for "
                                    "signatures or a new save format. Send an unsigned save in the format of "
                                    "3.5, or the changes alone.",
              where);
}

}  // namespace

ChunkHeader read_chunk_header(Reader& in) {
  expect(in.rest().starts_with(kMagic), "chunk does not start with Automerge's magic bytes");
  in.take(kMagic.size());
  const ByteView checksum = in.take(kChecksumSize);
  const uint8_t type = in.byte();
  if (type > static_cast<uint8_t>(ChunkType::kBundle)) throw_unknown_type(type);
  return {checksum, static_cast<ChunkType>(type), in.exact_unsigned()};
}

Chunk read_chunk(Reader& in) {
  const char* start = in.position();
  const ChunkHeader header = read_chunk_header(in);
  expect(header.body_size <= in.rest().size(), "chunk is cut short");
  const ByteView body = in.take(header.body_size);
  return {header.type, header.checksum, {start, in.position()}, body};
}

char* write_chunk_header(char* out, ChunkType type, size_t body_size) {
  char* next = std::copy(kMagic.begin(), kMagic.end(), out);
  next = std::fill_n(next, kChecksumSize, 0);
  *next++ = static_cast<char>(type);
  return write_unsigned(next, body_size);
}

ByteView hashed_part(ByteView chunk) { return chunk.substr(kMagic.size() + kChecksumSize); }

Hash seal_chunk(std::span<char> chunk) {
  const Hash hash = hash_chunk({chunk.data(), chunk.size()});
  std::copy_n(hash.bytes.begin(), kChecksumSize, chunk.data() + kMagic.size());
  return hash;
}

Hashes read_hashes(Reader& in) {
  const uint64_t count = in.exact_unsigned();
  expect(count <= in.rest().size() / sizeof(Hash), "list of hashes is cut short");
  return {reinterpret_cast<const Hash*>(in.take(count * sizeof(Hash)).data()), count};
}

void append_hashes(Bytes& out, Hashes hashes) {
  append_unsigned(out, hashes.size());
  for (const Hash& hash : hashes) out.append(hash.view());
}

}  // namespace automerge
