// automerge_notify(): the payload. Only reading heads runs under a guard; the rest is plain server code.
#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/hashes.h"
#include "postgres/notify_trigger.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "commands/async.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
}

namespace pg_automerge {
namespace {

constexpr size_t kMaxPayloadSize = 7999;

NullableDatum column_of(const NotifyTrigger& trigger, HeapTuple row, int column) {
  NullableDatum result{};
  result.value = heap_getattr(row, column + 1, trigger.columns, &result.isnull);
  return result;
}

// Starts a member of the object whose text so far is `object`.
void add_name(StringInfo object, const NotifyTrigger& trigger, int column) {
  if (object->len != 0) appendStringInfoChar(object, ',');
  escape_json(object, NameStr(TupleDescAttr(trigger.columns, column)->attname));
  appendStringInfoChar(object, ':');
}

const char* to_json(NullableDatum value, Oid type) {
  if (value.isnull) return "null";
  FmgrInfo function = function_taking(F_TO_JSON, type);
  return TextDatumGetCString(FunctionCall1(&function, value.value));
}

const char* key_members(const NotifyTrigger& trigger, HeapTuple row) {
  StringInfo key = makeStringInfo();
  for (int i = 0; i < list_length(trigger.key_columns); ++i) {
    const int column = list_nth_int(trigger.key_columns, i);
    add_name(key, trigger, column);
    appendStringInfoString(
        key, to_json(column_of(trigger, row, column), TupleDescAttr(trigger.columns, column)->atttypid));
  }
  return key->data;
}

const char* heads_json(NullableDatum document) {
  if (document.isnull) return "null";
  return guard([=] {
    Argument stored(document.value);
    const std::string heads = hashes_as_json(stored.heads());
    return call_server([&] { return pstrdup(heads.c_str()); });
  });
}

// What to say of one document column, or null if it has not changed.
const char* column_members(const NotifyTrigger& trigger, int column) {
  const TriggerData& event = *trigger.data;
  const NullableDatum before = column_of(trigger, event.tg_trigtuple, column);
  if (!TRIGGER_FIRED_BY_UPDATE(event.tg_event)) {
    return psprintf(R"("%s":%s)", TRIGGER_FIRED_BY_INSERT(event.tg_event) ? "heads" : "prev_heads",
                    heads_json(before));
  }

  const NullableDatum after = column_of(trigger, event.tg_newtuple, column);
  if (!before.isnull && !after.isnull && datumIsEqual(before.value, after.value, false, -1)) return nullptr;
  const char* heads = heads_json(after);
  const char* previous = heads_json(before);
  return strcmp(heads, previous) == 0 ? nullptr : psprintf(R"("heads":%s,"prev_heads":%s)", heads, previous);
}

// Sends the first form that fits.
void send(const NotifyTrigger& trigger, const char* operation, const char* keys, const char* columns,
          const char* column_names) {
  static unsigned long long sequence = 0;  // NOLINT(google-runtime-int): for %llu
  StringInfo start = makeStringInfo();
  appendStringInfoString(start, R"({"table":)");
  escape_json(start, trigger.table);
  appendStringInfo(start, R"(,"op":"%s","seq":%llu)", operation, ++sequence);

  const char* payload = psprintf(R"(%s%s,"columns":{%s}})", start->data, keys, columns);
  if (strlen(payload) > kMaxPayloadSize)
    payload = psprintf(R"(%s%s,"columns":{%s},"truncated":true})", start->data, keys, column_names);
  if (strlen(payload) > kMaxPayloadSize) payload = psprintf(R"(%s%s,"truncated":true})", start->data, keys);
  if (strlen(payload) > kMaxPayloadSize) payload = psprintf(R"(%s,"truncated":true})", start->data);
  Async_Notify(trigger.channel, payload);
}

}  // namespace

UNGUARDED_SQL_FUNCTION(automerge_notify) {
  const NotifyTrigger trigger = NotifyTrigger::check(fcinfo);
  const bool is_insert = TRIGGER_FIRED_BY_INSERT(trigger.data->tg_event);
  const bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger.data->tg_event);

  StringInfo columns = makeStringInfo();
  StringInfo column_names = makeStringInfo();
  for (int column = 0; column < trigger.columns->natts; ++column) {
    const char* members = trigger.is_document(column) ? column_members(trigger, column) : nullptr;
    if (members == nullptr) continue;
    add_name(columns, trigger, column);
    appendStringInfo(columns, "{%s}", members);
    add_name(column_names, trigger, column);
    appendStringInfoString(column_names, "{}");
  }

  const char* old_key = key_members(trigger, trigger.data->tg_trigtuple);
  const char* key = is_update ? key_members(trigger, trigger.data->tg_newtuple) : old_key;
  const bool key_changed = strcmp(key, old_key) != 0;
  if (!is_update || key_changed || columns->len != 0) {
    const char* keys = key_changed ? psprintf(R"(,"key":{%s},"old_key":{%s})", key, old_key)
                                   : psprintf(R"(,"key":{%s})", key);
    send(trigger,
         is_insert   ? "INSERT"
         : is_update ? "UPDATE"
                     : "DELETE",
         keys, columns->data, column_names->data);
  }
  PG_RETURN_POINTER(nullptr);
}

}  // namespace pg_automerge
