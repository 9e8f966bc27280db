// The body of a change chunk:
//
//   deps | actor | seq | start_op | time | message | other actors | directory | columns | extra bytes
//
// Operation i has the id (start_op + i, actor). In the columns, actor 0 is the change's own and the other
// actors follow in byte order.
#pragma once

#include "automerge/format/actors.h"
#include "automerge/format/change_table.h"
#include "automerge/format/chunk.h"
#include "automerge/format/op_cursor.h"
#include "automerge/format/op_writer.h"

namespace automerge {

// The fields that place a change in a history.
struct ChangeHeader {
  Hashes deps;
  ByteView actor;
  uint64_t seq;

  static ChangeHeader read(Reader& in);
};

// Views into a change chunk.
struct ParsedChange {
  Hashes deps;
  ByteView actor;
  ChangeMeta meta;
  uint32_t start_op;
  ActorList other_actors;
  Columns ops;

  static ParsedChange parse_body(ByteView body);
};

// Appends the checked operations of a change, with ids in the sorted table `actors`. Gives its max_op.
uint32_t decode_ops(const ParsedChange& change, Actors actors, OpRuns& runs);

// Appends the checked operations of `rows`, whose ids ascend by one, from a table that lists predecessors.
void decode_rows(OpCursor& ops, RowRange rows, OpId first_id, OpRuns& runs);

// Joins a delete of one element to a run of them, if it goes on from there. Each must have one predecessor.
bool extend_deletes(OpRun& run, const OpRun& next);

// The author that a change's extra bytes name: the number 1, a length and as many bytes. Either number may be
// padded, and anything may follow.
std::optional<ByteView> author_in(ByteView extra);

// A first change that has no operations. It is always the same, so it merges with any history.
Bytes blank_change();

// Makes change chunks, reusing its buffers. It checks what only a whole change shows: that counters leave no
// holes, links belong to their operation, and a mark's end comes straight after its begin.
class ChangeEncoder {
 public:
  struct Fields {
    Hashes deps;
    uint32_t actor;
    const ChangeMeta& meta;
    uint32_t start_op;
    uint32_t max_op;
  };

  // Ids index this sorted table.
  explicit ChangeEncoder(Actors actors) : actors_(actors), local_index_(actors.size(), kUnused) {}

  // for_each_run(visit) passes the change's runs in order, and is called twice.
  // The chunk is unsealed, and lasts until the next call.
  template <class ForEachRun>
  std::span<char> encode(const Fields& fields, ForEachRun for_each_run) {
    begin(fields);
    for_each_run([this](const OpRun& run) { inspect(run); });
    number_actors(fields);
    for_each_run([this](const OpRun& run) { add(run); });
    return finish(fields);
  }

 private:
  static constexpr uint32_t kUnused = UINT32_MAX;

  void begin(const Fields& fields);
  void inspect(const OpRun& run);
  void note_actor(OpId id);
  void number_actors(const Fields& fields);
  void add(const OpRun& run);
  void end_operation();
  std::span<char> finish(const Fields& fields);

  Actors actors_;
  Vector<uint32_t> local_index_;
  Vector<uint32_t> used_actors_;  // the change's own, then the others
  OpRun previous_;
  uint32_t next_counter_ = 0;
  Row open_operations_ = 0;  // written, but for their number of predecessors
  uint64_t open_links_ = 0;
  bool needs_link_ = false;
  OpWriter writer_;
  Bytes chunk_;
};

}  // namespace automerge
