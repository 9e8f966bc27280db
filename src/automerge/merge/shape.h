// Whether a save is laid out exactly as the engine would write it. Matching heads do not show that: hashes
// cover the changes, not the order of rows or the way columns are encoded.
#pragma once

#include "automerge/format/document.h"
#include "automerge/format/op.h"

namespace automerge {

// A column with the wrong number of rows is an error.
bool has_canonical_columns(const Document& document);

// For all the runs of a document, from gather_ops. It is false also if an operation has no place to be.
bool is_in_order(const OpRuns& runs);

}  // namespace automerge
