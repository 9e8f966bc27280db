// Rich text as a list of runs and blocks.
#pragma once

#include "automerge/read/state.h"
#include "automerge/support/arena.h"

namespace automerge {

Value build_spans(Arena& arena, StateReader& state, OpId text);

}  // namespace automerge
