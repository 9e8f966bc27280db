// Hands out runs change by change: the step from a table's order to the order in which operations were made.
#pragma once

#include <span>

#include "automerge/format/op.h"

namespace automerge {

// Sorts runs by (actor, counter), then keeps a cursor for each actor.
class OpIndex {
 public:
  // The operations of one change. It lasts as long as the index.
  class Slice {
   public:
    [[nodiscard]] uint32_t start_op() const { return start_op_; }

    template <class Visit>
    void operator()(Visit visit) const {
      for (const uint64_t entry : entries_) {
        const OpRun& run = runs_[static_cast<uint32_t>(entry)];
        const uint32_t first = std::max(run.id.counter, start_op_);
        const uint32_t count = std::min(run.last_counter(), max_op_) - first + 1;
        if (count == run.count()) {
          visit(run);
        } else {
          visit(run.slice(first - run.id.counter, count));
        }
      }
    }

   private:
    friend class OpIndex;
    Slice(const OpRuns& runs, std::span<const uint64_t> entries, uint32_t start_op, uint32_t max_op)
        : runs_(runs), entries_(entries), start_op_(start_op), max_op_(max_op) {}

    const OpRuns& runs_;
    std::span<const uint64_t> entries_;
    uint32_t start_op_;
    uint32_t max_op_;
  };

  OpIndex(const OpRuns& runs, uint32_t actor_count);

  // An actor's operations with counters in (floor, max_op]. Calls for one actor must ascend.
  Slice take(uint32_t actor, uint32_t floor, uint32_t max_op);

  // Whether each operation was in some slice.
  [[nodiscard]] bool all_taken() const;

 private:
  [[nodiscard]] const OpRun& run(uint64_t entry) const { return runs_[static_cast<uint32_t>(entry)]; }
  void sort_within_operations(std::span<uint64_t> entries) const;

  const OpRuns& runs_;
  Vector<uint64_t> entries_;               // counter << 32 | index of the run
  Vector<std::span<uint64_t>> remaining_;  // by actor
  uint64_t untaken_ = 0;                   // rows and links
};

}  // namespace automerge
