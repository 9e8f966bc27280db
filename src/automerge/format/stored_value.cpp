#include "automerge/format/stored_value.h"

#include "automerge/encoding/survey.h"
#include "automerge/format/document.h"

namespace automerge {
namespace {

constexpr ByteView kUnsealed{"\0\0\0\0", 4};

// Runs `read` on ever longer prefixes, from just after the actors, until one is long enough.
template <class Read>
auto read_prefix(StoredValue& value, Read read) {
  constexpr size_t kFirstTry = 4096;
  constexpr size_t kGrowth = 4;
  for (size_t size = kFirstTry;;) {
    const ByteView prefix = value.prefix(size);
    try {
      Reader in(prefix);
      expect(read_chunk_header(in).type == ChunkType::kDocument, "value is not a document");
      ActorList::read(in);
      return read(in);
    } catch (const Error& error) {
      if (error.fault != Fault::kCorrupt || prefix.size() < size) throw;
    }
    size = prefix.size() * kGrowth;
  }
}

}  // namespace

Hashes StoredValue::heads() { return read_prefix(*this, read_hashes); }

uint64_t StoredValue::change_count() {
  return read_prefix(*this, [](Reader& in) {
    read_hashes(in);
    const Directory changes(in, kDocumentChanges);
    const Directory ops(in, kDocumentOps);
    return count_rows(in.take(changes.end_of(kChangeActor)));
  });
}

void seal(std::span<char> stored) {
  Reader in({stored.data(), stored.size()});
  const Chunk chunk = read_chunk(in);
  if (chunk.checksum == kUnsealed) seal_chunk(stored.first(chunk.bytes.size()));
}

bool is_sealed(ByteView stored) {
  Reader in(stored);
  return read_chunk_header(in).checksum != kUnsealed;
}

void check_seal(ByteView stored) {
  Reader in(stored);
  const Chunk chunk = read_chunk(in);
  expect(chunk.checksum == kUnsealed || hash_chunk(chunk.bytes).view().starts_with(chunk.checksum),
         "checksum is wrong");
}

ByteView canonical_bytes(ByteView stored) {
  Reader in(stored);
  return read_chunk(in).bytes;
}

}  // namespace automerge
