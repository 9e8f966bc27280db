// The history of a stored value: from hashes to rows and back, hashing as little as the known hashes allow.
#pragma once

#include "automerge/history/known_hashes.h"
#include "automerge/history/timeline.h"

namespace automerge {

class History {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  explicit History(const Document& stored);

  [[nodiscard]] const Document& document() const { return timeline_.document(); }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  // Grows with each lookup.
  [[nodiscard]] const KnownHashes& known() const { return known_; }
  // In the order of the heads.
  [[nodiscard]] const ChangeRows& head_rows() const { return head_rows_; }

  // These two answer in the order asked. To find a hash absent takes a load.
  Vector<Hash> hashes_of(std::span<const uint32_t> rows);
  ChangeRows rows_of(Hashes hashes);

  // The seq clock of some changes and their ancestors. Unknown hashes are ignored.
  Clock seqs_since(Hashes heads);
  // The same, but an unknown hash is Fault::kInvalidArgument.
  Clock seqs_at(Hashes heads);

  // Takes a load to prove that the changes produce the heads and the known hashes, or throws Fault::kCorrupt.
  void check() const;

 private:
  Timeline timeline_;
  KnownHashes known_;
  ChangeRows head_rows_;
};

// Whether each of `hashes` is among the ascending `heads`.
bool all_among(Hashes hashes, Hashes heads);

}  // namespace automerge
