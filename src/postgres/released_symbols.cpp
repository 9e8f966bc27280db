// Symbols that only the catalog of 0.1.0 names. A database needs them until ALTER EXTENSION UPDATE, and so
// does pg_upgrade.
//
// The merges have other names since, because 0.1.0's were strict: a connection that still has that library
// loaded then fails to find the new ones, where it would crash on a NULL.
#include "postgres/guard.h"

#define FORMER_NAME(former, present)          \
  extern "C" Datum present(PG_FUNCTION_ARGS); \
  UNGUARDED_SQL_FUNCTION(former) { return present(fcinfo); }

namespace pg_automerge {

FORMER_NAME(automerge_merge, automerge_union)
FORMER_NAME(automerge_merge_changes, automerge_merge_bytes)
FORMER_NAME(automerge_merge_partial, automerge_merge_bytes_partial)

UNGUARDED_SQL_FUNCTION(automerge_merge_support) { PG_RETURN_POINTER(nullptr); }

}  // namespace pg_automerge
