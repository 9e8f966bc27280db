// Walking a history backwards.
#pragma once

#include "automerge/history/timeline.h"

namespace automerge {

// The dependencies of the latest changes. It decodes further back as it is asked, so a short walk stays
// cheap.
class DependencyGraph {
 public:
  // Knows of the rows before `end`.
  DependencyGraph(const Timeline& timeline, uint32_t end) : timeline_(timeline), first_(end), end_(end) {}

  // Lasts until the next call.
  std::span<const uint32_t> deps(uint32_t row) {
    if (row < first_) widen(row);
    const size_t index = row - first_;
    return std::span(deps_).subspan(offsets_[index], offsets_[index + 1] - offsets_[index]);
  }

 private:
  void widen(uint32_t row);

  const Timeline& timeline_;
  uint32_t first_;
  uint32_t end_;
  Vector<size_t> offsets_;
  ChangeRows deps_;
};

// Each actor's greatest seq among `rows` and their ancestors. `heads` are the rows of the document's heads.
Clock seqs_through(const Timeline& timeline, std::span<const uint32_t> heads, std::span<const uint32_t> rows);

}  // namespace automerge
