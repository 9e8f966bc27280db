// Which operations of a document are visible, now or at a clock.
//
// An operation is visible if the clock covers it and none of its successors, except that increments do not
// hide a counter. Of the visible operations of one key or element, the one with the greatest id is the value.
#pragma once

#include "automerge/format/document.h"
#include "automerge/format/op_cursor.h"
#include "automerge/history/timeline.h"
#include "automerge/read/value.h"

namespace automerge {

struct VisibleOp {
  Action action;
  ValueType type;
  ByteView bytes;
  OpId id;                // set for objects and marks, or always if the reader was asked to
  uint64_t increase = 0;  // for a counter, the sum of its increments
  std::optional<ByteView> mark_name;

  [[nodiscard]] bool is_string() const { return action == Action::kSet && type == ValueType::kString; }
};

Kind kind_of(const VisibleOp& op);

// The value of a set or a mark.
Value scalar_of(const VisibleOp& op);

// The same, or an object without its content.
inline Value shallow_value(const VisibleOp& op) {
  return makes_object(op.action) ? Value::of_bytes(kind_of(op), {}) : scalar_of(op);
}

// Reads forward only: objects by ascending id, and each from its start. A copy goes on from the same place.
class StateReader {
 public:
  enum class Ids { kOfObjects, kAll };

  // `counters` is the clock to read at, or null for the present. It must outlive the reader.
  StateReader(const Document& document, const Clock* counters, Ids ids = Ids::kOfObjects)
      : ops_(document.ops, document.actors.count), counters_(counters), all_ids_(ids == Ids::kAll) {}

  RowRange rows_of(OpId object) { return ops_.rows_of(object); }

  // Calls visit(key, rows) for each key of a map, visible or not, until it returns false.
  template <class Visit>
  void for_each_key(RowRange rows, Visit visit) {
    for (Row row = rows.begin; row < rows.end;) {
      poll_interrupts();
      const ByteView key = ops_.key_string.seek(row).item();
      const Row end = std::min(ops_.key_string.stop(), rows.end);
      if (!visit(key, RowRange{row, end})) return;
      row = end;
    }
  }

  // The visible operations of one key or element, ascending. They last until the next call.
  std::span<const VisibleOp> visible(RowRange slot);

  // Calls visit(op, count) for the present elements of a sequence, marks included, until it returns false.
  // A count above one stands for set values of one type and size, whose bytes lie back to back; their ids, if
  // the reader gives all, ascend by one.
  template <class Visit>
  void for_each_element(RowRange rows, Visit visit) {
    for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange /*rows*/) {
      return visit(ops.back(), count);
    });
  }

  // The same for a list. Automerge 2 could mark one, but marks are no items.
  template <class Visit>
  void for_each_item(RowRange rows, Visit visit) {
    for_each_element(
        rows, [&](const VisibleOp& op, Row count) { return op.action == Action::kMark || visit(op, count); });
  }

  // As for_each_element, but visit(ops, count, rows) gets all the visible operations of an element, and its
  // rows.
  template <class Visit>
  void for_each_slot(RowRange rows, Visit visit) {
    for (Row row = rows.begin; row < rows.end;) {
      // Of a run of inserts, only the last can have further rows.
      Row plain_end = row;
      if (ops_.insert.at(row)) plain_end = ops_.insert.stop() < rows.end ? ops_.insert.stop() - 1 : rows.end;
      while (row < plain_end) {
        poll_interrupts();
        const auto [shown, end] = stretch_at(row, plain_end);
        while (shown && row < end) {
          poll_interrupts();
          const Row count = alike_until(row, end) - row;
          VisibleOp op;
          read_op(row, count, op);
          if (!visit(std::span(&op, 1), count, RowRange{row, row + count})) return;
          row += count;
        }
        row = end;
      }
      if (row == rows.end) return;
      const Row end = ops_.element_end(row, rows.end);
      const std::span<const VisibleOp> ops = visible({row, end});
      if (!ops.empty() && !visit(ops, Row{1}, RowRange{row, end})) return;
      row = end;
    }
  }

 private:
  struct Stretch {
    bool shown;
    Row end;
  };
  struct Increment {
    OpId id;
    uint64_t amount;
  };
  struct Successor {
    size_t counter;  // index in visible_
    OpId id;
  };

  // Rows from `row` on that are all shown or all hidden, leaving counters' increments aside.
  Stretch stretch_at(Row row, Row limit) {
    if (counters_ != nullptr) return stretch_at_clock(row, limit);
    const bool shown = ops_.link_count.seek(row).item() == 0;
    return {shown, std::min(ops_.link_count.stop(), limit)};
  }

  Stretch stretch_at_clock(Row row, Row limit);
  Stretch covered_stretch(IdCursor& ids, Row row, Row limit) const;
  [[nodiscard]] bool covers(OpId id) const {
    return counters_ == nullptr || id.counter <= (*counters_)[id.actor];
  }

  Row alike_until(Row row, Row limit) {
    if (ops_.action_at(row) != Action::kSet) return row + 1;
    limit = std::min({limit, ops_.action.stop(), ops_.value.seek(row).stop()});
    if (!all_ids_) return limit;
    stretch_id_ = ops_.id.at(row);
    return ops_.id.stretch_end(row, limit);
  }

  // After alike_until(row).
  void read_op(Row row, Row count, VisibleOp& op) {
    op.action = static_cast<Action>(ops_.action.item());
    op.bytes = ops_.value.bytes(row, count);
    op.type = static_cast<ValueType>(ops_.value.value_type());
    op.id = op.action == Action::kSet ? stretch_id_ : ops_.id.at(row);
    if (op.action == Action::kMark && !ops_.mark_name.seek(row).null()) op.mark_name = ops_.mark_name.item();
  }

  void resolve_counters();

  OpCursor ops_;
  const Clock* counters_;
  bool all_ids_;
  OpId stretch_id_;
  Vector<VisibleOp> visible_;
  Vector<Increment> increments_;
  Vector<Successor> counter_successors_;
};

}  // namespace automerge
