// Cursors over a table of operations, whether of a document, a change or a bundle.
#pragma once

#include "automerge/encoding/cursor.h"
#include "automerge/format/columns.h"
#include "automerge/format/op.h"

namespace automerge {

// The counters [low, high] of one actor.
struct CounterRange {
  uint32_t low = UINT32_MAX;
  uint32_t high = 0;

  [[nodiscard]] bool empty() const { return low > high; }
  void include(uint32_t first, uint32_t last) {
    low = std::min(low, first);
    high = std::max(high, last);
  }
};

// A set of ids: a range of counters for each actor.
using IdFilter = std::span<const CounterRange>;

inline OpId checked_id(uint64_t actor, uint64_t counter, uint32_t actor_count) {
  expect(actor < actor_count, "operation names an actor that is not listed");
  expect(counter - 1 < kMaxCounter, "operation counter is zero or beyond 32 bits");
  return {static_cast<uint32_t>(actor), static_cast<uint32_t>(counter)};
}

// An actor column with a column of counter deltas.
class IdCursor {
 public:
  IdCursor(ByteView actors, ByteView counters, uint32_t actor_count)
      : actor(actors), counter(counters), actor_count_(actor_count) {}

  OpId at(Row row) {
    const uint64_t value = counter.at(row);
    expect(!actor.seek(row).null() && !counter.null(), "operation id is incomplete");
    return checked_id(actor.item(), value, actor_count_);
  }

  // After at(row): where the ids that go on from it by `step` stop, up to `limit`. This may move to row + 1.
  Row stretch_end(Row row, Row limit, int64_t step = 1) {
    limit = std::min(limit, actor.stop());
    if (row + 1 >= limit || counter.seek(row + 1).item() != step) return row + 1;
    limit = std::min(limit, counter.stop());
    expect(counter.total_before(limit) - 1 < kMaxCounter, "operation counter is zero or beyond 32 bits");
    return limit;
  }

  // The first of `rows` whose id passes the filter, or rows.end.
  Row find(RowRange rows, IdFilter filter);

  UintCursor actor;
  DeltaCursor counter;

 private:
  uint32_t actor_count_;
};

// Each column moves on its own, and only when it is read.
struct OpCursor {
  OpCursor(const Columns& columns, uint32_t actors);

  OpId object_at(Row row) {
    object_actor.seek(row);
    if (object_counter.seek(row).null() && object_actor.null()) return {};
    expect(!object_actor.null(), "object id is incomplete");
    return checked_id(object_actor.item(), object_counter.item(), actor_count);
  }

  // Where the object of the last object_at() stops.
  [[nodiscard]] Row object_stop() const {
    return std::min({object_actor.stop(), object_counter.stop(), row_count});
  }

  // The rows of an object in a document, or the empty range where they would be. Objects must be asked for in
  // ascending order, each once.
  RowRange rows_of(OpId object);

  Action action_at(Row row) {
    expect(action.seek(row).item() <= static_cast<uint8_t>(Action::kMark) && !action.null(),
           "operation has an unknown action");
    return static_cast<Action>(action.item());
  }

  // Where the element that starts at `row` stops: it is an insert and the rows up to the next one.
  Row element_end(Row row, Row limit) {
    if (row + 1 >= limit || insert.at(row + 1)) return row + 1;
    return std::min(insert.stop(), limit);
  }

  // Sets the key of an operation, be it a string or an element.
  void read_key(Row row, OpRun& op);

  // Fills a new run with the operation at `row`, extended over the typed ones before `limit`. Ids must ascend
  // by one up to there. Returning the run would stall the processor, on a wide copy of what was just written
  // in pieces.
  void read_run(Row row, Row limit, OpId first_id, OpRun& run);

  uint32_t actor_count;
  Row row_count;
  UintCursor object_actor;
  UintCursor object_counter;
  IdCursor key;
  StringCursor key_string;
  IdCursor id;
  BooleanCursor insert;
  UintCursor action;
  ValueCursor value;
  GroupCursor link_count;
  IdCursor link;
  BooleanCursor expand;
  StringCursor mark_name;

 private:
  Row typed_end(Row row, Row limit, OpId first_id);

  Row next_object_row_ = 0;
};

}  // namespace automerge
