// For use under a guard.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

// A whole document as jsonb. Other uses of the same row may share it, so it must be neither changed nor
// freed.
Datum shared_jsonb(Datum document);

}  // namespace pg_automerge
