// Refusing work before it is done. A hundred bytes can describe millions of operations, so memory is
// estimated from run lengths, which are never expanded for it.
#pragma once

#include "automerge/format/actors.h"
#include "automerge/format/columns.h"

namespace automerge {

struct Workload {
  uint64_t bytes = 0;           // as encoded, after inflating
  uint64_t repeated_bytes = 0;  // keys, names, messages and long actor ids, once for each use
  uint64_t operations = 0;      // rows and links
  uint64_t changes = 0;
  uint64_t deps = 0;
  uint64_t actors = 0;

  Workload& operator+=(const Workload& other);

  // At least the peak memory of validating or applying it.
  [[nodiscard]] uint64_t estimate() const;
};

// What a table of operations describes, apart from its own bytes.
Workload measure_ops(const Columns& ops);

// The same for a document or a bundle.
Workload measure_tables(const ActorList& actors, const Columns& changes, const Columns& ops);

class Budget {
 public:
  enum class For { kInput, kNormalizedInput, kApplying, kResult };

  Budget(uint64_t limit, For work) : limit_(limit), work_(work) {}

  [[nodiscard]] bool unlimited() const { return limit_ == UINT64_MAX; }

  // Counts work that may prove unnecessary, without refusing it yet.
  void note(const Workload& workload) { total_ += workload; }

  void charge(const Workload& workload) {
    note(workload);
    if (total_.estimate() > limit_) refuse(total_.estimate(), false);
  }

  // Refuses what charge() would, but counts nothing.
  void check(const Workload& workload) const { Budget(*this).charge(workload); }

  // All the inflating of one input may yield a tenth of the limit.
  Bytes inflate(ByteView deflated);
  void inflate(Columns& columns, Arena& arena);

 private:
  [[noreturn]] void refuse(uint64_t estimate, bool lower_bound) const;

  uint64_t limit_;
  For work_;
  Workload total_;
  uint64_t inflated_ = 0;
};

}  // namespace automerge
