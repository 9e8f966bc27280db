#include "postgres/old_catalog.h"

#include "postgres/guard.h"

extern "C" {
#include "utils/catcache.h"
#include "utils/syscache.h"
}

#define FORMER_NAME(former, present)          \
  extern "C" Datum present(PG_FUNCTION_ARGS); \
  UNGUARDED_SQL_FUNCTION(former) { return present(fcinfo); }

namespace pg_automerge {

bool has_old_catalog() {
  CatCList* functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum("automerge_merge_support"));
  const bool found = functions->n_members != 0;
  ReleaseSysCacheList(functions);
  return found;
}

// The symbols that only that catalog names. Its merges are strict, so the present ones have other names: a
// connection that still has the old library fails to find them, where it would crash on a NULL.
FORMER_NAME(automerge_merge, automerge_union)
FORMER_NAME(automerge_merge_partial, automerge_merge_bytes_partial)

UNGUARDED_SQL_FUNCTION(automerge_merge_support) { PG_RETURN_POINTER(nullptr); }

}  // namespace pg_automerge
