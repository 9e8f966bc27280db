// The one way in which changes enter a stored document. For use under a guard.
#pragma once

#include "postgres/store/collection.h"

namespace pg_automerge::store {

enum class Origin {
  kClient,   // a live row is written to match, as the present user, and what must wait becomes an orphan
  kOrphans,  // the same, but what must wait is among the orphans already
  kRow,      // the changes were made from the live row
  kAdopted,  // a document of the built-in store, for a row that is yet to be made
  kAdoptedForRow,  // the same, for a row that the table has already
};

struct Taken {
  State state;
  bool grew = false;       // or came to be
  bool wrote_row = false;  // so the table's policies have judged it
  bool may_release_orphans = false;
  bool may_have_too_many_orphans = false;
  Bytes pending;
  Vector<automerge::Hash> missing;
};

// Judges client bytes, by the summary if that can tell, and stores what is new. The caller holds the locks,
// has checked its rights, and gives the present state.
Taken take(const DocumentRows& document, State state, ByteView input, Origin origin);

}  // namespace pg_automerge::store
