// Building trees of values without recursion: an object's id is greater than its parent's, so taking objects
// by ascending id is one forward pass over the document.
#pragma once

#include "automerge/read/walk.h"
#include "automerge/support/arena.h"

namespace automerge {

class TreeBuilder {
 public:
  TreeBuilder(Arena& arena, StateReader& state) : arena_(arena), state_(state) {}

  // Sets `target` to the value of an operation: a scalar at once, an object by the end of finish().
  void fill(Value& target, const VisibleOp& op);
  void finish();

 private:
  struct Task {
    OpId object;
    Value* target;  // holds the object's kind meanwhile
  };
  struct Child {
    OpId object;
    size_t index;
  };

  Value start_child(const VisibleOp& op, size_t index);
  Value read_map(RowRange rows, Kind kind);
  Value read_list(RowRange rows);
  Value read_text(RowRange rows);

  Arena& arena_;
  StateReader& state_;
  ObjectQueue<Task> tasks_;
  Vector<Child> children_;
  Vector<Member> members_;
  Vector<Value> items_;
  Vector<ByteView> pieces_;
};

// The value of one operation, with all that is inside it.
Value read_tree(Arena& arena, StateReader& state, const VisibleOp& op);

// One of several values that lie back to back.
VisibleOp nth_value(const VisibleOp& op, Row count, Row index);

}  // namespace automerge
