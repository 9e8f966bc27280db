// A document chunk lists only its heads' hashes, and any other hash depends on all the history before it.
// So a stored value may end with a few more, from which hashing can start:
//
//   version (1 byte) | entries, ascending by row: row (4) | row of the last dependent (4) | hash (32)
//
// Numbers are little-endian. The list is only an accelerator: one of another version is ignored.
//
// It holds the latest changes, the largest, and the dependencies that cross a cut. Cuts lie at the last two
// multiples of 32, of 128, of 512 and so on, so a change k rows from the end has a cut about k rows before
// it. As a history grows, cuts only appear at its end and older ones only vanish: nothing is ever hashed to
// keep the list.
#pragma once

#include "automerge/format/document.h"

namespace automerge {

struct KnownHash {
  uint32_t row;
  uint32_t last_dependent;  // 0 if none is known
  Hash hash;
};

// Stands in for the last dependent of a change that is costly to rebuild, which so crosses every later cut.
inline uint32_t initial_last_dependent(uint64_t op_count) {
  constexpr uint64_t kCostlyOps = 4096;
  return op_count >= kCostlyOps ? UINT32_MAX : 0;
}

// Hashes by row, ascending.
class KnownHashes {
 public:
  [[nodiscard]] const Hash* find(uint32_t row) const;
  [[nodiscard]] std::span<const KnownHash> all() const { return entries_; }

  // In any order. Of two entries for one row, the later dependent is kept.
  void add(std::span<const KnownHash> entries);

 private:
  Vector<KnownHash> entries_;
};

Vector<KnownHash> read_known_hashes(ByteView list, uint32_t change_count);

// The row of each head, or nothing if the chunk does not list them properly.
std::optional<Vector<uint32_t>> read_head_rows(const Document& document, uint32_t change_count);

// Chooses what a stored value keeps.
class KnownHashWriter {
 public:
  KnownHashWriter(uint32_t change_count, uint32_t max_op, size_t document_size);

  void offer(const KnownHash& entry, bool is_head);
  Bytes finish();

 private:
  struct Cut {
    uint32_t row;
    uint32_t rank;
  };
  struct Candidate {
    uint32_t rank;  // the lowest are kept when there is not room for all
    KnownHash entry;
  };

  uint32_t change_count_;
  size_t capacity_;
  Vector<Cut> cuts_;
  Vector<Candidate> candidates_;
};

}  // namespace automerge
