// The triggers of a live table. One before each write refuses what SQL may not change, and one after it
// brings the document along.
#include "postgres/store/documents.h"
#include "postgres/store/reconcile.h"
#include "postgres/store/row.h"

extern "C" {
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
}

namespace pg_automerge::store {
namespace {

// When the last statement that proposed a row began.
TimestampTz inserting_statement = 0;

class RowEvent {
 public:
  RowEvent(const Collection& collection, const TriggerData& data)
      : collection_(collection),
        table_(*collection.live()),
        shape_(RelationGetDescr(data.tg_relation)),
        old_(TRIGGER_FIRED_BY_INSERT(data.tg_event) ? nullptr : data.tg_trigtuple),
        new_(TRIGGER_FIRED_BY_INSERT(data.tg_event) ? data.tg_trigtuple : data.tg_newtuple),
        own_(OwnWrite::firing(table_)) {
    const std::optional<Datum> id = value(old_ != nullptr ? old_ : new_, table_.id);
    if (!id)
      throw SqlError(ERRCODE_NOT_NULL_VIOLATION, "a row of live table " + table_.name + " must have an id");
    id_ = id_text(table_, *id);
    if (own_ == nullptr || own_->document.id == id_) return;
    if (own_->kind == OwnWrite::Kind::kInsert && old_ == nullptr) throw_id_changed();
    own_ = nullptr;
  }

  // Gives the row to write.
  HeapTuple before() {
    if (new_ == nullptr) return old_;
    if (old_ == nullptr) {
      inserting_statement = GetCurrentStatementStartTimestamp();
    } else {
      check_keys();
    }
    bool is_edit = old_ == nullptr || (own_ != nullptr && own_->kind == OwnWrite::Kind::kUpdate);
    for (const Column& column : table_.columns) {
      if (const std::optional<Datum> written = value(new_, column); written && is_changed(column)) {
        set(column, as_document_holds(column, *written));
      }
      is_edit = is_edit || (!is_by_system() && is_changed(column));
    }
    if (updates_mirrors()) RowsAhead::add();
    if (table_.edited_at) stamp(*table_.edited_at, is_edit);
    return new_;
  }

  void after() const {
    const DocumentRows document(collection_, id_);
    if (new_ == nullptr) {
      // A row that moves between partitions is deleted and inserted.
      if (!LiveRow(document).read()) {
        bury(document);
      } else if (!table_.is_partitioned) {
        throw_removed_id(document);
      }
      return;
    }
    if (old_ == nullptr && (own_ == nullptr || own_->kind != OwnWrite::Kind::kInsert))
      return catch_up_with_row(document);

    if (updates_mirrors()) RowsAhead::remove();
    if (old_ != nullptr) check_keys();  // a later trigger may have changed them
    const auto is_default = [&](const Column& column) {
      return own_->cell_of(column) == nullptr && value(new_, column);
    };
    if (old_ == nullptr && std::ranges::any_of(table_.columns, is_default))
      write_defaults_to_document(document);
    const auto is_news = [&](const Column& column) {
      const Cell* written = own_ != nullptr ? own_->cell_of(column) : nullptr;
      if (written == nullptr) return old_ != nullptr && is_changed(column);
      return (!column.lags || old_ == nullptr) && !same_value(column, written->value, value(new_, column));
    };
    if (std::ranges::any_of(table_.columns, is_news)) write_row_to_document(document, is_news);
  }

 private:
  // A partition numbers its columns in its own way.
  [[nodiscard]] int number_of(const Column& column) const {
    return table_.is_partitioned ? SPI_fnumber(shape_, column.name.c_str()) : column.number;
  }

  std::optional<Datum> value(HeapTuple row, const Column& column) const {
    bool is_null = true;
    const Datum datum = row != nullptr ? heap_getattr(row, number_of(column), shape_, &is_null) : 0;
    return is_null ? std::nullopt : std::optional(datum);
  }

  void set(const Column& column, Datum datum) {
    if (value(new_, column) == datum) return;
    int number = number_of(column);
    bool is_null = false;
    new_ = call_server([&] { return heap_modify_tuple_by_cols(new_, shape_, 1, &number, &datum, &is_null); });
  }

  [[nodiscard]] bool is_changed(const Column& column) const {
    return !same_value(column, value(old_, column), value(new_, column));
  }
  [[nodiscard]] bool updates_mirrors() const {
    return old_ != nullptr && own_ == nullptr &&
           std::ranges::any_of(table_.columns, [&](const Column& column) { return is_changed(column); });
  }
  [[nodiscard]] bool is_by_system() const { return own_ != nullptr && own_->kind == OwnWrite::Kind::kSystem; }

  [[noreturn]] void throw_id_changed() const {
    throw SqlError(ERRCODE_RESTRICT_VIOLATION,
                   "the id of a row of live table " + table_.name + " cannot be changed",
                   "Clients know the document by it.");
  }

