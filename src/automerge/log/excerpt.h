// An excerpt is a document chunk with no changes, and only the operations of and under one key of the root.
// Reading that key from it gives what the whole document would.
#pragma once

#include "automerge/format/document.h"
#include "automerge/format/op.h"

namespace automerge {

// `root_key` is a short_root_key().
Bytes make_excerpt(const Document& document, ByteView root_key);

// Adds new runs of that key, which index `actors` and must all have their places.
Bytes extend_excerpt(ByteView excerpt, OpRuns runs, Actors actors);

// The keys of the root that any operation is of, visible or not, as short_root_key() gives them.
Vector<ByteView> root_keys_of(Arena& arena, const Document& document);

}  // namespace automerge
