// A stored value is one canonical document chunk, optionally followed by known hashes
// (history/known_hashes.h).
#pragma once

#include <optional>

#include "automerge/encoding/sha256.h"
#include "automerge/support/bytes.h"

namespace automerge {

// A stored value whose bytes may be costly to fetch. The engine asks for no more of it than an answer needs.
class StoredValue {
 public:
  StoredValue() = default;
  StoredValue(const StoredValue&) = delete;
  StoredValue& operator=(const StoredValue&) = delete;
  virtual ~StoredValue() = default;

  // At least the first `size` bytes, or all if there are fewer. Every view lasts as long as this object.
  virtual ByteView prefix(size_t size) = 0;

  ByteView all() { return prefix(SIZE_MAX); }

  // These two read a prefix only. Heads ascend.
  Hashes heads();
  uint64_t change_count();
};

class ValueInMemory final : public StoredValue {
 public:
  explicit ValueInMemory(ByteView bytes) : bytes_(bytes) {}
  ByteView prefix(size_t /*size*/) override { return bytes_; }

 private:
  ByteView bytes_;
};

// The engine makes values with a checksum of zero, since none of its readers needs one. seal() fills it in,
// and must be called before the bytes go to a client. It leaves an existing checksum alone, so damage stays
// detectable.
void seal(std::span<char> stored);
bool is_sealed(ByteView stored);

// Throws Fault::kCorrupt if a value is sealed and its checksum is wrong.
void check_seal(ByteView stored);

// The part of a sealed value that clients may see.
ByteView canonical_bytes(ByteView stored);

}  // namespace automerge
