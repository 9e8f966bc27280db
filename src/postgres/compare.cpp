// The operator classes. A history is known by its heads, whatever the order of its changes in the bytes.
#include "postgres/datum.h"

extern "C" {
#include "common/hashfn.h"
}

namespace pg_automerge {
namespace {

ByteView heads_of(Argument& document) {
  const automerge::Hashes heads = document.heads();
  return {reinterpret_cast<const char*>(heads.data()), heads.size_bytes()};
}

int compare_heads(FunctionCallInfo fcinfo) {
  Argument left(fcinfo, 0);
  Argument right(fcinfo, 1);
  return std::clamp(heads_of(left).compare(heads_of(right)), -1, 1);
}

uint64 hash_heads(FunctionCallInfo fcinfo, uint64 seed) {
  Argument document(fcinfo, 0);
  const ByteView heads = heads_of(document);
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(heads.data()),
                             static_cast<int>(heads.size()), seed);
}

}  // namespace

SQL_FUNCTION(automerge_heads_cmp) { PG_RETURN_INT32(compare_heads(fcinfo)); }
SQL_FUNCTION(automerge_heads_eq) { PG_RETURN_BOOL(compare_heads(fcinfo) == 0); }
SQL_FUNCTION(automerge_heads_ne) { PG_RETURN_BOOL(compare_heads(fcinfo) != 0); }
SQL_FUNCTION(automerge_heads_lt) { PG_RETURN_BOOL(compare_heads(fcinfo) < 0); }
SQL_FUNCTION(automerge_heads_le) { PG_RETURN_BOOL(compare_heads(fcinfo) <= 0); }
SQL_FUNCTION(automerge_heads_gt) { PG_RETURN_BOOL(compare_heads(fcinfo) > 0); }
SQL_FUNCTION(automerge_heads_ge) { PG_RETURN_BOOL(compare_heads(fcinfo) >= 0); }

// The server requires this to be the low half of the extended hash with seed 0.
SQL_FUNCTION(automerge_heads_hash) { PG_RETURN_UINT32(static_cast<uint32>(hash_heads(fcinfo, 0))); }
SQL_FUNCTION(automerge_heads_hash_extended) { PG_RETURN_UINT64(hash_heads(fcinfo, PG_GETARG_INT64(1))); }

}  // namespace pg_automerge
