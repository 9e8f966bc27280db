#include "automerge/history/gather.h"

#include "automerge/encoding/survey.h"

namespace automerge {
namespace {

Row next_wanted(IdCursor& ids, RowRange rows, std::optional<IdFilter> filter) {
  poll_interrupts();
  return filter ? ids.find(rows, *filter) : rows.begin;
}

void gather_rows(OpCursor ops, std::optional<IdFilter> filter, OpRuns& runs) {
  for (Row row = 0; (row = next_wanted(ops.id, {row, ops.row_count}, filter)) < ops.row_count;) {
    OpId id = ops.id.at(row);
    const Row limit = filter ? row + (*filter)[id.actor].high - id.counter + 1 : kEndless;
    for (const Row end = ops.id.stretch_end(row, std::min(limit, ops.row_count)); row < end;) {
      poll_interrupts();
      OpRun& run = runs.emplace_back();
      ops.read_run(row, end, id, run);
      expect(!run.is_link(), "document has a row for a delete");
      check_run(run);
      row += run.count();
      id = id.plus(run.count());
    }
  }
}

// Extends the link of an insert with one successor over the elements that were deleted along with it.
void extend_over_deletes(OpCursor& ops, Row row, Row entry, OpRun& link) {
  // The last insert before other rows may have been overwritten instead.
  const Row last_plain = ops.insert.stop() < ops.row_count ? ops.insert.stop() - 1 : ops.row_count;
  const Row limit = std::min({last_plain, ops.link_count.stop(), ops.object_stop(), row + OpRun::kMaxExtent});
  if (row + 1 >= limit) return;
  const int64_t step = ops.link.counter.seek(entry + 1).item() < 0 ? -1 : 1;
  const Row successors = ops.link.stretch_end(entry, entry + limit - row, step) - entry;
  const Row count = ops.id.stretch_end(row, row + successors) - row;
  link.set_count(count);
  if (count > 1 && step < 0) {
    link.backwards = true;
    link.id = link.id.plus(1 - static_cast<int64_t>(count));
    link.key = link.pred = link.pred.plus(static_cast<int64_t>(count) - 1);
  }
}

void gather_links(OpCursor ops, Row entry_count, std::optional<IdFilter> filter, OpRuns& runs) {
  for (Row entry = 0; (entry = next_wanted(ops.link, {entry, entry_count}, filter)) < entry_count;) {
    const Row row = ops.link_count.owner_of(entry, ops.row_count);
    OpRun& link = runs.emplace_back();
    link.id = ops.link.at(entry);
    link.object = ops.object_at(row);
    link.pred = ops.id.at(row);
    if (ops.insert.at(row)) {
      link.key = link.pred;
      if (ops.link_count.item() == 1) extend_over_deletes(ops, row, entry, link);
    } else {
      ops.read_key(row, link);
    }
    check_run(link);
    entry += link.count();
  }
}

}  // namespace

OpRuns gather_ops(const Document& document, std::optional<IdFilter> filter) {
  const OpCursor ops(document.ops, document.actors.count);
  OpRuns runs;
  gather_rows(ops, filter, runs);
  gather_links(ops, count_rows(document.ops[kLinkActor]), filter, runs);
  return runs;
}

}  // namespace automerge
