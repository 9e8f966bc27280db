// From an operation to the change that made it.
#pragma once

#include "automerge/format/op.h"
#include "automerge/history/timeline.h"

namespace automerge {

class ChangeFinder {
 public:
  struct Entry {
    uint32_t max_op;
    uint32_t row;
    int64_t time;
  };

  // Takes a pass over the table of changes.
  explicit ChangeFinder(const Timeline& timeline);

  // An id that no change has is Fault::kCorrupt. The entry lasts as long as this object.
  [[nodiscard]] const Entry& find(OpId id) const;

 private:
  Vector<Entry> entries_;    // by actor, then seq
  Vector<uint32_t> starts_;  // of each actor's entries
};

}  // namespace automerge
