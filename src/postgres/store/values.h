// From a key of a document to a column of a live table. For use under a guard. An error names the column.
#pragma once

#include "automerge/read/value.h"
#include "automerge/support/arena.h"
#include "postgres/store/layout.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "datatype/timestamp.h"
}

namespace pg_automerge::store {

struct Cell {
  const Column* column;
  std::optional<Datum> value;
};

using Cells = Vector<Cell>;

// The column's key in the root of a stored value or an excerpt.
std::optional<automerge::Value> read_key(Arena& arena, ByteView stored, const Column& column);
bool has_key(ByteView stored, const Column& column);

// That key as jsonb_populate_record() converts it, but bytes go into a bytea as they are, and the result is
// as_document_holds() gives it.
Cell cell_from(ByteView stored, const Column& column);
// Nothing if the column cannot take the value, as after a change of its type.
std::optional<Cell> try_cell_from(ByteView stored, const Column& column);

// Byte for byte.
bool same_value(const Column& column, std::optional<Datum> left, std::optional<Datum> right);

// Cuts a timestamp, or those of an array, to the millisecond that a document can hold, and leaves any other
// value alone.
Datum as_document_holds(const Column& column, Datum value);

// The value of edited_at for an edit at `time`. Transactions do not write in the order that they began, so
// it is no earlier than `previous`.
Datum edit_stamp(const Column& edited_at, TimestampTz time, std::optional<Datum> previous = std::nullopt);

inline bool is_timestamp(Oid type) { return type == TIMESTAMPTZOID || type == TIMESTAMPOID; }

// Runs `work`, and puts the column and the problem before any error about a value.
void naming(const Column& column, const char* problem, const std::function<void()>& work);

}  // namespace pg_automerge::store
