// Editing a list or a text by position.
#pragma once

#include "automerge/edit/editor.h"

namespace automerge {

// A list or a text as it was before the change. Positions count items or characters, and must ascend from
// call to call; inserting at a position comes before any other use of it.
class Sequence {
 public:
  // Reads only until it has passed `last_position`, so length() may fall short of a greater one.
  Sequence(Editor& editor, OpId object, Kind kind, uint64_t last_position = UINT64_MAX);

  [[nodiscard]] uint64_t length() const { return length_; }

  // At any time.
  [[nodiscard]] bool is_counter(uint64_t position) const;

  // Its operations last until the next call.
  Slot slot_at(uint64_t position);
  // What an insert at a position must follow.
  OpId element_before(uint64_t position);

  // For a text. Call one of them, once.
  void splice(std::span<const Splice> splices);
  void mark(const Mark& mark);

 private:
  // Elements of one width in consecutive rows, or one element with all its rows.
  struct Piece {
    uint64_t position;
    uint64_t width;  // of each; only a mark has none
    RowRange rows;
    Row count;
    ByteView text;  // of an element wider than one
    bool counter;
    [[nodiscard]] uint64_t end() const { return position + width * count; }
  };
  using Pieces = Deque<Piece>;

  void add_pieces(const VisibleOp& op, Row count, RowRange rows, Kind kind);
  [[nodiscard]] Pieces::const_iterator piece_at(uint64_t position) const;
  [[nodiscard]] const Piece* wide_element_around(uint64_t position) const;
  void remove(uint64_t begin, uint64_t end);

  Editor& editor_;
  OpId object_;
  Pieces pieces_;
  uint64_t length_ = 0;
};

}  // namespace automerge
