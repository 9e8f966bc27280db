// Writes a document's table of operations with new rows and successors, in one forward pass.
#pragma once

#include "automerge/encoding/splicer.h"
#include "automerge/format/op_writer.h"

namespace automerge {

// Rows are numbered as in the old table, and must not go back. Successors ascend.
class OpSplicer {
 public:
  // `added_bytes` is the size of the new values, so that the largest column is allocated once.
  OpSplicer(const Columns& old, Row row_count, size_t added_bytes, OpWriter& out);

  // The successors are those of the run's last row.
  void insert(Row before, const OpRun& run, std::span<const OpId> successors);
  void supersede(Row row, std::span<const OpId> successors);
  Columns finish();

 private:
  struct IdSplicer {
    IdSplicer(ByteView actors, ByteView counters, IdWriter& out)
        : actor(actors, out.actor), counter(counters, out.counter) {}

    void copy_to(Row end) {
      actor.copy_to(end);
      counter.copy_to(end);
    }

    void copy_rest(Row row_count) {
      actor.copy_rest(row_count);
      counter.copy_rest(row_count);
    }

    RleSplicer<UintCodec> actor;
    DeltaSplicer counter;
  };

  // Calls visit on each splicer with a row for each operation, but for that of successor counts.
  template <class Visit>
  void for_each_column(Visit visit);
  void copy_successors_to(Row row);

  Row row_count_;
  Row successor_count_;
  Row copied_ = 0;
  OpWriter& out_;
  RleSplicer<UintCodec> object_actor_;
  RleSplicer<UintCodec> object_counter_;
  IdSplicer key_;
  RleSplicer<StringCodec> key_string_;
  IdSplicer id_;
  BooleanSplicer insert_;
  RleSplicer<UintCodec> action_;
  ValueSplicer value_;
  RleSplicer<GroupCodec> link_count_;
  IdSplicer link_;
  BooleanSplicer expand_;
  RleSplicer<StringCodec> mark_name_;
};

}  // namespace automerge
