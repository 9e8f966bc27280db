// The store's functions on documents. pg_automerge_store gives them their names and defaults. None is strict,
// since NULL for a table is the built-in store.
#include "postgres/hashes.h"
#include "postgres/rows.h"
#include "postgres/store/attempt.h"
#include "postgres/store/documents.h"
#include "postgres/store/fold.h"
#include "postgres/store/row.h"
#include "postgres/text.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_automerge::store {
namespace {

Datum document_or_null(FunctionCallInfo fcinfo, const std::unique_ptr<Loaded>& loaded) {
  if (!loaded) PG_RETURN_NULL();
  return loaded->release();
}

// For the arguments (ids, table).
void for_each_visible_state(FunctionCallInfo fcinfo,
                            const std::function<void(const DocumentRows&, const State&)>& visit) {
  const Collection collection = Collection::of_argument(fcinfo, 1, View::kCallers);
  if (collection.live() != nullptr) require_reading(*collection.live());
  if (PG_ARGISNULL(0)) return;
  for (const std::optional<ByteView>& id : text_elements(PG_GETARG_DATUM(0))) {
    if (!id) continue;
    with_scratch_memory([&] {
      const DocumentRows document(collection, *id);
      if (const std::optional<State> state = visible_state(document)) visit(document, *state);
    });
  }
}

// Generated ids parse as intervals too: 42 is seconds, 7d681995 days and seconds, and 1679091c centuries. A
// person ends with a unit or writes a colon, and means a year at most.
bool reads_as_idle_time(const std::string& id) {
  if (id.empty() || (std::isalpha(static_cast<unsigned char>(id.back())) == 0 && !id.contains(':')))
    return false;
  bool is_within_a_year = false;
  attempt([&] {
    call_server([&] {
      const Interval year{.time = 0, .day = 366, .month = 0};
      const Datum idle = DirectFunctionCall3(interval_in, CStringGetDatum(id.c_str()),
                                             ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
      is_within_a_year = DatumGetBool(DirectFunctionCall2(interval_le, idle, PointerGetDatum(&year)));
    });
    return false;
  });
  return is_within_a_year;
}

}  // namespace

SQL_FUNCTION(automerge_store_save) {
  const Collection collection = Collection::of_argument(fcinfo, 3, View::kUsual);
  const DocumentRows document = document_of(collection, fcinfo);
  if (PG_ARGISNULL(1)) throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, "changes must not be NULL");
  const Saved saved =
      save(document, Argument(fcinfo, 1).all(),
           {.revive = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2), .notify = PG_ARGISNULL(4) || PG_GETARG_BOOL(4)});
  return make_row(fcinfo, {TEXTARRAYOID, TEXTARRAYOID},
                  [&](Row& row) { row << hash_array(saved.heads) << hash_array(saved.missing); });
}

SQL_FUNCTION(automerge_store_document) {
  const Collection collection = Collection::of_argument(fcinfo, 1, View::kCallers);
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const DocumentRows document = document_of(collection, fcinfo);
  if (!may_read(document)) PG_RETURN_NULL();
  return document_or_null(fcinfo, document.load());
}

SQL_FUNCTION(automerge_store_lock) {
  const Collection collection = Collection::of_argument(fcinfo, 1, View::kUsual);
  return document_or_null(fcinfo, lock_and_load(document_of(collection, fcinfo)));
}

SQL_FUNCTION(automerge_store_changes_since) {
  const Collection collection = Collection::of_argument(fcinfo, 2, View::kCallers);
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_NULL();
  const DocumentRows document = document_of(collection, fcinfo);
  const Vector<automerge::Hash> since = parse_hashes(PG_GETARG_DATUM(1), "heads");
  const std::optional<Bytes> changes = may_read(document) ? document.changes_since(since) : std::nullopt;
  if (!changes) PG_RETURN_NULL();
  PG_RETURN_POINTER(copy_to_varlena(changes->view()));
}

SQL_FUNCTION(automerge_store_heads) {
  RowSet rows(fcinfo, {TEXTOID, TEXTARRAYOID, BOOLOID});
  for_each_visible_state(fcinfo, [&](const DocumentRows& document, const State& state) {
    rows.add([&](Row& row) {
      row << text_datum(document.id) << hash_array(state.heads) << BoolGetDatum(state.is_removed);
    });
  });
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_store_announce) {
  call_server([] { PreventCommandDuringRecovery("NOTIFY"); });
  for_each_visible_state(fcinfo, announce);
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_store_fold) {
  const Collection collection = Collection::of_argument(fcinfo, 1, View::kUsual);
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const DocumentRows document = document_of(collection, fcinfo);
  if (collection.live() != nullptr) require_updating(*collection.live());
  const bool is_visible = may_read(document);
  if (is_visible && fold(document, true)) PG_RETURN_BOOL(true);
  // A literal with no type selects this function, and not the one for idle documents.
  if (!visible_state(document) && reads_as_idle_time(document.id)) {
    const std::string literal = call_server([&] { return quote_literal_cstr(document.id.c_str()); });
    throw SqlError(
        ERRCODE_INVALID_PARAMETER_VALUE, "there is no document \"" + document.id + "\"", {},
        "To fold the documents that have been idle this long, call fold(idle => " + literal + ").");
  }
  PG_RETURN_BOOL(false);
}

SQL_FUNCTION(automerge_store_fold_idle) {
  const Collection collection = Collection::of_argument(fcinfo, 2, View::kUsual);
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_NULL();
  if (collection.live() != nullptr) {
    require_reading(*collection.live());
    require_updating(*collection.live());
  }
  PG_RETURN_INT32(fold_idle(collection, PG_GETARG_DATUM(0), PG_GETARG_INT32(1)));
}

SQL_FUNCTION(automerge_store_remove) {
  const Collection collection = Collection::of_argument(fcinfo, 1, View::kUsual);
  PG_RETURN_BOOL(remove(document_of(collection, fcinfo)));
}

// For the view of the built-in store.
SQL_FUNCTION(automerge_store_is_usable) {
  Collection::of_argument(fcinfo, 0, View::kCallers);
  PG_RETURN_BOOL(true);
}

}  // namespace pg_automerge::store
