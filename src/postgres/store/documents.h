// What callers and a live table's triggers do to a document. For use under a guard.
#pragma once

#include "postgres/store/collection.h"
#include "postgres/store/values.h"

namespace pg_automerge::store {

struct Saved {
  Vector<automerge::Hash> heads;
  Vector<automerge::Hash> missing;
};

struct SaveOptions {
  bool revive = false;
  bool notify = true;
};

// These check the caller's rights.
bool may_read(const DocumentRows& document);
Saved save(const DocumentRows& document, ByteView input, const SaveOptions& options);
// Null if there is no document that the caller may see.
std::unique_ptr<Loaded> lock_and_load(const DocumentRows& document);
bool remove(const DocumentRows& document);
// Nothing for an id that is unknown or hidden.
std::optional<State> visible_state(const DocumentRows& document);

// Leaves a tombstone, and says whether there was a document.
bool bury(const DocumentRows& document);

// For a live row whose id is that of a removed document.
[[noreturn]] void throw_removed_id(const DocumentRows& document);

// Makes the document of a live row, from what LiveRow::read() gave. `state` is locked. 55000 for a tombstone.
State create_from_row(const DocumentRows& document, const State& state, const Cells& row);

void announce(const DocumentRows& document, const State& state);

}  // namespace pg_automerge::store
