#include "automerge/read/changed_rows.h"

#include "automerge/encoding/survey.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// Stretches must come by ascending start.
void append_joined(Vector<RowRange>& stretches, RowRange rows) {
  poll_interrupts();
  if (stretches.empty() || stretches.back().end < rows.begin) return stretches.push_back(rows);
  stretches.back().end = std::max(stretches.back().end, rows.end);
}

}  // namespace

ChangedRows::ChangedRows(const Document& document, const Clock& before, const Clock& after)
    : insert_(document.ops[kInsert]) {
  Vector<CounterRange> between(before.size());
  for (size_t actor = 0; actor < between.size(); ++actor) {
    const auto [low, high] = std::minmax(before[actor], after[actor]);
    if (low < high) between[actor] = {low + 1, high};
  }
  const OpCursor ops(document.ops, document.actors.count);
  find_rows(ops, count_rows(document.ops[kLinkActor]), between);
  find_objects(ops);
  add_ancestors(ops);
}

void ChangedRows::find_rows(OpCursor ops, Row successor_count, IdFilter between) {
  Vector<RowRange> found;
  for (Row row = 0; (row = ops.id.find({row, ops.row_count}, between)) < ops.row_count;
       row = found.back().end) {
    const OpId id = ops.id.at(row);
    const Row limit = std::min(row + between[id.actor].high - id.counter + 1, ops.row_count);
    append_joined(found, {row, ops.id.stretch_end(row, limit)});
  }
  Vector<RowRange> superseded;
  for (Row entry = 0; (entry = ops.link.find({entry, successor_count}, between)) < successor_count; ++entry) {
    const Row row = ops.link_count.owner_of(entry, ops.row_count);
    append_joined(superseded, {row, row + 1});
  }
  found.append_range(superseded);
  sort(found, [](const RowRange& left, const RowRange& right) { return left.begin < right.begin; });
  for (const RowRange& rows : found) append_joined(stretches_, rows);
}

void ChangedRows::find_objects(OpCursor ops) {
  for (const RowRange& rows : stretches_) {
    for (Row row = rows.begin; row < rows.end; row = ops.object_stop()) {
      poll_interrupts();
      objects_.insert(objects_.end(), ops.object_at(row));
    }
  }
}

void ChangedRows::add_ancestors(OpCursor ops) {
  if (stretches_.empty()) return;
  Deque<std::pair<OpId, OpId>> parents;
  for (Row row = 0; row < stretches_.back().end;) {
    poll_interrupts();
    if (makes_object(ops.action_at(row))) {
      parents.emplace_front(ops.id.at(row), ops.object_at(row));
      ++row;
    } else {
      row = ops.action.stop();
    }
  }
  // An object's own rows follow the one that made it, so going backwards meets children first.
  for (const auto& [child, parent] : parents) {
    poll_interrupts();
    if (objects_.contains(child)) objects_.insert(parent);
  }
}

RowRange ChangedRows::first_in(RowRange rows) {
  while (next_ < stretches_.size() && stretches_[next_].end <= rows.begin) ++next_;
  if (next_ == stretches_.size() || stretches_[next_].begin >= rows.end) return {rows.end, rows.end};
  return {std::max(stretches_[next_].begin, rows.begin), std::min(stretches_[next_].end, rows.end)};
}

// An element is an insert and the rows up to the next one.
RowRange ChangedRows::first_elements_in(RowRange rows) {
  const RowRange changed = first_in(rows);
  if (changed.empty()) return changed;
  RowRange elements{rows.begin, changed.end};
  for (Row row = rows.begin; row <= changed.begin; row = insert_.stop()) {
    poll_interrupts();
    if (insert_.at(row)) elements.begin = std::min(insert_.stop() - 1, changed.begin);
  }
  if (changed.end < rows.end && !insert_.at(changed.end)) elements.end = std::min(insert_.stop(), rows.end);
  return elements;
}

}  // namespace automerge
