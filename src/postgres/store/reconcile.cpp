#include "postgres/store/reconcile.h"

#include "postgres/store/documents.h"
#include "postgres/store/fold.h"
#include "postgres/store/row.h"
#include "postgres/store/row_change.h"
#include "postgres/store/take.h"
#include "postgres/text.h"

extern "C" {
#include "access/xact.h"
#include "utils/acl.h"
#include "utils/timestamp.h"
}

namespace pg_automerge::store {
namespace {

constexpr ByteView kRowId = R"(live.{id}::pg_catalog.text COLLATE pg_catalog."C")";

// An error in a pass over a whole table must say where.
void naming_in_errors(const DocumentRows& document, const std::function<void()>& work) {
  ErrorContextCallback context{error_context_stack,
                               [](void* id) { errcontext("document \"%s\"", static_cast<const char*>(id)); },
                               const_cast<char*>(document.id.c_str())};
  call_server([&] {
    error_context_stack = &context;
    guard([&] { work(); });
    error_context_stack = context.previous;
  });
}

void for_each_document(const Collection& collection, const std::string& query,
                       const std::function<void(const DocumentRows&)>& visit) {
  std::optional<TextCursor> ids;
  {
    const auto owner = collection.act_as_owner();
    ids.emplace(query);
  }
  ids->for_each([&](ByteView id) {
    const DocumentRows document(collection, id);
    naming_in_errors(document, [&] { visit(document); });
  });
}

// A row with its document, both locked. The document is made if there is none.
class Pair {
 public:
  // The row is read as it is now: an earlier trigger may have written it again, and a rival with the same id
  // may have committed during the wait for the lock.
  explicit Pair(const DocumentRows& document)
      : document_(document), state_(document.lock_or_insert_state()), row_(LiveRow(document).read()) {
    if (!row_) return;
    loaded_ = document.load();
    if (!loaded_) state_ = create_from_row(document, state_, *row_);
  }

  // The rest needs it.
  [[nodiscard]] const std::optional<Cells>& row() const { return row_; }
  [[nodiscard]] bool is_new() const { return !loaded_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] ByteView stored() const { return loaded_->all(); }
  [[nodiscard]] std::span<const Cell> keyed_cells() const {
    return std::span(row_.value()).first(document_.collection.live()->columns.size());
  }

  [[nodiscard]] bool differs(const Cell& cell) const {
    const std::optional<Cell> shown = try_cell_from(stored(), *cell.column);
    return !shown || !same_value(*cell.column, cell.value, shown->value);
  }

  // Says whether that made a change.
  bool write_to_document(const std::function<bool(const Cell&)>& is_written) {
    Cells cells;
    if (!is_new()) std::ranges::copy_if(keyed_cells(), std::back_inserter(cells), is_written);
    const std::optional<Bytes> change = cells.empty() ? std::nullopt : change_for(*loaded_, cells);
    if (change) state_ = take(document_, state_, change->view(), Origin::kRow).state;
    return change.has_value();
  }

