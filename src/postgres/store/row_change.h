// From the columns of a live table to a change of a document. For use under a guard. An error names the
// column.
#pragma once

#include "automerge/format/stored_value.h"
#include "postgres/store/values.h"

namespace pg_automerge::store {

// The change that gives a document these cells, which ascend by key, or nothing if it has them.
std::optional<Bytes> change_for(automerge::StoredValue& document, const Cells& cells);

// A first change that writes one cell, and loses to whatever a client writes to that key.
Bytes change_for_default(const Cell& cell);

}  // namespace pg_automerge::store
