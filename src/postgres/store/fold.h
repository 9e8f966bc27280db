// Moving a document's log into its row. For use under a guard.
#pragma once

#include "automerge/log/summary.h"
#include "postgres/store/collection.h"

namespace pg_automerge::store {

// Whether a document is large enough to be given a log.
bool may_have_log(const Collection& collection, const Loaded& loaded);

// Whether a log costs its readers about as much as the rest of the document.
bool fold_pays(const Collection& collection, uint64_t log_work, uint64_t folded_size);

// Tells a summary that the document's row now has this value, and its log nothing.
void note_fold(automerge::Summary& summary, ByteView stored);

// Brings a live row's lagging columns and edited_at up to a value that has just been folded. A column that
// cannot follow stays as it is, with a warning.
void refresh_lagging(const DocumentRows& document, const State& state, ByteView stored);

// These take the locks, and ask for no right on a live row. The first is false if there is no log, or if it
// would have to wait and may not.
bool fold(const DocumentRows& document, bool wait);
int fold_idle(const Collection& collection, Datum idle, int most);

}  // namespace pg_automerge::store
