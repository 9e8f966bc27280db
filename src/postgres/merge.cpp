// Merging and containment. In a merge, NULL adds nothing and takes nothing away.
#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/rows.h"
#include "postgres/settings.h"

namespace pg_automerge {
namespace {

Datum merge_bytes(FunctionCallInfo fcinfo, const automerge::WriteOptions& options) {
  if (PG_ARGISNULL(1)) return argument_as_it_is(fcinfo, 0);
  const Datum before = document_or_empty(fcinfo);
  Argument document(before);
  std::optional<Bytes> merged = automerge::merge_input(document, Argument(fcinfo, 1).all(), options);
  return merged ? make_expanded(std::move(*merged)) : before;
}

}  // namespace

SQL_FUNCTION(automerge_union) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) return argument_as_it_is(fcinfo, PG_ARGISNULL(0) ? 1 : 0);
  using Is = automerge::Union::Is;
  Argument first(fcinfo, 0);
  Argument second(fcinfo, 1);
  automerge::Union result = automerge::merge_documents(first, second, write_options());
  if (result.is == Is::kNew) return make_expanded(std::move(result.merged));
  return PG_GETARG_DATUM(result.is == Is::kFirst ? 0 : 1);
}

SQL_FUNCTION(automerge_merge_bytes) { return merge_bytes(fcinfo, write_options()); }

// Only the catalog of 0.1.0 names this one, and its store reads logs with it.
SQL_FUNCTION(automerge_merge_changes) { return merge_bytes(fcinfo, rewrite_options()); }

SQL_FUNCTION(automerge_merge_bytes_partial) {
  std::optional<Datum> merged;
  automerge::PartialMerge result;
  if (!PG_ARGISNULL(1)) {
    const Datum before = document_or_empty(fcinfo);
    Argument document(before);
    result = automerge::merge_partial(document, Argument(fcinfo, 1).all(), write_options());
    merged = result.merged ? make_flat(result.merged->view()) : before;
  } else if (!PG_ARGISNULL(0)) {
    merged = PG_GETARG_DATUM(0);
  }
  const Datum pending = PointerGetDatum(copy_to_varlena(result.pending.view()));
  const Oid document_type = call_server([&] { return document_type_for(fcinfo->flinfo->fn_oid); });
  return make_row(fcinfo, {document_type, BYTEAOID, TEXTARRAYOID},
                  [&](Row& row) { row << merged << pending << hash_array(result.missing); });
}

SQL_FUNCTION(automerge_contains) {
  Argument document(fcinfo, 0);
  Argument other(fcinfo, 1);
  PG_RETURN_BOOL(automerge::contains(document, other));
}

SQL_FUNCTION(automerge_contains_changes) {
  Argument document(fcinfo, 0);
  PG_RETURN_BOOL(automerge::contains_input(document, Argument(fcinfo, 1).all(), write_options()));
}

}  // namespace pg_automerge
