#include "postgres/store/values.h"

#include "postgres/datum.h"
#include "postgres/edit_options.h"
#include "postgres/jsonb_reader.h"
#include "postgres/jsonb_writer.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace pg_automerge::store {
namespace {

using automerge::Content;
using automerge::Kind;
using automerge::Value;

constexpr int64_t kMicrosecondsInMillisecond = 1000;

template <class Work>
auto naming(const Column& column, const char* problem, Work work) {
  const auto prefix = [&] { return "column \"" + column.name + "\" " + problem + ": "; };
  try {
    return work();
  } catch (SqlError& error) {
    error.message.insert(0, prefix());
    throw;
  } catch (const ServerError& error) {
    const int category = ERRCODE_TO_CATEGORY(error.data->sqlerrcode);
    if (category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) {
      const std::string message = prefix() + error.data->message;
      error.data->message = call_server([&] { return pstrdup(message.c_str()); });
      error.data->column_name = call_server([&] { return pstrdup(column.name.c_str()); });
    }
    throw;
  }
}

std::optional<Value> read_key(Arena& arena, ByteView stored, const Column& column) {
  const automerge::PathStep step{column.key, std::nullopt};
  return automerge::read_value(arena, stored, {&step, 1});
}

// A polymorphic function learns the type of its first argument from the expression that calls it. This can
// raise.
FmgrInfo function_taking(Oid function, Oid type) {
  FmgrInfo info;
  fmgr_info(function, &info);
  List* arguments = lappend(NIL, makeNullConst(type, -1, InvalidOid));
  info.fn_expr = reinterpret_cast<Node*>(
      makeFuncExpr(function, type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return info;
}

std::optional<Datum> populate(const Column& column, const Value& value) {
  const automerge::Member member{"v", value};
  const Datum object = to_jsonb(Value::of_members({&member, 1}));
  const NullableDatum result = call_server([&] {
    TupleDesc shape = CreateTemplateTupleDesc(1);
    TupleDescInitEntry(shape, 1, "v", column.type, column.modifier, 0);
    NullableDatum field{0, true};
    const Datum blank =
        HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(shape), &field.value, &field.isnull));
    FmgrInfo function = function_taking(F_JSONB_POPULATE_RECORD, RECORDOID);
    field.value =
        GetAttributeByNum(DatumGetHeapTupleHeader(FunctionCall2(&function, blank, object)), 1, &field.isnull);
    return field;
  });
  return result.isnull ? std::nullopt : std::optional(result.value);
}

bool is_timestamp(const Column& column) {
  return column.base_type == TIMESTAMPTZOID || column.base_type == TIMESTAMPOID;
}

bool is_finite_timestamp(const Column& column, Datum value) {
  return is_timestamp(column) && !TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value));
}

Value timestamp_value(std::chrono::milliseconds since_2000) {
  return Value::of_integer(Kind::kTimestamp,
                           (since_2000 + std::chrono::seconds(timestamptz_to_time_t(0))).count());
}

std::chrono::milliseconds in_milliseconds(Datum timestamp) {
  return floor<std::chrono::milliseconds>(std::chrono::microseconds(DatumGetTimestamp(timestamp)));
}

// jsonb would show bytes as base64, and some years as no timestamp takes them.
std::optional<Datum> convert_directly(const Column& column, const Value& value) {
  if (column.base_type == BYTEAOID && value.kind() == Kind::kBytes)
    return PointerGetDatum(copy_to_varlena(value.bytes()));
  if (!is_timestamp(column) || value.kind() != Kind::kTimestamp) return std::nullopt;
  const int64_t epoch = timestamp_value({}).integer();
  if (value.integer() < MIN_TIMESTAMP / kMicrosecondsInMillisecond + epoch ||
      value.integer() >= END_TIMESTAMP / kMicrosecondsInMillisecond + epoch) {
    throw SqlError(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "timestamp out of range");
  }
  return call_server([&] {
    int32 precision = column.modifier;
    getBaseTypeAndTypmod(column.type, &precision);
    return DirectFunctionCall2(timestamp_scale,
                               TimestampGetDatum((value.integer() - epoch) * kMicrosecondsInMillisecond),
                               Int32GetDatum(precision));
  });
}

