#include "postgres/store/values.h"

#include "postgres/datum.h"
#include "postgres/edit_options.h"
#include "postgres/jsonb_reader.h"
#include "postgres/jsonb_writer.h"
#include "postgres/store/acting.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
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

bool is_timestamp(Oid type) { return type == TIMESTAMPTZOID || type == TIMESTAMPOID; }

int32 precision_of(const Column& column) {
  int32 precision = column.modifier;
  call_server([&] { getBaseTypeAndTypmod(column.type, &precision); });
  return precision;
}

Timestamp round_down(Timestamp time, int64_t unit) {
  return TIMESTAMP_NOT_FINITE(time) ? time : time - (time % unit + unit) % unit;
}

Value timestamp_value(std::chrono::milliseconds since_2000) {
  return Value::of_integer(Kind::kTimestamp,
                           (since_2000 + std::chrono::seconds(timestamptz_to_time_t(0))).count());
}

// jsonb would show bytes as base64, and some years as no timestamp takes them.
std::optional<Datum> convert_directly(const Column& column, const Value& value) {
  if (column.base_type == BYTEAOID && value.kind() == Kind::kBytes)
    return PointerGetDatum(copy_to_varlena(value.bytes()));
  if (!is_timestamp(column.base_type) || value.kind() != Kind::kTimestamp) return std::nullopt;
  const int64_t epoch = timestamp_value({}).integer();
  if (value.integer() < MIN_TIMESTAMP / kMicrosecondsInMillisecond + epoch ||
      value.integer() >= END_TIMESTAMP / kMicrosecondsInMillisecond + epoch) {
    throw SqlError(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "timestamp out of range");
  }
  const int32 precision = precision_of(column);
  return call_server([&] {
    return DirectFunctionCall2(timestamp_scale,
                               TimestampGetDatum((value.integer() - epoch) * kMicrosecondsInMillisecond),
                               Int32GetDatum(precision));
  });
}

// A list for an array of bytea, with its bytes as that type reads them.
Value with_bytes_in_hex(Arena& arena, const Value& value, int dimensions = MAXDIM) {
  if (value.kind() == Kind::kBytes)
    return Value::of_bytes(Kind::kText, arena.copy(ByteView("\\x" + automerge::to_hex(value.bytes()))));
  if (value.kind() != Kind::kList || dimensions == 0) return value;
  const std::span<Value> items = arena.allocate<Value>(value.items().size());
  std::ranges::transform(value.items(), items.begin(),
                         [&](const Value& item) { return with_bytes_in_hex(arena, item, dimensions - 1); });
  return Value::of_items(items);
}

// The kind that a type's values get where jsonb has none, given what the document has in their place.
std::optional<Kind> kind_beyond_jsonb(Oid type, const Value& present) {
  if (type == BYTEAOID) return Kind::kBytes;
  if (is_timestamp(type) || (type == DATEOID && present.kind() == Kind::kTimestamp)) return Kind::kTimestamp;
  return std::nullopt;
}

// For a type that has such a kind. Nothing for an infinite time.
std::optional<Value> value_beyond_jsonb(Arena& arena, Oid type, Datum value) {
  using namespace std::chrono;
  if (type == BYTEAOID) return Value::of_bytes(Kind::kBytes, arena.copy(Argument(value).all()));
  if (type == DATEOID ? DATE_NOT_FINITE(DatumGetDateADT(value))
                      : TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)))
    return std::nullopt;
  if (type == DATEOID) return timestamp_value(days(DatumGetDateADT(value)));
  return timestamp_value(floor<milliseconds>(microseconds(DatumGetTimestamp(value))));
}

// Calls `replace` for each scalar, in order.
Content with_scalars(Arena& arena, const Content& content,
                     const std::function<Value(const Value&)>& replace) {
  automerge::ContentBuilder builder(arena);
  const std::function<void(const Content&)> copy = [&](const Content& part) {
    builder.key(part.key);
    if (part.kind() != Kind::kList && part.kind() != Kind::kMap) return builder.add(replace(part.value));
    builder.open(part.kind());
    std::ranges::for_each(part.children, std::cref(copy));
    builder.close();
  };
  copy(content);
  return builder.root();
}

Content content_from(Arena& arena, const Column& column, Datum value, const Value& present) {
  if (kind_beyond_jsonb(column.base_type, present)) {
    if (const std::optional<Value> typed = value_beyond_jsonb(arena, column.base_type, value))
      return {*typed};
  }
  return from_jsonb(arena, call_server([&] {
                      FmgrInfo function = function_taking(F_TO_JSONB, column.type);
                      return FunctionCall1(&function, value);
                    }));
}

// `shown` is what content_from() gave for the array.
Content with_typed_elements(Arena& arena, const Column& column, Datum array, const Content& shown) {
  ArrayIterator elements =
      call_server([=] { return array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr); });
  return with_scalars(arena, shown, [&](const Value& scalar) {
    NullableDatum element{0, true};
    call_server([&] { array_iterate(elements, &element.value, &element.isnull); });
    return element.isnull ? scalar
                          : value_beyond_jsonb(arena, column.element_type, element.value).value_or(scalar);
  });
}

std::optional<Bytes> draft_change(automerge::StoredValue& document, const Cells& cells,
                                  const automerge::EditOptions& options) {
  // As in a dump, so that no digit is lost and each connection reads the same value back.
  LocalSettings output;
  output.set("extra_float_digits", "3");
  output.set("datestyle", "ISO");
  output.set("intervalstyle", "postgres");

  Arena arena;
  Vector<Content> before;
  Vector<Content> after;
  for (const Cell& cell : cells) {
    const Column& column = *cell.column;
    naming(column, "cannot be written to the document", [&] {
      const std::optional<Value> found = read_key(arena, document.all(), column);
      const Value present = found.value_or(Value());
      const bool has_items = present.kind() == Kind::kList && !present.items().empty();
      const std::optional<Kind> element_kind =
          kind_beyond_jsonb(column.element_type, has_items ? present.items().front() : Value());
      if (found) {
        // By way of jsonb, so that whatever the mapping cannot tell apart counts as unchanged.
        const Content shown = from_jsonb(arena, to_jsonb(present));
        const auto typed = [&](const Value& item) {
          return retype(arena, item, *element_kind).value_or(item);
        };
        before.emplace_back(element_kind ? with_scalars(arena, shown, typed) : shown).key = column.key;
      }
      if (cell.value) {
        const Content shown = content_from(arena, column, *cell.value, present);
        after.emplace_back(element_kind ? with_typed_elements(arena, column, *cell.value, shown) : shown)
            .key = column.key;
      }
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
            if (!direct) {
              const std::optional<Datum> converted =
                  populate(column, column.element_type == BYTEAOID ? with_bytes_in_hex(arena, value) : value);
              return converted ? std::optional(as_document_holds(column, *converted)) : std::nullopt;
            }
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
