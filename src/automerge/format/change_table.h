// A table of changes, in a document or a bundle: everything about each but its operations.
#pragma once

#include <optional>

#include "automerge/encoding/splicer.h"
#include "automerge/format/columns.h"
#include "automerge/format/op.h"

namespace automerge {

// What a change says of itself, wherever it is kept.
struct ChangeMeta {
  uint64_t seq = 0;
  int64_t time = 0;
  std::optional<ByteView> message;  // only a table tells an empty message from none
  ByteView extra;
};

// Reads the columns that documents and bundles share.
struct ChangeCursor {
  ChangeCursor(const Columns& columns, uint32_t actors)
      : actor_count(actors),
        actor(columns[kChangeActor]),
        seq(columns[kSeq]),
        max_op(columns[kMaxOp]),
        time(columns[kTime]),
        message(columns[kMessage]),
        dep_count(columns[kDepCount]),
        dep_row(columns[kDepRow]),
        extra(columns[kExtraMeta], columns[kExtraData]) {}

  uint32_t actor_at(Row row) {
    expect(actor.seek(row).item() < actor_count && !actor.null(), "change names an actor that is not listed");
    return static_cast<uint32_t>(actor.item());
  }

  uint32_t max_op_at(Row row) {
    const uint64_t counter = max_op.at(row);
    expect(counter <= kMaxCounter, "operation counter is beyond 32 bits");
    return static_cast<uint32_t>(counter);
  }

  // Without the extra bytes, which bundles frame in another way.
  ChangeMeta meta_at(Row row) {
    ChangeMeta meta{seq.at(row), static_cast<int64_t>(time.at(row)), std::nullopt, {}};
    if (!message.seek(row).null()) meta.message = message.item();
    return meta;
  }

  // For a document, where every dependency is an earlier row.
  void append_dep_rows(Row row, Vector<uint32_t>& rows) {
    for (auto [entry, end] = dep_count.at(row); entry < end; ++entry) {
      poll_interrupts();
      const uint64_t dep = dep_row.at(entry);
      expect(dep < row && !dep_row.null(), "change depends on one that does not precede it");
      rows.push_back(static_cast<uint32_t>(dep));
    }
  }

  uint32_t actor_count;
  UintCursor actor;
  DeltaCursor seq;
  DeltaCursor max_op;
  DeltaCursor time;
  StringCursor message;
  GroupCursor dep_count;
  DeltaCursor dep_row;
  ValueCursor extra;
};

// Writes a document's table of changes: the rows it had, then new ones.
class ChangeAppender {
 public:
  ChangeAppender(const Columns& existing, Row row_count);

  void add(uint32_t actor, const ChangeMeta& meta, uint32_t max_op, std::span<const uint32_t> dep_rows);
  // The columns lie in this object.
  Columns finish();

 private:
  UintWriter actor_;
  DeltaWriter seq_;
  DeltaWriter max_op_;
  DeltaWriter time_;
  StringWriter message_;
  GroupWriter dep_count_;
  DeltaWriter dep_row_;
  ValueWriter extra_;
};

}  // namespace automerge
