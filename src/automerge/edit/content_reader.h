// Reads objects as they are stored: with the types, marks and blocks that a caller's JSON does not show.
#pragma once

#include "automerge/edit/content.h"
#include "automerge/read/walk.h"

namespace automerge {

// Of a conflict it takes the winner, and a table becomes a map. Nothing is hashed.
class ContentReader {
 public:
  ContentReader(Arena& arena, const Document& document)
      : arena_(arena), state_(document, nullptr), expand_(document.ops[kExpand]) {}

  // Sets `target` to the value of an operation: a scalar at once, an object by the end of finish().
  void fill(Content& target, const VisibleOp& op);
  // Call it once.
  void finish();

 private:
  struct Task {
    OpId object;
    Content* target;
  };
  struct Child {
    VisibleOp op;
    ByteView key;
  };

  void read_map(RowRange rows);
  void read_list(RowRange rows);
  void read_text(RowRange rows, Content& text);
  Contents take_children(OpId parent);

  Arena& arena_;
  StateReader state_;
  BooleanCursor expand_;
  ObjectQueue<Task> tasks_;
  Vector<Child> children_;  // of the current object
};

}  // namespace automerge
