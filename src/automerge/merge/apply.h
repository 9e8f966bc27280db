// The one way in which changes enter a document.
#pragma once

#include "automerge/history/history.h"
#include "automerge/merge/budget.h"
#include "automerge/merge/incoming.h"
#include "automerge/merge/merge.h"

namespace automerge {

struct ApplyOptions {
  WriteOptions write;
  Budget::For batch;  // how a refusal names the batch
  Budget::For result;
};

// Checks a batch and gives the stored value with it added. The hashes of its dependencies in `base` must be
// known.
Bytes apply(const History& base, const Batch& batch, const ApplyOptions& options);

}  // namespace automerge
