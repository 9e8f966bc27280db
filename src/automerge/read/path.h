// Finding what a path names.
#pragma once

#include "automerge/read/read.h"
#include "automerge/read/state.h"

namespace automerge {

// The clock of operation counters at a version, or nothing for the present.
std::optional<Clock> clock_at(const Document& document, Version version);

// The operation that made the value at a path; for the root, one with no id. The reader is left before the
// value's own rows.
std::optional<VisibleOp> follow(StateReader& state, Path path);

}  // namespace automerge
