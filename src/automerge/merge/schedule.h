// Deciding which incoming changes are new, and in what order they are applied.
#pragma once

#include "automerge/history/history.h"
#include "automerge/merge/incoming.h"

namespace automerge {

struct Schedule {
  Batch batch;
  // New, but waiting for a dependency or for an earlier change of their actor. In the order they came.
  Vector<const IncomingChange*> pending;
  Vector<Hash> missing;  // ascending
};

// Drops repeats and what the document has, and orders the rest breadth first, as Automerge orders one batch.
// Two changes with one actor and seq are Fault::kConflict.
Schedule schedule(History& base, const Incoming& incoming);

}  // namespace automerge
