// How big a document is.
#pragma once

#include "automerge/support/bytes.h"

namespace automerge {

struct Stats {
  uint64_t changes;
  uint64_t operations;          // those a document keeps: all but deletes
  uint64_t deleted_operations;  // of these, the ones that were deleted or overwritten
  uint64_t actors;
  uint64_t heads;
  uint64_t bytes;  // canonical
};

Stats read_stats(ByteView stored);

}  // namespace automerge