 private:
  const DocumentRows& document_;
  State state_;
  std::optional<Cells> row_;
  std::unique_ptr<Loaded> loaded_;
};

void write_and_announce(const DocumentRows& document,
                        const std::function<bool(const Pair&, const Cell&)>& is_written) {
  Pair pair(document);
  if (!pair.row()) return;
  if (pair.write_to_document([&](const Cell& cell) { return is_written(pair, cell); }) || pair.is_new())
    announce(document, pair.state());
}

// Which of a column and its key is the newer.
enum class Truth {
  kRow,
  kDocument,
  kDocumentIfItHasTheKey,
};

// The row's triggers may have made something else of what was written to it.
void require_followed(const DocumentRows& document, const Cells& written) {
  for (const Cell& cell : LiveRow(document).read().value_or(Cells())) {
    const auto wanted = std::ranges::find(written, cell.column, &Cell::column);
    if (!cell.column->lags || wanted == written.end() || same_value(*cell.column, cell.value, wanted->value))
      continue;
    throw SqlError(
        ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        "column \"" + cell.column->name + "\" cannot take the document's value: a trigger changes it", {},
        "First call automerge_store.attach() without that column.");
  }
}

// If a lagging column cannot take its key's value, that is an error only if it `must_follow`.
void make_agree(const DocumentRows& document, const std::function<Truth(const Column&)>& truth_of,
                bool must_follow) {
  Pair pair(document);
  if (!pair.row()) return;
  const auto keeps_row = [&](const Cell& cell) {
    const Truth truth = truth_of(*cell.column);
    return pair.is_new() || truth == Truth::kRow ||
           (truth == Truth::kDocumentIfItHasTheKey && !has_key(pair.stored(), *cell.column));
  };

  Cells stale;
  bool has_lagging = false;
  for (const Cell& cell : pair.keyed_cells()) {
    const Column& column = *cell.column;
    if (column.lags && !must_follow && !keeps_row(cell)) {
      has_lagging = true;
      continue;
    }
    Cell fresh = cell;
    if (!keeps_row(cell)) {
      fresh = cell_from(pair.stored(), column);
    } else if (cell.value) {
      fresh.value = as_document_holds(column, *cell.value);
    }
    if (!same_value(column, cell.value, fresh.value)) stale.push_back(fresh);
  }
  if (const std::optional<Column>& edited_at = document.collection.live()->edited_at;
      edited_at && !pair.row()->back().value) {
    stale.push_back({&*edited_at, edit_stamp(*edited_at, pair.state().updated_at)});
  }
  if (pair.write_to_document([&](const Cell& cell) { return keeps_row(cell) && pair.differs(cell); }))
    announce(document, pair.state());
  if (!stale.empty()) LiveRow(document).update_for_system(stale);
  if (!stale.empty() && must_follow) require_followed(document, stale);
  if (!has_lagging) return;
  if (const std::unique_ptr<Loaded> loaded = document.load())
    refresh_lagging(document, pair.state(), loaded->all());
}

// The built-in store's rows stay, for the caller to delete.
void adopt_documents(const Collection& collection, Oid function) {
  const Collection built_in(built_in_layout(function), View::kLatest);
  for_each_document(
      built_in, built_in.expand("SELECT id FROM {state} WHERE removed_at IS NULL"),
      [&](const DocumentRows& source) {
        const DocumentRows target(collection, source.id);
        if (const std::unique_ptr<Loaded> loaded = source.load()) {
          const Origin origin = LiveRow(target).read() ? Origin::kAdoptedForRow : Origin::kAdopted;
          take(target, target.lock_or_insert_state(), Argument(loaded->release()).canonical(), origin);
        }
        const Result orphans = source.run(
            "SELECT pg_catalog.string_agg(change, $2) FROM {orphans} WHERE id {=} $1", {bytes_parameter({})});
        if (const ByteView waiting = orphans.content(0, BYTEAOID); !waiting.empty()) {
          take(target, target.lock_or_insert_state(), waiting, Origin::kClient);
        }
      });
}

Collection owned_collection(FunctionCallInfo fcinfo) {
  Collection collection(layout_of(PG_GETARG_OID(0), fcinfo->flinfo->fn_oid), View::kLatest);
  call_server([&] {
    const LiveTable& table = *collection.live();
    if (!has_privs_of_role(GetUserId(), table.owner))
      aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, table.name.c_str());
  });
  return collection;
}

void require_ids(const Collection& collection) {
  if (!collection.run("SELECT FROM {table} WHERE {id} IS NULL LIMIT 1", {}).any()) return;
  throw SqlError(ERRCODE_NOT_NULL_VIOLATION, "table " + collection.live()->name + " has a row without an id");
}

}  // namespace

void write_row_to_document(const DocumentRows& document, const ColumnTest& is_written) {
  write_and_announce(document,
                     [&](const Pair& /*pair*/, const Cell& cell) { return is_written(*cell.column); });
}

void catch_up_with_row(const DocumentRows& document) {
  write_and_announce(
      document, [](const Pair& pair, const Cell& cell) { return !cell.column->lags && pair.differs(cell); });
}

