// How the marks of a text differ between two versions, during a walk through both.
#pragma once

#include "automerge/read/marks.h"
#include "automerge/read/patches.h"

namespace automerge {

// Its work follows the marks passed and the patches made, however many marks are open.
class MarkDiff {
 public:
  MarkDiff(Arena& arena, PatchList& patches) : arena_(arena), patches_(patches) {}

  void pass_before(const VisibleOp& mark) { before_.pass(mark); }
  void pass_after(const VisibleOp& mark) { after_.pass(mark); }

  // Notes that both versions have [index, index + width) of the later one.
  void keep(uint64_t index, uint64_t width);

  // Adds a patch for what was kept since the last call, if its marks differ. It must precede any other patch.
  void flush();

  // The marks of the later version here. The span stays the same one while they do.
  std::span<const Member> applied();

 private:
  struct Difference {
    VisibleOp mark;  // null if the later version has none
    uint64_t start;
  };
  struct Range {
    ByteView name;
    Difference difference;
    uint64_t end;
  };

  void settle();
  void compare(ByteView name);
  void end_ranges();
  void end_range(ByteView name, const Difference& difference);

  Arena& arena_;
  PatchList& patches_;
  OpenMarks before_;
  OpenMarks after_;
  Vector<ByteView> names_;  // to compare at the next keep()
  Map<ByteView, Difference> differences_;
  Vector<Range> ranges_;
  std::optional<uint64_t> kept_end_;  // set while the differences are open ranges
  std::span<const Member> applied_;
  bool applied_is_stale_ = false;
};

}  // namespace automerge
