// Between a key of a document and a column of a live table. For use under a guard. An error names the column.
#pragma once

#include "automerge/edit/content.h"
#include "automerge/format/stored_value.h"
#include "postgres/store/layout.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace pg_automerge::store {

struct Cell {
  const Column* column;
  std::optional<Datum> value;
};

using Cells = Vector<Cell>;

// Whether the root of a stored value or an excerpt has the column's key.
bool has_key(ByteView stored, const Column& column);

// That key as jsonb_populate_record() converts it, but bytes go into a bytea as they are, and the result is
// as_document_holds() gives it.
Cell cell_from(ByteView stored, const Column& column);

// Byte for byte.
bool same_value(const Column& column, std::optional<Datum> left, std::optional<Datum> right);

// Cuts a timestamp, or those of an array, to the millisecond that a document can hold, and leaves any other
// value alone.
Datum as_document_holds(const Column& column, Datum value);

// The value of edited_at for an edit at `time`. Transactions do not write in the order that they began, so
// it is no earlier than `previous`.
Datum edit_stamp(const Column& edited_at, TimestampTz time, std::optional<Datum> previous = std::nullopt);

// The change that gives a document these cells, which ascend by key, or nothing if it has them.
std::optional<Bytes> change_for(automerge::StoredValue& document, const Cells& cells);

// A first change that writes one cell, and loses to whatever a client writes to that key.
Bytes change_for_default(const Cell& cell);

}  // namespace pg_automerge::store
