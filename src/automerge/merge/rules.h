// Rules that a validated save and an applied batch must both keep, so that whatever one accepts, the other
// does. The rules for a single run are in format/op.h, and those for a single change in format/change.h.
#pragma once

#include "automerge/format/change_table.h"

namespace automerge {

// A change's counters, beside those of what comes before it.
struct CounterFacts {
  uint32_t start_op;
  uint32_t max_op;
  uint32_t deps_max_op;
  uint32_t previous_max_op;  // of its actor
};

void check_counters(const CounterFacts& counters);

// Automerge 3.5 panics on a change that names an author after its actor's first. Version 0.1.0 took one whose
// footer is padded or has bytes after it, so those pass if the change `was_stored`.
void check_author(ByteView actor, const ChangeMeta& meta, bool was_stored);

[[noreturn]] void throw_reused_actor(ByteView actor, uint64_t seq, SourceLine where = SourceLine());

// Which objects exist, and whether each is a sequence.
class ObjectKinds {
 public:
  void add(OpId id, Action action) {
    if (makes_object(action)) objects_.push_back({id, makes_sequence(action)});
  }

  // Adding must be over. Asking in ascending order is fastest.
  std::optional<bool> is_sequence(OpId object);

 private:
  struct Object {
    OpId id;
    bool sequence;
  };

  Deque<Object> objects_;
  bool sorted_ = false;
  size_t next_ = 0;  // after the last one found
};

// Checks that each mark's end is placed after its begin. Automerge cannot open a document where it is not.
class MarkOrder {
 public:
  // In document order.
  void pass(const OpRun& run) {
    if (run.action != Action::kMark) return;
    marks_.push_back({run.ends_mark() ? run.id.plus(-1) : run.id,
                      static_cast<uint32_t>(marks_.size()) << 1 | uint32_t{run.ends_mark()}});
  }

  bool holds();

 private:
  struct Mark {
    OpId begin;
    uint32_t position_and_end;  // position << 1 | whether it is the end
  };

  Deque<Mark> marks_;
};

}  // namespace automerge
