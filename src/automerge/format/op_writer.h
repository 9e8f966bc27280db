// Writers for a table of operations, whether of a document or a change.
#pragma once

#include "automerge/encoding/writer.h"
#include "automerge/format/columns.h"
#include "automerge/format/op.h"

namespace automerge {

struct IdWriter {
  void add(OpId first, Row count = 1, int64_t step = 1) {
    actor.add(first.actor, count);
    counter.add(first.counter, count, step);
  }

  UintWriter actor;
  DeltaWriter counter;
};

struct OpWriter {
  // Adds a run to all columns but those of ids and links. `renumber` gives an id in the table's own actors.
  template <class Renumber>
  void add(const OpRun& run, Renumber renumber) {
    const Row count = run.count();
    if (run.object.none()) {
      object_actor.add_nulls(count);
      object_counter.add_nulls(count);
    } else {
      object_actor.add(renumber(run.object).actor, count);
      object_counter.add(run.object.counter, count);
    }
    add_keys(run, renumber);
    insert.add(run.insert, count);
    action.add(static_cast<uint8_t>(run.action), count);
    value.add(static_cast<uint8_t>(run.value_type), run.value_size, run.is_link() ? nullptr : run.values,
              count);
    expand.add(run.expand, count);
    if (run.action == Action::kMark && run.has_name()) {
      mark_name.add(run.name());
    } else {
      mark_name.add_nulls(count);
    }
  }

  // In the order of OpColumn. The columns lie in this object.
  Columns finish() {
    return {{object_actor.finish(), object_counter.finish(), key.actor.finish(), key.counter.finish(),
             key_string.finish(), id.actor.finish(), id.counter.finish(), insert.finish(), action.finish(),
             value.meta.finish(), value.data.drain(), link_count.finish(), link.actor.finish(),
             link.counter.finish(), expand.finish_if_any(), mark_name.finish()}};
  }

  UintWriter object_actor;
  UintWriter object_counter;
  IdWriter key;
  StringWriter key_string;
  IdWriter id;
  BooleanWriter insert;
  UintWriter action;
  ValueWriter value;
  GroupWriter link_count;
  IdWriter link;
  BooleanWriter expand;
  StringWriter mark_name;

 private:
  template <class Renumber>
  void add_keys(const OpRun& run, Renumber renumber) {
    if (run.in_map()) {
      key.actor.add_nulls(1);
      key.counter.add_nulls(1);
      key_string.add(run.name());
      return;
    }
    key_string.add_nulls(run.count());
    if (run.key.none()) {
      key.actor.add_nulls(1);
      key.counter.add(0);
    } else {
      key.add(renumber(run.key));
    }
    if (run.count() > 1) {
      key.add(renumber(run.is_link() ? run.key.plus(run.step()) : run.id), run.count() - 1, run.step());
    }
  }
};

}  // namespace automerge
