// Deciding which incoming changes are new, and in what order they are applied.
#pragma once

#include "automerge/history/history.h"
#include "automerge/merge/incoming.h"

namespace automerge {

// What scheduling asks about the changes that a document has. A row stands for one of them, and is below
// size().
class Past {
 public:
  static constexpr uint32_t kAbsent = History::kAbsent;

  virtual ~Past() = default;

  virtual uint32_t size() = 0;
  // 0 for an actor that has made no change.
  virtual uint32_t last_seq(ByteView actor) = 0;
  // The row of each hash, or kAbsent.
  virtual ChangeRows rows_of(Hashes hashes) = 0;
  // The rows of changes whose actors have reached their seq. It throws unless the document has those very
  // changes.
  virtual ChangeRows rows_of_repeats(std::span<const IncomingChange* const> changes) = 0;
};

struct Schedule {
  Batch batch;
  // New, but waiting for a dependency or for an earlier change of their actor. In the order they came.
  Vector<const IncomingChange*> pending;
  Vector<Hash> missing;  // ascending
};

// Drops repeats and what the document has, and orders the rest breadth first, as Automerge orders one batch.
// Two changes with one actor and seq are Fault::kConflict.
Schedule schedule(Past& base, const Incoming& incoming);
Schedule schedule(History& base, const Incoming& incoming);

}  // namespace automerge
