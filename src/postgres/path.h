// Paths, as jsonb's operators understand them. For use under a guard.
#pragma once

#include "automerge/read/read.h"
#include "postgres/server.h"

namespace pg_automerge {

// One element of a text[] path: a key, and also an index if it reads as one.
automerge::PathStep parse_step(Arena& arena, ByteView server_text);

// Nothing if an element is NULL.
std::optional<Vector<automerge::PathStep>> parse_path(Arena& arena, Datum array);

// As text[] prints it, abbreviated.
std::string describe_path(Datum array);

// The jsonb at a path, if there is any.
std::optional<Datum> jsonb_at(Datum document, automerge::Path path,
                              automerge::Version version = std::nullopt);

// Returns `result` from a SQL function, or NULL.
inline Datum nullable(FunctionCallInfo fcinfo, std::optional<Datum> result) {
  fcinfo->isnull = !result;
  return result.value_or(0);
}

}  // namespace pg_automerge
