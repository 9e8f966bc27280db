// The marks that apply at each point of a walk through a text.
#pragma once

#include "automerge/read/state.h"
#include "automerge/support/arena.h"

namespace automerge {

bool same_value(const VisibleOp& left, const VisibleOp& right);

// For each name the open begin with the greatest id decides, and a null value there means no mark.
class OpenMarks {
 public:
  // Passes a visible begin or end.
  void pass(const VisibleOp& mark);

  // Brings applied() up to date, and says whether it changed. It costs only the marks passed since the last
  // call.
  bool settle();

  // The deciding begin, by name.
  [[nodiscard]] const Map<ByteView, VisibleOp>& applied() const { return applied_; }

  // The same as the members of a map.
  [[nodiscard]] std::span<const Member> list(Arena& arena) const;

  // The names that the next settle() will look at, perhaps repeated.
  [[nodiscard]] std::span<const ByteView> unsettled() const { return touched_; }

 private:
  Map<OpId, ByteView> names_;
  Map<ByteView, Map<OpId, VisibleOp>> open_;
  Map<ByteView, VisibleOp> applied_;
  Vector<ByteView> touched_;
};

}  // namespace automerge
