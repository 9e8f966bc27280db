#include "automerge/read/stats.h"

#include "automerge/format/stored_value.h"
#include "automerge/read/state.h"

namespace automerge {
namespace {

Row count_increments(OpCursor ops) {
  Row count = 0;
  for (Row row = 0; row < ops.row_count; row = ops.action.stop()) {
    poll_interrupts();
    if (ops.action_at(row) == Action::kIncrement) count += ops.action.stop() - row;
  }
  return count;
}

// In every object, whether or not it can be reached.
Row count_visible(OpCursor ops, StateReader state) {
  Row visible = 0;
  for (Row row = 0; row < ops.row_count; row = ops.object_stop()) {
    poll_interrupts();
    ops.object_at(row);
    const RowRange rows{row, ops.object_stop()};
    if (ops.insert.at(row)) {
      state.for_each_slot(rows, [&](std::span<const VisibleOp> values, Row count, RowRange /*rows*/) {
        visible += values.size() * count;
        return true;
      });
    } else {
      state.for_each_key(rows, [&](ByteView /*key*/, RowRange slot) {
        visible += state.visible(slot).size();
        return true;
      });
    }
  }
  return visible;
}

}  // namespace

Stats read_stats(ByteView stored) {
  const Document document = Document::parse_stored(stored);
  const OpCursor ops(document.ops, document.actors.count);
  return {
      .changes = ValueInMemory(stored).change_count(),
      .operations = ops.row_count,
      .deleted_operations = ops.row_count - count_increments(ops) - count_visible(ops, {document, nullptr}),
      .actors = document.actors.count,
      .heads = document.heads.size(),
      .bytes = canonical_bytes(stored).size()};
}

}  // namespace automerge
