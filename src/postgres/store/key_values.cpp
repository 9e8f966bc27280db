// What a sync server keeps beside its documents. Behind a live table, a key that starts with a document's id
// is only for those who see that row.
#include "postgres/rows.h"
#include "postgres/store/documents.h"
#include "postgres/store/row.h"
#include "postgres/text.h"

namespace pg_automerge::store {
namespace {

enum class Use { kRead, kWrite };

Collection collection_for(Use use, FunctionCallInfo fcinfo, int index) {
  Collection collection =
      Collection::of_argument(fcinfo, index, use == Use::kRead ? View::kCallers : View::kUsual);
  if (const LiveTable* table = collection.live())
    use == Use::kRead ? require_reading(*table) : require_updating(*table);
  return collection;
}

bool is_sync_state(const Vector<std::optional<ByteView>>& parts) {
  return parts.size() > 1 && parts[1] == "sync-state";
}

bool is_open_to_caller(const Collection& collection, Datum key) {
  if (collection.live() == nullptr) return true;
  const Vector<std::optional<ByteView>> parts = text_elements(key);
  if (parts.empty() || !parts[0]) return true;
  const bool is_document =
      collection.run("SELECT FROM {folded} WHERE id {=} $1", {text_parameter(*parts[0])}).any();
  return is_document ? may_read(DocumentRows(collection, *parts[0])) : !is_sync_state(parts);
}

// Calls visit(rows, index) for each row (key, value, created_at) that the caller may see.
void for_each_under(const Collection& collection, Datum prefix,
                    const std::function<void(const Result&, uint64_t)>& visit) {
  Vector<std::string> after;
  for (const std::optional<ByteView>& part : text_elements(prefix)) {
    if (!part) return;
    after.emplace_back(*part);
  }
  // Arrays sort by element, so the keys that start with a prefix lie from it up to this one.
  if (!after.empty()) after.back() += '\x01';
  const Result rows = collection.run(
      std::string("SELECT key, value, created_at FROM {key_values}") +
          (after.empty() ? "" : " WHERE key {>=} $1 AND key {<} $2"),
      {{TEXTARRAYOID, prefix}, {TEXTARRAYOID, call_server([&] { return text_array(after, text_datum); })}});
  for (uint64_t row = 0; row < rows.count(); ++row) {
    if (is_open_to_caller(collection, rows.at(0, TEXTARRAYOID, row))) visit(rows, row);
  }
}

void remove_key(const Collection& collection, Datum key) {
  collection.run("DELETE FROM {key_values} WHERE key {=} $1", {{TEXTARRAYOID, key}});
}

Parameter parameter_at(FunctionCallInfo fcinfo, int index, Oid type) {
  return {type, PG_ARGISNULL(index) ? std::nullopt : std::optional(PG_GETARG_DATUM(index))};
}

}  // namespace

SQL_FUNCTION(automerge_store_put_value) {
  const Collection collection = collection_for(Use::kWrite, fcinfo, 3);
  if (!PG_ARGISNULL(0) && !is_open_to_caller(collection, PG_GETARG_DATUM(0))) PG_RETURN_NULL();
  collection.run(
      "INSERT INTO {key_values} (key, value) SELECT $1, $2"
      " WHERE NOT EXISTS (SELECT FROM {state} WHERE id {=} $1[1] AND $1[2] {=} $4 AND removed_at IS NOT NULL)"
      " ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE $3",
      {parameter_at(fcinfo, 0, TEXTARRAYOID), parameter_at(fcinfo, 1, BYTEAOID),
       parameter_at(fcinfo, 2, BOOLOID), text_parameter("sync-state")});
  PG_RETURN_NULL();
}

SQL_FUNCTION(automerge_store_values_under) {
  const Collection collection = collection_for(Use::kRead, fcinfo, 1);
  const ColumnTypes types = {TEXTARRAYOID, BYTEAOID, TIMESTAMPTZOID};
  RowSet values(fcinfo, types);
  if (PG_ARGISNULL(0)) PG_RETURN_VOID();
  for_each_under(collection, PG_GETARG_DATUM(0), [&](const Result& rows, uint64_t index) {
    const std::array fields = {rows.at(0, types[0], index), rows.at(1, types[1], index),
                               rows.at(2, types[2], index)};
    values.add([&](Row& row) { row << fields[0] << fields[1] << fields[2]; });
  });
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_store_remove_values) {
  const Collection collection = collection_for(Use::kWrite, fcinfo, 1);
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  for_each_under(collection, PG_GETARG_DATUM(0), [&](const Result& rows, uint64_t index) {
    remove_key(collection, rows.at(0, TEXTARRAYOID, index));
  });
  PG_RETURN_NULL();
}

SQL_FUNCTION(automerge_store_remove_value) {
  const Collection collection = collection_for(Use::kWrite, fcinfo, 1);
  if (!PG_ARGISNULL(0) && is_open_to_caller(collection, PG_GETARG_DATUM(0)))
    remove_key(collection, PG_GETARG_DATUM(0));
  PG_RETURN_NULL();
}

}  // namespace pg_automerge::store
