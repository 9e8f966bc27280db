#include "automerge/edit/content_reader.h"

#include "automerge/encoding/characters.h"
#include "automerge/read/tree.h"

namespace automerge {

void ContentReader::fill(Content& target, const VisibleOp& op) {
  target.value = op.action == Action::kMakeTable ? Value::of_members({}) : shallow_value(op);
  if (makes_object(op.action)) tasks_.push({op.id, &target});
}

void ContentReader::finish() {
  while (!tasks_.empty()) {
    const auto [object, target] = tasks_.take();
    const RowRange rows = state_.rows_of(object);
    if (target->kind() == Kind::kText) {
      read_text(rows, *target);
    } else if (target->kind() == Kind::kList) {
      read_list(rows);
    } else {
      read_map(rows);
    }
    target->children = take_children(object);
  }
}

Contents ContentReader::take_children(OpId parent) {
  const std::span<Content> contents = arena_.allocate<Content>(children_.size());
  for (size_t i = 0; i < contents.size(); ++i) {
    poll_interrupts();
    const auto& [op, key] = children_[i];
    expect(!makes_object(op.action) || op.id > parent, "object is not newer than its parent");
    fill(contents[i] = {{}, key}, op);
  }
  children_.clear();
  return contents;
}

void ContentReader::read_map(RowRange rows) {
  state_.for_each_key(rows, [&](ByteView key, RowRange slot) {
    if (const std::span<const VisibleOp> ops = state_.visible(slot); !ops.empty()) {
      children_.push_back({ops.back(), key});
    }
    return true;
  });
}

void ContentReader::read_list(RowRange rows) {
  state_.for_each_item(rows, [&](const VisibleOp& op, Row count) {
    for (Row i = 0; i < count; ++i) {
      poll_interrupts();
      children_.push_back({nth_value(op, count, i), {}});
    }
    return true;
  });
}

void ContentReader::read_text(RowRange rows, Content& text) {
  Bytes characters;
  uint64_t length = 0;
  Vector<uint64_t> child_positions;
  Map<OpId, Mark> marks;
  state_.for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange slot) {
    const VisibleOp& op = ops.back();
    if (op.is_string()) {
      characters.append(op.bytes);
      length += count_characters(op.bytes);
    } else if (op.mark_name) {
      marks[op.id] = {length, UINT64_MAX, *op.mark_name, scalar_of(op), expand_.at(slot.begin), false};
    } else if (op.action != Action::kMark) {
      for (Row i = 0; i < count; ++i) {
        poll_interrupts();
        characters.append(kObjectReplacement);
        child_positions.push_back(length++);
        children_.push_back({nth_value(op, count, i), {}});
      }
    } else if (const auto begun = marks.find(op.id.plus(-1)); begun != marks.end()) {
      begun->second.end = length;
      begun->second.expands_after = expand_.at(slot.begin);
    }
    return true;
  });
  text.value = Value::of_bytes(Kind::kText, arena_.copy(characters.view()));
  if (marks.empty() && child_positions.empty()) return;

  Vector<Mark> by_id;
  for (auto& [id, mark] : marks) {
    mark.end = std::min(mark.end, length);
    by_id.push_back(mark);
  }
  text.formatting = Formatting::make(arena_, by_id, child_positions);
}

}  // namespace automerge
