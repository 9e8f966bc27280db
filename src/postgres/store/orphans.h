// Changes that wait for their dependencies. For use under a guard, and under the document's lock.
#pragma once

#include "automerge/merge/incoming.h"
#include "postgres/store/collection.h"

namespace pg_automerge::store {

bool are_too_many(uint64_t orphans, uint64_t bytes);

// In a live table, with the present user as their sender.
void keep_orphans(const DocumentRows& document, std::span<const automerge::IncomingChange> orphans);

// 54000 if the document has too many.
void check_orphan_limits(const DocumentRows& document);

// Applies those whose turn has come, each with the rights of its sender, and sets aside those that are
// refused. Gives the hashes of the ones that still wait, ascending, or nothing if there were no orphans.
std::optional<Vector<automerge::Hash>> release_orphans(const DocumentRows& document);

}  // namespace pg_automerge::store
