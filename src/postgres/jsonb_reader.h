// The jsonb mapping, backwards. For use under a guard.
#pragma once

#include "automerge/edit/content.h"
#include "postgres/server.h"

namespace pg_automerge {

// Strings become text. A number becomes an integer, or a float if it has decimals or is beyond 64 bits, and
// is an error if it would not read back as itself. The result points into the arena and the current context.
automerge::Content from_jsonb(Arena& arena, Datum jsonb);

// The value of a kind that maps to the same jsonb as a scalar from from_jsonb(), if there is one.
std::optional<automerge::Value> retype(Arena& arena, const automerge::Value& shown, automerge::Kind kind);

// The same for a type that the user has named, where a mismatch is an error. A timestamp may also be
// milliseconds or any timestamptz text, and base64 may have line breaks.
automerge::Value to_named_type(Arena& arena, const automerge::Value& shown, ByteView type);

}  // namespace pg_automerge
