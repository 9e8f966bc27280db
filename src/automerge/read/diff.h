// The difference between two versions of a document.
#pragma once

#include "automerge/read/read.h"

namespace automerge {

// A list of patches that lead from `before` to `after`, shaped and ordered like the result of JavaScript's
// diff(). Positions in text count UTF-16 units. A hash that the document lacks is Fault::kInvalidArgument.
Value read_diff(Arena& arena, ByteView stored, Hashes before, Hashes after);

}  // namespace automerge
