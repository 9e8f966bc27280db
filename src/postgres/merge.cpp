// Merging and containment.
#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/rows.h"
#include "postgres/settings.h"

namespace pg_automerge {

SQL_FUNCTION(automerge_merge) {
  using Is = automerge::Union::Is;
  Argument first(fcinfo, 0);
  Argument second(fcinfo, 1);
  const automerge::Union result = automerge::merge_documents(first, second, write_options());
  if (result.is == Is::kNew) return expanded_result(fcinfo, result.merged.view());
  return PG_GETARG_DATUM(result.is == Is::kFirst ? 0 : 1);
}

SQL_FUNCTION(automerge_merge_changes) {
  Argument document(fcinfo, 0);
  const std::optional<Bytes> merged =
      automerge::merge_input(document, Argument(fcinfo, 1).all(), write_options());
  return merged ? expanded_result(fcinfo, merged->view()) : PG_GETARG_DATUM(0);
}

SQL_FUNCTION(automerge_merge_partial) {
  Argument document(fcinfo, 0);
  const automerge::PartialMerge result =
      automerge::merge_partial(document, Argument(fcinfo, 1).all(), write_options());
  const Datum merged = result.merged ? make_flat(result.merged->view()) : PG_GETARG_DATUM(0);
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