  void check_keys() const {
    if (is_changed(table_.id)) throw_id_changed();
    for (const Column& column : table_.columns) {
      if (!column.lags || (is_by_system() && own_->cell_of(column) != nullptr) || !is_changed(column))
        continue;
      throw SqlError(ERRCODE_GENERATED_ALWAYS,
                     "column \"" + column.name + "\" of table " + table_.name + " cannot be updated",
                     "It lags behind the document, so writing it would undo newer typing.",
                     "Edit the document that automerge_store.lock() gives, and save it.");
    }
  }

  void stamp(const Column& edited_at, bool is_edit) {
    const TimestampTz now = GetCurrentTransactionStartTimestamp();
    const std::optional<Datum> last_edit = value(old_, edited_at);
    if (is_edit) return set(edited_at, edit_stamp(edited_at, now, last_edit));
    if (own_ != nullptr || !is_changed(edited_at)) return;
    // In ON CONFLICT DO UPDATE, `excluded` has our stamp on the proposed row, whatever the caller sent.
    if (inserting_statement == GetCurrentStatementStartTimestamp() && last_edit &&
        same_value(edited_at, value(new_, edited_at), edit_stamp(edited_at, now))) {
      return set(edited_at, *last_edit);
    }
    throw SqlError(ERRCODE_GENERATED_ALWAYS,
                   "column \"" + edited_at.name + "\" of table " + table_.name + " cannot be updated",
                   "It is the time of the document's last edit.",
                   "Leave it out of the statement, and out of the table's own triggers.");
  }

  const Collection& collection_;
  const LiveTable& table_;
  TupleDesc shape_;
  HeapTuple old_;
  HeapTuple new_;
  const OwnWrite* own_;
  std::string id_;
};

// Row security does not cover TRUNCATE, which a grant on all tables gives.
void guard_part(Relation part) {
  call_server([=] {
    for (const Trigger& link : std::span(part->trigdesc->triggers, part->trigdesc->numtriggers)) {
      if (link.tgconstrrelid != InvalidOid && !link.tgisinternal &&
          pg_class_aclcheck(link.tgconstrrelid, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK) {
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(part));
      }
    }
  });
}

// A parallel restore makes a table's triggers once its data is in, and a partitioned table has none of its
// own. So ours can fire for restored rows, whose documents come with the parts. Each partition's TRUNCATE
// trigger does wait, and shows that the restore is over. A dump turns off check_function_bodies, and an owner
// could disable the triggers anyway.
bool is_being_restored(Relation table) {
  if (check_function_bodies || !table->rd_rel->relispartition) return false;
  return call_server([=] {
    const auto awaits_data = [](Oid oid) {
      return get_rel_relkind(oid) == RELKIND_RELATION &&
             get_trigger_oid(oid, "automerge_truncate", true) == InvalidOid;
    };
    const Oid partition = RelationGetRelid(table);
    if (!has_privs_of_role(GetUserId(), table->rd_rel->relowner)) return false;
    if (awaits_data(partition)) return true;
    // Loaded through the root, a row may land in another partition than it was dumped from.
    const List* lineage = lcons_oid(partition, get_partition_ancestors(partition));
    const List* tree = find_all_inheritors(llast_oid(lineage), NoLock, nullptr);
    return std::ranges::any_of(std::span(tree->elements, tree->length), awaits_data, &ListCell::oid_value);
  });
}

}  // namespace

SQL_FUNCTION(automerge_live_trigger) {
  if (!CALLED_AS_TRIGGER(fcinfo)) {
    throw SqlError(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
                   "automerge_live_trigger() must be called as a trigger");
  }
  const auto& data = *reinterpret_cast<const TriggerData*>(fcinfo->context);
  const bool is_truncate = TRIGGER_FIRED_BY_TRUNCATE(data.tg_event);
  if (!is_truncate && !TRIGGER_FIRED_FOR_ROW(data.tg_event)) PG_RETURN_POINTER(nullptr);

  if (is_truncate && TRIGGER_FIRED_BEFORE(data.tg_event)) {
    guard_part(data.tg_relation);
    PG_RETURN_POINTER(nullptr);
  }

  if (TRIGGER_FIRED_BY_INSERT(data.tg_event) && is_being_restored(data.tg_relation))
    PG_RETURN_POINTER(data.tg_trigtuple);

  // TRUNCATE also removes the rows that a snapshot does not see.
  const Collection collection(
      layout_of_table_or_ancestor(RelationGetRelid(data.tg_relation), fcinfo->flinfo->fn_oid),
      is_truncate ? View::kLatest : View::kUsual);
  if (is_truncate) {
    bury_documents_without_rows(collection);
  } else if (TRIGGER_FIRED_BEFORE(data.tg_event)) {
    PG_RETURN_POINTER(RowEvent(collection, data).before());
  } else {
    RowEvent(collection, data).after();
  }
  PG_RETURN_POINTER(nullptr);
}

}  // namespace pg_automerge::store
