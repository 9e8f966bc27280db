// Putting a batch's operations in their places among a document's.
#pragma once

#include "automerge/format/op_writer.h"

namespace automerge {

// Gives the table of operations with `runs` added, which lies in `out`. Both must index the same actors, and
// the runs must be checked and new. One that names an object, element or predecessor that is not there is
// Fault::kInvalidInput.
Columns place_ops(const Columns& old, uint32_t actor_count, const OpRuns& runs, OpWriter& out);

}  // namespace automerge
