// Recovering operations, deletes included, from a document's rows and their successors.
#pragma once

#include "automerge/format/document.h"
#include "automerge/format/op_cursor.h"

namespace automerge {

// Checked runs for at least the operations that pass the filter, or for all if there is none.
// The rows come first and then the links, each in document order.
OpRuns gather_ops(const Document& document, std::optional<IdFilter> filter);

}  // namespace automerge
