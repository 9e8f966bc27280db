#include "postgres/store/collection.h"

#include "automerge/history/changes.h"
#include "automerge/log/log.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/settings.h"
#include "postgres/store/summary_pages.h"

extern "C" {
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace pg_automerge::store {

Collection Collection::of_argument(FunctionCallInfo fcinfo, int index, View view) {
  const Oid function = fcinfo->flinfo->fn_oid;
  if (index < PG_NARGS() && !PG_ARGISNULL(index)) return {layout_of(PG_GETARG_OID(index), function), view};
  SharedLayout layout = built_in_layout(function);
  if (layout->has_row_security) {
    throw SqlError(
        ERRCODE_FEATURE_NOT_SUPPORTED, "the built-in store does not work with row-level security",
        "Its tables belong to an extension, so a restore would keep their grants and drop their policies.",
        "Put the policies on a table of your own, and move the documents there with "
        "automerge_store.attach(.., adopt => true).");
  }
  return {std::move(layout), view};
}

std::string Collection::expand(ByteView sql) const {
  std::string text;
  for (size_t open = 0; (open = sql.find('{')) != ByteView::npos;) {
    const ByteView name = sql.substr(open + 1, sql.find('}', open) - open - 1);
    text += sql.substr(0, open);
    if (const auto* part = std::ranges::find(kPartNames, name); part != kPartNames.end()) {
      text += layout_->names.at(part - kPartNames.begin());
    } else if (name == "table") {
      text.append(live()->is_partitioned ? "" : "ONLY ").append(live()->qualified_name);
    } else if (name == "id") {
      text += live()->id.quoted;
    } else {
      text.append("OPERATOR(pg_catalog.").append(name).append(")");
    }
    sql.remove_prefix(open + name.size() + 2);
  }
  return text.append(sql);
}

std::optional<ActingAs> Collection::act_as_owner() const {
  if (live() == nullptr) return std::nullopt;
  return std::make_optional<ActingAs>(live()->owner, ActingAs::Policies::kSpareOwner);
}

Result Collection::run(ByteView sql, const Parameters& parameters) const {
  const auto owner = act_as_owner();
  return store::run(expand(sql), parameters, view_);
}

void Collection::as_system(const std::function<void()>& work) const {
  auto owner = act_as_owner();
  owner.value().use_search_path(live()->search_path);
  work();
}

Loaded::Loaded(Datum folded, uint64_t compressed_size, ByteView log, bool verify)
    : stored_size(compressed_size), log_size(log.size()), folded_(folded) {
  if (!log.empty()) merged_ = automerge::fold(folded_, log, verify);
}

Datum Loaded::release() { return merged_ ? make_expanded(std::move(*merged_)) : make_flat(folded_.all()); }

std::string id_text(const LiveTable& table, Datum id) {
  return call_server([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(table.id.base_type, &output, &is_varlena);
    return OidOutputFunctionCall(output, id);
  });
}

DocumentRows::DocumentRows(const Collection& in, ByteView document_id) : collection(in), id(document_id) {
  const LiveTable* table = collection.live();
  const bool is_text =
      table == nullptr || table->id.base_type == TEXTOID || table->id.base_type == VARCHAROID;
  if (!is_text) {
    row_id = {table->id.base_type, call_server([&] {
                Oid input = InvalidOid;
                Oid input_parameter = InvalidOid;
                getTypeInputInfo(table->id.base_type, &input, &input_parameter);
                return OidInputFunctionCall(input, id.data(), input_parameter, -1);
              })};
    id = id_text(*table, row_id.value.value());
  }
  id_parameter_ = text_parameter(id);
  if (is_text) row_id = id_parameter_;
}

DocumentRows document_of(const Collection& collection, FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, "document id must not be NULL");
  return {collection, Argument(fcinfo, 0).all()};
}

Result DocumentRows::run(ByteView sql, Parameters others) const {
  others.insert(others.begin(), id_parameter_);
  return collection.run(sql, others);
}

std::optional<State> DocumentRows::select_state(ByteView locking) const {
  const Result row = run(
      std::string("SELECT heads, has_log, removed_at IS NOT NULL, updated_at FROM {state} WHERE id {=} $1")
          .append(locking));
  if (!row.any()) return std::nullopt;
  return State{parse_hashes(row.at(0, TEXTARRAYOID), "heads"), row.boolean(1), row.boolean(2),
               DatumGetTimestampTz(row.at(3, TIMESTAMPTZOID))};
}

std::optional<State> DocumentRows::read_state() const { return select_state({}); }

std::optional<State> DocumentRows::try_lock_state(bool wait) const {
  return select_state(wait ? " FOR NO KEY UPDATE" : " FOR NO KEY UPDATE SKIP LOCKED");
}

bool DocumentRows::insert_state() const {
  return run("INSERT INTO {state} (id) VALUES ($1) ON CONFLICT DO NOTHING").any();
}

State DocumentRows::lock_or_insert_state() const {
  // Between the two, another transaction may make the row and a third delete it.
  for (;; automerge::poll_interrupts()) {
    if (std::optional<State> state = try_lock_state()) return std::move(*state);
    if (insert_state()) return {};
  }
}

void DocumentRows::write_state(const State& state) const {
  const Datum time = TimestampTzGetDatum(state.updated_at);
  run("UPDATE {state} SET heads = $2, has_log = $3, updated_at = $4, removed_at = $5 WHERE id {=} $1",
      {{TEXTARRAYOID, call_server([&] { return hash_array(state.heads); })},
       bool_parameter(state.has_log),
       {TIMESTAMPTZOID, time},
       {TIMESTAMPTZOID, state.is_removed ? std::optional(time) : std::nullopt}});
}

bool DocumentRows::exists() const { return run("SELECT FROM {folded} WHERE id {=} $1").any(); }

std::unique_ptr<Loaded> DocumentRows::load_for_storing(ByteView admitted) const {
  return load_with(admitted, write_options().verify);
}

std::unique_ptr<Loaded> DocumentRows::load_with(ByteView admitted, bool verify) const {
  const Result row =
      run("SELECT doc, pg_catalog.pg_column_size(doc),"
          " (SELECT pg_catalog.string_agg(changes, $2 ORDER BY change_count) FROM {log} WHERE id {=} $1)"
          " FROM {folded} WHERE id {=} $1",
          {bytes_parameter({})});
  if (!row.any()) return nullptr;
  Bytes log(row.content(2, BYTEAOID));
  log.append(admitted);
  return std::make_unique<Loaded>(row.at(0, collection.layout().document_type),
                                  DatumGetInt32(row.at(1, INT4OID)), log.view(), verify);
}

// A replica that follows a document is a few entries behind.
std::optional<Bytes> DocumentRows::changes_in_log(const State& state, automerge::Hashes since) const {
  const Result rows =
      run("SELECT change_count, changes FROM {log} WHERE id {=} $1 ORDER BY change_count DESC LIMIT 24");
  Vector<ByteView> entries;
  for (uint64_t row = 0; row < rows.count(); ++row) {
    // An entry of 0.1.0 is a client's bytes as they came, so it may have bundles and repeats. It adds
    // something.
    const ByteView entry = rows.content(1, BYTEAOID, row);
    const int64_t added = row + 1 < rows.count() ? rows.bigint(0, row) - rows.bigint(0, row + 1) : 1;
    if (automerge::count_plain_changes(entry) != static_cast<size_t>(added)) break;
    entries.push_back(entry);
  }
  Bytes log_end;
  std::for_each(entries.rbegin(), entries.rend(), [&](ByteView entry) { log_end.append(entry); });
  return automerge::changes_since_in(log_end.view(), state.heads, since);
}

std::optional<Bytes> DocumentRows::changes_since(automerge::Hashes since) const {
  if (const std::optional<State> state = read_state(); state && !state->heads.empty()) {
    std::optional<Bytes> changes =
        state->has_log ? changes_in_log(*state, since) : automerge::changes_since_in({}, state->heads, since);
    if (changes) return changes;
  }
  const std::unique_ptr<Loaded> document = load();
  if (!document) return std::nullopt;
  return automerge::chunks_since(*document, since);
}

void DocumentRows::append_to_log(uint64_t change_count, ByteView changes) const {
  run("INSERT INTO {log} (id, change_count, changes) VALUES ($1, $2, $3)",
      {bigint_parameter(change_count), bytes_parameter(changes)});
}

void DocumentRows::write_folded(ByteView stored, bool is_new) const {
  const Parameter document{collection.layout().document_type, make_flat(stored)};
  run(is_new ? "INSERT INTO {folded} (id, doc) VALUES ($1, $2)"
             : "UPDATE {folded} SET doc = $2 WHERE id {=} $1",
      {document});
  if (!is_new) run("DELETE FROM {log} WHERE id {=} $1");
}

bool DocumentRows::erase() const {
  const bool existed = run("DELETE FROM {folded} WHERE id {=} $1").any();
  for (const char* part : {"{log}", "{orphans}", "{rejected}"})
    run(std::string("DELETE FROM ") + part + " WHERE id {=} $1");
  // The keys that start with a prefix lie from it up to the same with a greater last part. Behind a live
  // table, no row would be left to guard the document's other keys.
  if (collection.live() != nullptr) {
    run("DELETE FROM {key_values} WHERE key {>=} ARRAY[$1] AND key {<} ARRAY[$2]",
        {text_parameter(id + '\x01')});
  } else {
    run("DELETE FROM {key_values} WHERE key {>=} ARRAY[$1, $2] AND key {<} ARRAY[$1, $3]",
        {text_parameter("sync-state"), text_parameter("sync-state\x01")});
  }
  SummaryPages(*this).erase({});
  return existed;
}

}  // namespace pg_automerge::store