Content content_from(Arena& arena, const Column& column, Datum value, Kind present_kind) {
  if (column.base_type == BYTEAOID) return {Value::of_bytes(Kind::kBytes, arena.copy(Argument(value).all()))};
  if (is_finite_timestamp(column, value)) return {timestamp_value(in_milliseconds(value))};
  if (column.base_type == DATEOID && present_kind == Kind::kTimestamp &&
      !DATE_NOT_FINITE(DatumGetDateADT(value))) {
    return {timestamp_value(std::chrono::days(DatumGetDateADT(value)))};
  }
  return from_jsonb(arena, call_server([&] {
                      FmgrInfo function = function_taking(F_TO_JSONB, column.type);
                      return FunctionCall1(&function, value);
                    }));
}

std::optional<Bytes> draft_change(automerge::StoredValue& document, const Cells& cells,
                                  const automerge::EditOptions& options) {
  Arena arena;
  Vector<Content> before;
  Vector<Content> after;
  for (const Cell& cell : cells) {
    const Column& column = *cell.column;
    naming(column, "cannot be written to the document", [&] {
      const std::optional<Value> present = read_key(arena, document.all(), column);
      // By way of jsonb, so that whatever the mapping cannot tell apart counts as unchanged.
      if (present) before.emplace_back(from_jsonb(arena, to_jsonb(*present))).key = column.key;
      if (cell.value)
        after.emplace_back(content_from(arena, column, *cell.value, present.value_or(Value()).kind())).key =
            column.key;
    });
  }
  return automerge::change_for_update(
      document, {Value::of_members({}), {}, before}, {Value::of_members({}), {}, after},
      [&](const Value& shown, Kind kind) { return retype(arena, shown, kind); }, options);
}

}  // namespace

bool has_key(ByteView stored, const Column& column) {
  Arena arena;
  return read_key(arena, stored, column).has_value();
}

Cell cell_from(ByteView stored, const Column& column) {
  return {&column, naming(column, "cannot take the document's value", [&]() -> std::optional<Datum> {
            Arena arena(kMaxTreeSize);
            const Value value = read_key(arena, stored, column).value_or(Value());
            const std::optional<Datum> direct = convert_directly(column, value);
            if (!direct) return populate(column, value);
            if (column.type != column.base_type)
              call_server([&] { domain_check(*direct, false, column.type, nullptr, nullptr); });
            return direct;
          })};
}

bool same_value(const Column& column, std::optional<Datum> left, std::optional<Datum> right) {
  if (!left || !right) return !left && !right;
  return call_server([&] {
    int16 length = 0;
    bool by_value = false;
    get_typlenbyval(column.type, &length, &by_value);
    // The first spares fetching a long value that an UPDATE has left alone.
    return datumIsEqual(*left, *right, by_value, length) || datum_image_eq(*left, *right, by_value, length);
  });
}

Datum as_document_holds(const Column& column, Datum value) {
  if (!is_finite_timestamp(column, value)) return value;
  return TimestampGetDatum(in_milliseconds(value).count() * kMicrosecondsInMillisecond);
}

std::optional<Bytes> change_for(automerge::StoredValue& document, const Cells& cells) {
  return draft_change(document, cells, edit_options());
}

Bytes change_for_default(const Cell& cell) {
  // A conflict goes to the greater counter, and then to the greater actor.
  const auto low_actor = [] {
    automerge::OwnActors::Id actor = random_actor();
    std::fill_n(actor.begin(), sizeof(uint32_t), 0);
    return actor;
  };
  std::array<automerge::OwnActors::Entry, 1> entry{};
  automerge::OwnActors actors(entry, low_actor);
  const automerge::EditOptions usual = edit_options();
  automerge::ValueInMemory empty(automerge::kEmptyDocument);
  return draft_change(empty, {cell}, {.actors = actors, .time = usual.time, .write = usual.write})
      .value_or(Bytes());
}

}  // namespace pg_automerge::store
