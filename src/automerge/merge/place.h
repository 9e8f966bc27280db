// Putting a batch's operations in their places among a document's.
#pragma once

#include "automerge/format/columns.h"
#include "automerge/format/op.h"

namespace automerge {

// Gives the table of operations with `runs` added. Both must index the same actors, and the runs must be
// checked and new. One that names an object, element or predecessor that is not there is
// Fault::kInvalidInput.
TableBuffer place_ops(const Columns& old, uint32_t actor_count, const OpRuns& runs);

}  // namespace automerge
