#include "postgres/store/values.h"

#include "automerge/read/read.h"
#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/jsonb_writer.h"
#include "postgres/store/attempt.h"
#include "postgres/timestamp.h"

extern "C" {
#include "access/htup_details.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
}

namespace pg_automerge::store {
namespace {

using automerge::Kind;
using automerge::Value;

constexpr int64_t kMicrosecondsInMillisecond = 1000;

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

int32 precision_of(const Column& column) {
  int32 precision = column.modifier;
  call_server([&] { getBaseTypeAndTypmod(column.type, &precision); });
  return precision;
}

Timestamp round_down(Timestamp time, int64_t unit) {
  return TIMESTAMP_NOT_FINITE(time) ? time : time - (time % unit + unit) % unit;
}

Datum timestamp_from(const Value& value) {
  const std::optional<Datum> time = timestamp_from_unix(std::chrono::milliseconds(value.integer()));
  if (!time) throw SqlError(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "timestamp out of range");
  return *time;
}

// jsonb would show bytes as base64, and some years as no timestamp takes them.
std::optional<Datum> convert_directly(const Column& column, const Value& value) {
  if (column.base_type == BYTEAOID && value.kind() == Kind::kBytes)
    return PointerGetDatum(copy_to_varlena(value.bytes()));
  if (!is_timestamp(column.base_type) || value.kind() != Kind::kTimestamp) return std::nullopt;
  const Datum time = timestamp_from(value);
  const int32 precision = precision_of(column);
  return call_server([&] { return DirectFunctionCall2(timestamp_scale, time, Int32GetDatum(precision)); });
}

// For the same reason, a list's bytes and timestamps become the text that an array's elements are read from.
Value spelled_for(Arena& arena, Oid element_type, const Value& value, int dimensions = MAXDIM) {
  const auto text = [&](ByteView spelling) { return Value::of_bytes(Kind::kText, arena.copy(spelling)); };
  if (element_type == BYTEAOID && value.kind() == Kind::kBytes)
    return text("\\x" + automerge::to_hex(value.bytes()));
  if (is_timestamp(element_type) && value.kind() == Kind::kTimestamp) {
    const Datum time = timestamp_from(value);
    const int utc = 0;
    return text(call_server([&] { return JsonEncodeDateTime(nullptr, time, TIMESTAMPTZOID, &utc); }));
  }
  if (value.kind() != Kind::kList || dimensions == 0) return value;
  const std::span<Value> items = arena.allocate<Value>(value.items().size());
  std::ranges::transform(value.items(), items.begin(), [&](const Value& item) {
    return spelled_for(arena, element_type, item, dimensions - 1);
  });
  return Value::of_items(items);
}

}  // namespace

void naming(const Column& column, const char* problem, const std::function<void()>& work) {
  const auto prefix = [&] { return "column \"" + column.name + "\" " + problem + ": "; };
  try {
    work();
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

bool has_key(ByteView stored, const Column& column) {
  Arena arena;
  return read_key(arena, stored, column).has_value();
}

Cell cell_from(ByteView stored, const Column& column) {
  std::optional<Datum> datum;
  naming(column, "cannot take the document's value", [&] {
    Arena arena(kMaxTreeSize);
    Value value = read_key(arena, stored, column).value_or(Value());
    datum = convert_directly(column, value);
    if (datum) {
      if (column.type != column.base_type)
        call_server([&] { domain_check(*datum, false, column.type, nullptr, nullptr); });
      return;
    }
    if (column.element_type != InvalidOid) value = spelled_for(arena, column.element_type, value);
    datum = populate(column, value);
    if (datum) datum = as_document_holds(column, *datum);
  });
  return {&column, datum};
}

std::optional<Cell> try_cell_from(ByteView stored, const Column& column) {
  std::optional<Cell> cell;
  attempt([&] {
    cell = cell_from(stored, column);
    return true;
  });
  return cell;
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
  if (is_timestamp(column.base_type))
    return TimestampGetDatum(round_down(DatumGetTimestamp(value), kMicrosecondsInMillisecond));
  if (!is_timestamp(column.element_type)) return value;
  ArrayType* array = call_server([=] { return DatumGetArrayTypePCopy(value); });
  const size_t count = (ARR_SIZE(array) - ARR_DATA_OFFSET(array)) / sizeof(Timestamp);  // NULLs take no room
  for (Timestamp& time : std::span(reinterpret_cast<Timestamp*>(ARR_DATA_PTR(array)), count))
    time = round_down(time, kMicrosecondsInMillisecond);
  return PointerGetDatum(array);
}

Datum edit_stamp(const Column& edited_at, TimestampTz time, std::optional<Datum> previous) {
  // A time in the future came from elsewhere, and must not stick.
  if (previous && DatumGetTimestampTz(*previous) <= GetCurrentTimestamp())
    time = std::max(time, DatumGetTimestampTz(*previous));
  constexpr std::array<int64_t, 3> kUnitOfPrecision = {1'000'000, 100'000, 10'000};
  const int32 precision = precision_of(edited_at);
  const bool is_coarse = precision >= 0 && precision < std::ssize(kUnitOfPrecision);
  return TimestampTzGetDatum(
      round_down(time, is_coarse ? kUnitOfPrecision.at(precision) : kMicrosecondsInMillisecond));
}

}  // namespace pg_automerge::store
