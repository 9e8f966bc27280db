// A document as it was.
#pragma once

#include "automerge/encoding/sha256.h"

namespace automerge {

// A stored value, yet to be sealed, with only these changes and their ancestors. A hash that the document
// lacks is Fault::kInvalidArgument.
Bytes fork_at(ByteView stored, Hashes heads);

}  // namespace automerge
