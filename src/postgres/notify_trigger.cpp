#include "postgres/notify_trigger.h"

#include "postgres/catalog.h"

extern "C" {
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace pg_automerge {
namespace {

constexpr const char* kUsage =
    "Declare it as CREATE TRIGGER name AFTER INSERT OR UPDATE OR DELETE ON table FOR EACH ROW EXECUTE "
    "FUNCTION "
    "automerge_notify('channel', 'key_column').";

[[noreturn]] void refuse(const TriggerData* data, int sqlstate, const char* problem,
                         const char* hint = nullptr, SourceLine where = SourceLine()) {
  errstart(ERROR, nullptr);
  errcode(sqlstate);
  errmsg("automerge_notify()%s (trigger \"%s\")", problem, data->tg_trigger->tgname);
  if (hint != nullptr) errhint("%s", hint);
  errfinish(where.file, where.line, where.function);
  pg_unreachable();
}

void check_firing(const TriggerData* data) {
  constexpr int kProtocol = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED;
  const TriggerEvent event = data->tg_event;
  if (!TRIGGER_FIRED_AFTER(event)) {
    refuse(data, kProtocol,
           psprintf(" must be fired AFTER, not %s", TRIGGER_FIRED_BEFORE(event) ? "BEFORE" : "INSTEAD OF"),
           kUsage);
  }
  if (!TRIGGER_FIRED_FOR_ROW(event)) refuse(data, kProtocol, " must be fired FOR EACH ROW", kUsage);
  if (TRIGGER_FIRED_BY_TRUNCATE(event))
    refuse(data, kProtocol, " must be fired for INSERT, UPDATE or DELETE");
  if (data->tg_trigger->tgnargs < 2) {
    refuse(data, ERRCODE_INVALID_PARAMETER_VALUE, " needs a channel and at least one key column", kUsage);
  }
  if (const size_t size = strlen(data->tg_trigger->tgargs[0]); size == 0 || size >= NAMEDATALEN) {
    refuse(data, ERRCODE_INVALID_PARAMETER_VALUE,
           psprintf(": channel name must be 1 to %d bytes, got %zu", NAMEDATALEN - 1, size));
  }
}

int find_key_column(const NotifyTrigger& trigger, const char* name) {
  const auto problem = [=](const char* text) { return psprintf(": key column \"%s\" %s", name, text); };
  for (int column = 0; column < trigger.columns->natts; ++column) {
    const FormData_pg_attribute* attribute = TupleDescAttr(trigger.columns, column);
    if (attribute->attisdropped || strcmp(NameStr(attribute->attname), name) != 0) continue;
    if (list_member_int(trigger.key_columns, column)) {
      refuse(trigger.data, ERRCODE_INVALID_PARAMETER_VALUE, problem("is listed twice"));
    }
    if (attribute->attgenerated != '\0' && attribute->attgenerated != ATTRIBUTE_GENERATED_STORED) {
      refuse(trigger.data, ERRCODE_INVALID_PARAMETER_VALUE, problem("is a virtual generated column"),
             "Triggers see NULL in such a column. Use a stored generated column, or the columns it is "
             "computed from.");
    }
    if (trigger.is_document(column)) {
      refuse(trigger.data, ERRCODE_INVALID_PARAMETER_VALUE, problem("is an automerge column"),
             "Use columns that identify the row, such as the primary key.");
    }
    return column;
  }
  refuse(trigger.data, ERRCODE_UNDEFINED_COLUMN,
         problem(psprintf("does not exist in table %s", trigger.table)));
}

}  // namespace

NotifyTrigger NotifyTrigger::check(FunctionCallInfo fcinfo) {
  if (!CALLED_AS_TRIGGER(fcinfo)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("automerge_notify() can only be called as a trigger"), errhint("%s", kUsage));
  }
  const auto* data = reinterpret_cast<const TriggerData*>(fcinfo->context);
  check_firing(data);

  Relation table = data->tg_relation;
  NotifyTrigger trigger{data,
                        RelationGetDescr(table),
                        quote_qualified_identifier(get_namespace_name(RelationGetNamespace(table)),
                                                   RelationGetRelationName(table)),
                        data->tg_trigger->tgargs[0],
                        NIL,
                        document_type_for(fcinfo->flinfo->fn_oid)};
  for (int i = 1; i < data->tg_trigger->tgnargs; ++i) {
    trigger.key_columns =
        lappend_int(trigger.key_columns, find_key_column(trigger, data->tg_trigger->tgargs[i]));
  }
  return trigger;
}

bool NotifyTrigger::is_document(int column) const {
  const FormData_pg_attribute* attribute = TupleDescAttr(columns, column);
  return !attribute->attisdropped && getBaseType(attribute->atttypid) == document_type;
}

}  // namespace pg_automerge
