#include "automerge/format/op_cursor.h"

#include "automerge/encoding/survey.h"

namespace automerge {

Row IdCursor::find(RowRange rows, IdFilter filter) {
  for (Row row = rows.begin; row < rows.end;) {
    poll_interrupts();
    expect(actor.seek(row).item() < filter.size(), "operation names an actor that is not listed");
    const CounterRange range = filter[actor.item()];
    const Row stop = std::min(actor.stop(), rows.end);
    row = range.empty() ? stop : counter.find({row, stop}, range.low, range.high);
    if (row < stop) return row;
  }
  return rows.end;
}

OpCursor::OpCursor(const Columns& columns, uint32_t actors)
    : actor_count(actors),
      row_count(count_rows(columns[kAction])),
      object_actor(columns[kObjectActor]),
      object_counter(columns[kObjectCounter]),
      key(columns[kKeyActor], columns[kKeyCounter], actors),
      key_string(columns[kKeyString]),
      id(columns[kIdActor], columns[kIdCounter], actors),
      insert(columns[kInsert]),
      action(columns[kAction]),
      value(columns[kValueMeta], columns[kValueData]),
      link_count(columns[kLinkCount]),
      link(columns[kLinkActor], columns[kLinkCounter], actors),
      expand(columns[kExpand]),
      mark_name(columns[kMarkName]) {}

RowRange OpCursor::rows_of(OpId object) {
  Row& row = next_object_row_;
  while (row < row_count && object_at(row) < object) row = object_stop();
  const Row begin = row;
  if (row < row_count && object_at(row) == object) row = object_stop();
  return {begin, row};
}

void OpCursor::read_key(Row row, OpRun& op) {
  const bool no_actor = key.actor.seek(row).null();
  if (!key_string.seek(row).null()) {
    expect(no_actor && key.counter.seek(row).null(), "operation has two keys");
    op.set_name(key_string.item());
  } else if (no_actor) {
    expect(key.counter.at(row) == 0 && !key.counter.null(), "operation has no key");
  } else {
    op.key = key.at(row);
  }
}

void OpCursor::read_run(Row row, Row limit, OpId first_id, OpRun& run) {
  run.id = first_id;
  run.object = object_at(row);
  read_key(row, run);
  run.insert = insert.at(row);
  run.action = action_at(row);
  run.expand = expand.at(row);
  const ByteView bytes = value.bytes(row);
  run.set_value(static_cast<ValueType>(value.value_type()), bytes);

  const bool is_mark = run.action == Action::kMark;
  expect(is_mark ? !run.has_name() : !run.expand, "operation mixes a mark with something else");
  if (!mark_name.seek(row).null()) {
    expect(is_mark, "operation mixes a mark with something else");
    run.set_name(mark_name.item());
  } else if (row + 1 < limit && run.insert && run.action == Action::kSet && !run.has_name()) {
    run.set_count(typed_end(row, limit, first_id) - row);
    value.bytes(row, run.count());
  }
}

Row OpCursor::typed_end(Row row, Row limit, OpId first_id) {
  limit = std::min({limit, row + OpRun::kMaxExtent, object_stop(), key_string.stop(), insert.stop(),
                    action.stop(), value.stop(), expand.stop(), mark_name.stop()});
  const Row next = row + 1;
  if (next >= limit || key.actor.seek(next).null() || key.at(next) != first_id) return next;
  return key.stretch_end(next, limit);
}

}  // namespace automerge
