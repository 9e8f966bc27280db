#include "postgres/store/row.h"

#include "postgres/store/attempt.h"

extern "C" {
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
}

namespace pg_automerge::store {
namespace {

bool may_on_table(const LiveTable& table, AclMode mode) {
  return call_server([&] { return pg_class_aclcheck(table.oid, GetUserId(), mode) == ACLCHECK_OK; });
}

bool may_on_column(const LiveTable& table, const Column& column, AclMode mode) {
  return may_on_table(table, mode) || call_server([&] {
           return pg_attribute_aclcheck(table.oid, column.number, GetUserId(), mode) == ACLCHECK_OK;
         });
}

void require(bool is_allowed, const LiveTable& table) {
  if (!is_allowed) call_server([&] { aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, table.name.c_str()); });
}

bool may_on_any_column(const LiveTable& table, AclMode mode) {
  return may_on_table(table, mode) || call_server([&] {
           return pg_attribute_aclcheck_all(table.oid, GetUserId(), mode, ACLMASK_ANY) == ACLCHECK_OK;
         });
}

// The statement would refuse too, but name only the table.
void require_on_columns(const LiveTable& table, const Cells& cells, AclMode mode) {
  for (const Cell& cell : cells) {
    if (!may_on_column(table, *cell.column, mode)) {
      refuse_edit("permission denied for column \"" + cell.column->name + "\" of table " + table.name);
    }
  }
}

// What an UPDATE would ask of the new row, as a condition on the table that a query has first in its FROM.
// Locking a row applies the policies' USING, but nothing short of writing one applies their WITH CHECK.
Node* update_check(ParseState* state) {
  Query* update = makeNode(Query);
  update->commandType = CMD_UPDATE;
  update->resultRelation = 1;
  update->rtable = state->p_rtable;
#if PG_VERSION_NUM >= 160000
  update->rteperminfos = state->p_rteperminfos;
#endif
  List* filters = NIL;
  List* checks = NIL;
  bool has_row_security = false;
  Query* holder = makeNode(Query);
  get_row_security_policies(update, linitial_node(RangeTblEntry, state->p_rtable), 1, &filters, &checks,
                            &has_row_security, &holder->hasSubLinks);
  List* conditions = NIL;
  for (int i = 0; i < list_length(checks); ++i)
    conditions = lappend(conditions, list_nth_node(WithCheckOption, checks, i)->qual);
  auto* condition = reinterpret_cast<Node*>(make_ands_explicit(conditions));

  // Parsing would have locked the tables of its subqueries.
  holder->jointree = makeFromExpr(NIL, condition);
  AcquireRewriteLocks(holder, true, false);
  state->p_hasSubLinks |= holder->hasSubLinks;
  return condition;
}

Parameters parameters_for(const DocumentRows& document, const Cells& cells) {
  Parameters parameters = {document.row_id};
  for (const Cell& cell : cells) parameters.push_back({cell.column->type, cell.value});
  return parameters;
}

}  // namespace

int trigger_depth() {
  return call_server([] { return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)); });
}

void require_reading(const LiveTable& table) {
  const auto may_read = [&](const Column& column) { return may_on_column(table, column, ACL_SELECT); };
  require(
      may_on_table(table, ACL_SELECT) || (may_read(table.id) && std::ranges::all_of(table.columns, may_read)),
      table);
}

bool may_update(const LiveTable& table) { return may_on_any_column(table, ACL_UPDATE); }

void require_updating(const LiveTable& table) { require(may_update(table), table); }

void require_inserting(const LiveTable& table) { require(may_on_any_column(table, ACL_INSERT), table); }

void refuse_edit(const std::string& message) { throw SqlError(ERRCODE_INSUFFICIENT_PRIVILEGE, message); }

std::string LiveRow::where() const { return document_.collection.expand(" WHERE {id} {=} $1"); }

bool LiveRow::is_visible() const {
  require_reading(table_);
  const Collection& collection = document_.collection;
  return run(collection.expand("SELECT FROM {table}") + where(), {document_.row_id}, collection.view()).any();
}

std::optional<LiveRow::Lock> LiveRow::lock() const {
  require_reading(table_);
  const Result row = run_with_expression(
      document_.collection.expand("SELECT $2 IS TRUE FROM {table} WHERE {id} {=} $1 FOR NO KEY UPDATE"),
      document_.row_id, update_check);
  return row.any() ? std::optional(Lock{row.boolean(0)}) : std::nullopt;
}

void LiveRow::refuse() const {
  refuse_edit("permission denied for document \"" + document_.id + "\" of table " + table_.name);
}

