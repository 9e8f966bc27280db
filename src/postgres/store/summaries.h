// Keeping a document's summary in step with its rows. For use under a guard, and under the document's lock.
//
// The table of summaries is unlogged, so a crash empties it, and it may be older than rows that were restored
// or replicated. A summary counts only if it has the heads and the time of the document's state.
#pragma once

#include "automerge/log/summary.h"
#include "postgres/store/summary_pages.h"

namespace pg_automerge::store {

std::optional<automerge::Summary> open_summary(SummaryPages& pages, const State& state);

// The caller must then store it, and write the state.
automerge::Summary build_summary(const DocumentRows& document, SummaryPages& pages, Loaded& loaded);

void store_summary(automerge::Summary& summary, const State& state);

// Makes the summary's notes of orphans those that there are.
void note_orphans(const DocumentRows& document, automerge::Summary& summary);

}  // namespace pg_automerge::store