void write_defaults_to_document(const DocumentRows& document) {
  const Pair pair(document);
  if (!pair.row() || pair.is_new()) return;
  Bytes changes;
  for (const Cell& cell : pair.keyed_cells()) {
    if (cell.value && !has_key(pair.stored(), *cell.column)) changes.append(change_for_default(cell).view());
  }
  take(document, pair.state(), changes.view(), Origin::kRow);
}

bool RowsAhead::are_possible() { return count != 0 && transaction == GetTopFullTransactionIdIfAny().value; }

void RowsAhead::add() {
  count = are_possible() ? count + 1 : 1;
  transaction = call_server(GetTopFullTransactionId).value;
}

void RowsAhead::remove() { count -= are_possible() ? 1 : 0; }

void bury_documents_without_rows(const Collection& collection) {
  const std::string has_row = collection.expand(" AS live WHERE " + std::string(kRowId) + " {=} folded.id)");
  std::string query =
      collection.expand("SELECT id FROM {folded} AS folded WHERE NOT EXISTS (SELECT FROM {table}") + has_row;
  // A refused DETACH PARTITION CONCURRENTLY leaves its partition half detached, and out of the table's sight.
  const Result leaving = collection.run(
      "SELECT inhrelid::pg_catalog.regclass::pg_catalog.text FROM pg_catalog.pg_inherits"
      " WHERE inhdetachpending"
      " AND $1 {=} ANY (SELECT relid::pg_catalog.oid FROM pg_catalog.pg_partition_ancestors(inhparent))",
      {{OIDOID, ObjectIdGetDatum(collection.live()->oid)}});
  for (uint64_t row = 0; row < leaving.count(); ++row) {
    query.append(" AND NOT EXISTS (SELECT FROM ").append(leaving.content(0, TEXTOID, row)).append(has_row);
  }
  for_each_document(collection, query, bury);
}

// For attach() and detach(): (table, keys for which the row wins, those for which the document does, adopt,
// lagging columns must follow).
SQL_FUNCTION(automerge_live_reconcile) {
  const Collection collection = owned_collection(fcinfo);
  Arena arena;
  automerge::Map<ByteView, Truth> truths;
  for (const auto& [argument, truth] : {std::pair(1, Truth::kRow), std::pair(2, Truth::kDocument)}) {
    for (const std::optional<ByteView>& key : text_elements(PG_GETARG_DATUM(argument)))
      truths[to_utf8(arena, key.value_or(""))] = truth;
  }
  const auto truth_of = [&](const Column& column) {
    const auto found = truths.find(column.key);
    return found != truths.end() ? found->second : Truth::kDocumentIfItHasTheKey;
  };
  require_ids(collection);
  bury_documents_without_rows(collection);
  const auto settle = [&](const DocumentRows& document) {
    make_agree(document, truth_of, PG_GETARG_BOOL(4));
  };
  if (PG_GETARG_BOOL(3)) {
    // The table's own documents first take what SQL has written. After that, no row is newer than its
    // document.
    for_each_document(collection, collection.expand("SELECT id FROM {folded}"), settle);
    adopt_documents(collection, fcinfo->flinfo->fn_oid);
    std::erase_if(truths, [](const auto& entry) { return entry.second == Truth::kRow; });
  }
  for_each_document(collection, collection.expand("SELECT " + std::string(kRowId) + " FROM {table} AS live"),
                    settle);
  PG_RETURN_VOID();
}

// After partitions have come or gone, which fires no trigger.
SQL_FUNCTION(automerge_live_sweep) {
  const Collection collection = owned_collection(fcinfo);
  require_ids(collection);
  bury_documents_without_rows(collection);
  // Reading a row refuses an id that occurs twice.
  for_each_document(
      collection,
      collection.expand(
          "SELECT id FROM (SELECT " + std::string(kRowId) +
          " AS id FROM {table} AS live) AS ids LEFT JOIN (SELECT id AS stored FROM {folded}) AS folded"
          " ON stored {=} id GROUP BY id HAVING pg_catalog.count(stored) {<>} 1"),
      [](const DocumentRows& document) {
        make_agree(document, [](const Column& /*column*/) { return Truth::kRow; }, true);
      });
  PG_RETURN_VOID();
}

}  // namespace pg_automerge::store
