#include "automerge/read/tree.h"

#include "automerge/encoding/utf8.h"

namespace automerge {

VisibleOp nth_value(const VisibleOp& op, Row count, Row index) {
  VisibleOp one = op;
  if (count == 1) return one;
  const size_t size = op.bytes.size() / count;
  one.bytes = op.bytes.substr(index * size, size);
  one.id = op.id.plus(static_cast<int64_t>(index));
  return one;
}

Value read_tree(Arena& arena, StateReader& state, const VisibleOp& op) {
  Value value;
  TreeBuilder tree(arena, state);
  tree.fill(value, op);
  tree.finish();
  return value;
}

void TreeBuilder::fill(Value& target, const VisibleOp& op) {
  target = shallow_value(op);
  if (makes_object(op.action)) tasks_.push({op.id, &target});
}

void TreeBuilder::finish() {
  while (!tasks_.empty()) {
    const Task task = tasks_.take();
    children_.clear();
    const RowRange rows = state_.rows_of(task.object);
    const Kind kind = task.target->kind();
    const Value value = kind == Kind::kText   ? read_text(rows)
                        : kind == Kind::kList ? read_list(rows)
                                              : read_map(rows, kind);
    for (const Child& child : children_)
      expect(child.object > task.object, "object is not newer than its parent");
    *task.target = value;
    // An object may be asked for both by itself and inside another.
    while (!tasks_.empty() && tasks_.top().object == task.object) *tasks_.take().target = value;
  }
}

// A child object is enqueued only once its parent's entries have their final address.
Value TreeBuilder::start_child(const VisibleOp& op, size_t index) {
  if (makes_object(op.action)) children_.push_back({op.id, index});
  return shallow_value(op);
}

Value TreeBuilder::read_map(RowRange rows, Kind kind) {
  members_.clear();
  state_.for_each_key(rows, [&](ByteView key, RowRange slot) {
    const std::span<const VisibleOp> ops = state_.visible(slot);
    if (!ops.empty()) members_.push_back({key, start_child(ops.back(), members_.size())});
    return true;
  });
  const std::span<Member> members = arena_.copy<Member>(members_);
  for (const Child& child : children_) tasks_.push({child.object, &members[child.index].value});
  return Value::of_members(members, kind);
}

Value TreeBuilder::read_list(RowRange rows) {
  items_.clear();
  state_.for_each_item(rows, [&](const VisibleOp& op, Row count) {
    for (Row i = 0; i < count; ++i) {
      poll_interrupts();
      items_.push_back(start_child(nth_value(op, count, i), items_.size()));
    }
    return true;
  });
  const std::span<Value> items = arena_.copy<Value>(items_);
  for (const Child& child : children_) tasks_.push({child.object, &items[child.index]});
  return Value::of_items(items);
}

// A text with nothing deleted inside it is one piece of the document, and is not copied.
Value TreeBuilder::read_text(RowRange rows) {
  pieces_.clear();
  size_t size = 0;
  const auto add = [&](ByteView piece) {
    size += piece.size();
    if (!pieces_.empty() && pieces_.back().end() == piece.begin()) {
      pieces_.back() = {pieces_.back().begin(), piece.end()};
    } else {
      pieces_.push_back(piece);
    }
  };
  state_.for_each_element(rows, [&](const VisibleOp& op, Row count) {
    if (op.is_string()) {
      add(op.bytes);
    } else if (op.action != Action::kMark) {
      for (Row i = 0; i < count; ++i) {
        poll_interrupts();
        add(kObjectReplacement);
      }
    }
    return true;
  });
  if (size > UINT32_MAX) throw Error(Fault::kTooLarge, "automerge text is 4 GB or longer");
  if (pieces_.size() == 1) return Value::of_bytes(Kind::kText, pieces_.front());

  char* const text = arena_.allocate<char>(size).data();
  char* next = text;
  for (const ByteView piece : pieces_) next = std::copy(piece.begin(), piece.end(), next);
  return Value::of_bytes(Kind::kText, {text, size});
}

}  // namespace automerge