void LiveRow::insert(const Cells& cells) const {
  if (!may_on_column(table_, table_.id, ACL_INSERT)) refuse();
  require_on_columns(table_, cells, ACL_INSERT);
  std::string names = table_.id.quoted;
  std::string values = "$1";
  for (size_t i = 0; i < cells.size(); ++i) {
    names += ", " + cells[i].column->quoted;
    values += ", $" + std::to_string(i + 2);
  }
  const OwnWrite write(document_, OwnWrite::Kind::kInsert, cells);
  const std::string sql = "INSERT INTO " + table_.qualified_name + " (" + names + ") VALUES (" + values + ")";
  if (!run(sql, parameters_for(document_, cells), View::kUsual).any()) refuse();
}

void LiveRow::run_update(const Cells& cells, bool for_system) const {
  std::string sql = document_.collection.expand("UPDATE {table} SET ");
  for (size_t i = 0; i < cells.size(); ++i)
    sql += (i == 0 ? "" : ", ") + cells[i].column->quoted + " = $" + std::to_string(i + 2);
  const OwnWrite write(document_, for_system ? OwnWrite::Kind::kSystem : OwnWrite::Kind::kUpdate, cells);
  // A trigger may have skipped it.
  if (!run(sql + where(), parameters_for(document_, cells), document_.collection.view()).any() &&
      !is_as_written(cells))
    refuse();
}

// suppress_redundant_updates_trigger() skips an update that changes nothing, and means no refusal by it.
bool LiveRow::is_as_written(const Cells& cells) const {
  const std::optional<Cells> row = read();
  return row && lock().value_or(Lock()).passes_check && std::ranges::all_of(cells, [&](const Cell& cell) {
           return same_value(*cell.column, cell.value,
                             std::ranges::find(*row, cell.column, &Cell::column)->value);
         });
}

void LiveRow::update(const Cells& cells) const {
  require_on_columns(table_, cells, ACL_UPDATE);
  run_update(cells, false);
}

bool LiveRow::remove() const {
  return run(document_.collection.expand("DELETE FROM {table}") + where(), {document_.row_id}, View::kUsual)
      .any();
}

bool LiveRow::lock_for_system(bool wait) const {
  return document_.collection
      .run(std::string("SELECT FROM {table} WHERE {id} {=} $1 FOR NO KEY UPDATE") +
               (wait ? "" : " SKIP LOCKED"),
           {document_.row_id})
      .any();
}

std::optional<Cells> LiveRow::read() const {
  Cells cells;
  for (const Column& column : table_.columns) cells.push_back({&column, std::nullopt});
  if (table_.edited_at) cells.push_back({&*table_.edited_at, std::nullopt});
  std::string sql = "SELECT";
  for (const Cell& cell : cells) sql += (&cell == cells.data() ? " " : ", ") + cell.column->quoted;

  const Collection& collection = document_.collection;
  const auto owner = collection.act_as_owner();
  const Result rows =
      run(sql + collection.expand(" FROM {table}") + where(), {document_.row_id}, collection.view());
  if (!rows.any()) return std::nullopt;
  if (rows.count() > 1) {
    throw SqlError(ERRCODE_UNIQUE_VIOLATION,
                   "table " + table_.name + " has a document \"" + document_.id + "\" already");
  }
  for (int i = 0; i < std::ssize(cells); ++i) cells[i].value = rows.nullable(i, cells[i].column->type);
  return cells;
}

void LiveRow::update_for_system(const Cells& cells) const {
  document_.collection.as_system([&] { run_update(cells, true); });
}

void LiveRow::write_committably(const std::function<void()>& write) const {
  // Making constraints immediate fires what the transaction has deferred so far. That must happen as its own
  // user, and a failure there says nothing about the write.
  if (table_.has_deferrable_triggers && !ActingAs::is_in_effect()) {
    bool has_begun = false;
    ErrorData* error = attempt([&] {
      call_server([] { AfterTriggerSetState(makeNode(ConstraintsSetStmt)); });  // ALL IMMEDIATE
      has_begun = true;
      write();
      return false;
    });
    if (error != nullptr && has_begun) throw ServerError{error};
  }
  write();
}

OwnWrite::OwnWrite(const DocumentRows& of, Kind what, const Cells& written)
    : document(of),
      kind(what),
      cells_(written),
      trigger_depth_(trigger_depth() + 1),
      outer_(std::exchange(innermost, this)) {}

const OwnWrite* OwnWrite::firing(const LiveTable& table) {
  const bool matches = innermost != nullptr && innermost->document.collection.live()->oid == table.oid &&
                       innermost->trigger_depth_ == trigger_depth();
  return matches ? innermost : nullptr;
}

bool OwnWrite::is_by_system(const DocumentRows& document) {
  for (const OwnWrite* write = innermost; write != nullptr; write = write->outer_) {
    if (write->kind == Kind::kSystem && write->document.id == document.id &&
        write->document.collection.layout().oids == document.collection.layout().oids) {
      return true;
    }
  }
  return false;
}

const Cell* OwnWrite::cell_of(const Column& column) const {
  const auto found =
      std::ranges::find(cells_, column.number, [](const Cell& cell) { return cell.column->number; });
  return found != cells_.end() ? &*found : nullptr;
}

}  // namespace pg_automerge::store
