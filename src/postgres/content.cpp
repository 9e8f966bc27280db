// Whole documents as jsonb or json, and rich text.
#include "postgres/content.h"

#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/jsonb_writer.h"
#include "postgres/path.h"

namespace pg_automerge {
namespace {

// The planner gives each use of a column its own cast. So the last conversion is remembered for as long as
// the memory that holds its result: in a query, until the next row.
class LastConversion {
 public:
  static Datum get_or_make(Datum document) {
    const varlena* raw = as_varlena(document);
    if (VARATT_IS_EXTERNAL_INDIRECT(raw)) return *jsonb_at(document, {});
    const ExpandedDocument* expanded = expanded_document(document);
    const uint64_t serial = expanded != nullptr ? expanded->serial() : 0;
    const ByteView key(reinterpret_cast<const char*>(raw), VARSIZE_ANY(raw));

    if (last == nullptr || last->context_ != CurrentMemoryContext || last->serial_ != serial ||
        last->key_ != key) {
      const Datum jsonb = *jsonb_at(document, {});
      const ByteView kept_key = content_of(copy_to_varlena(key));
      void* place = call_server([] { return palloc(sizeof(LastConversion)); });
      last = new (place) LastConversion(kept_key, serial, jsonb);
    }
    return last->jsonb_;
  }

 private:
  LastConversion(ByteView key, uint64_t serial, Datum jsonb) : key_(key), serial_(serial), jsonb_(jsonb) {
    on_reset_.func = [](void* self) { last = last == self ? nullptr : last; };
    on_reset_.arg = this;
    MemoryContextRegisterResetCallback(context_, &on_reset_);
  }

  static inline LastConversion* last = nullptr;

  MemoryContext context_ = CurrentMemoryContext;
  MemoryContextCallback on_reset_{};
  ByteView key_;  // the datum as it was passed: a TOAST pointer, an expanded pointer or the value
  uint64_t serial_;
  Datum jsonb_;
};

}  // namespace

Datum shared_jsonb(Datum document) { return LastConversion::get_or_make(document); }

SQL_FUNCTION(automerge_to_jsonb) {
  // Only an expression's result is sure to be neither changed nor freed.
  const bool in_expression = fcinfo->flinfo != nullptr && fcinfo->flinfo->fn_expr != nullptr;
  return in_expression ? shared_jsonb(PG_GETARG_DATUM(0)) : *jsonb_at(PG_GETARG_DATUM(0), {});
}

SQL_FUNCTION(automerge_to_jsonb_at) {
  return *jsonb_at(PG_GETARG_DATUM(0), {}, parse_hashes(PG_GETARG_DATUM(1), "heads"));
}

SQL_FUNCTION(automerge_to_json) { return print_jsonb(*jsonb_at(PG_GETARG_DATUM(0), {})); }

SQL_FUNCTION(automerge_fits_jsonb) { PG_RETURN_BOOL(fits_jsonb(Argument(fcinfo, 0).all())); }

SQL_FUNCTION(automerge_spans) {
  std::optional<Vector<automerge::Hash>> heads;
  if (PG_NARGS() > 2) heads = parse_hashes(PG_GETARG_DATUM(2), "heads");
  Arena arena(kMaxTreeSize);
  const std::optional<Vector<automerge::PathStep>> path = parse_path(arena, PG_GETARG_DATUM(1));
  if (!path) PG_RETURN_NULL();

  Argument document(fcinfo, 0);
  const std::optional<automerge::Spans> text = automerge::read_spans(arena, document.all(), *path, heads);
  if (!text) PG_RETURN_NULL();
  if (text->found != automerge::Kind::kText) {
    throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE,
                   "automerge value at path " + describe_path(PG_GETARG_DATUM(1)) + " is " +
                       automerge::describe(text->found) + ", not a text object");
  }
  return to_jsonb(text->spans, 2);  // a block lies in a span, in the array
}

}  // namespace pg_automerge
