// Turning a client's save into a stored value. This is the one time that its whole history is hashed.
#pragma once

#include "automerge/merge/merge.h"
#include "automerge/merge/save.h"

namespace automerge {

// The caller has charged the save's workload. A save whose hashes hold, but which is not laid out as the
// engine would write it, is applied change by change to an empty document.
Bytes validate(const Save& save, const WriteOptions& options);

}  // namespace automerge
