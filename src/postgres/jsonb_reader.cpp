#include "postgres/jsonb_reader.h"

#include "postgres/datum.h"
#include "postgres/jsonb_writer.h"
#include "postgres/numeric.h"
#include "postgres/text.h"
#include "postgres/timestamp.h"

extern "C" {
#include "common/base64.h"
#include "common/shortest_dec.h"
#include "utils/jsonb.h"
}

namespace pg_automerge {
namespace {

using automerge::Kind;
using automerge::Value;

// Up to here every whole number is a float.
constexpr int64_t kMaxWholeFloat = int64_t{1} << 53;

template <class Number>
std::optional<Number> parse_number(ByteView text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Datum numeric_datum(const EncodedNumeric& number) { return PointerGetDatum(number.view().data()); }

bool numerics_equal(Datum left, Datum right) {
  return call_server([=] { return DatumGetBool(DirectFunctionCall2(numeric_eq, left, right)); });
}

bool reads_back_as(double number, Datum numeric) {
  return numerics_equal(numeric_datum(EncodedNumeric::of_float(number)), numeric);
}

// Where the shortest decimal lies halfway between two floats, as 1e23 does, the server prints a longer one.
bool prints_as(double number, Datum numeric) {
  std::array<char, DOUBLE_SHORTEST_DECIMAL_LEN> digits{};
  double_to_shortest_decimal_buf(number, digits.data());
  const Datum printed = call_server([&] {
    return DirectFunctionCall3(numeric_in, CStringGetDatum(digits.data()), ObjectIdGetDatum(InvalidOid),
                               Int32GetDatum(-1));
  });
  return numerics_equal(printed, numeric);
}

bool spells(double number, Datum numeric) {
  return reads_back_as(number, numeric) || prints_as(number, numeric);
}

Value number_from(ByteView text, Datum numeric) {
  const ByteView whole = text.substr(0, text.find('.'));
  if (text.find_first_not_of('0', whole.size() + 1) == ByteView::npos) {
    if (const auto number = parse_number<int64_t>(whole)) {
      const bool as_float = whole != text && *number >= -kMaxWholeFloat && *number <= kMaxWholeFloat;
      return as_float ? Value::of_float(static_cast<double>(*number))
                      : Value::of_integer(Kind::kInteger, *number);
    }
    if (const auto number = parse_number<uint64_t>(whole)) {
      return Value::of_integer(Kind::kUnsigned, static_cast<int64_t>(*number));
    }
  }
  if (const auto number = parse_number<double>(text); number && spells(*number, numeric)) {
    return Value::of_float(*number);
  }
  throw SqlError(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, "automerge cannot hold the number " + abbreviate(text),
                 "It holds 64-bit integers and double precision numbers.",
                 "Round the number by casting it to double precision, or write it as a string.");
}

ByteView string_from(Arena& arena, const JsonbValue& string) {
  return to_utf8(arena, {string.val.string.val, static_cast<size_t>(string.val.string.len)});
}

Value scalar_from(Arena& arena, const JsonbValue& scalar) {
  if (scalar.type == jbvString) return Value::of_bytes(Kind::kText, string_from(arena, scalar));
  if (scalar.type == jbvBool) return Value::of_integer(Kind::kBoolean, scalar.val.boolean ? 1 : 0);
  if (scalar.type != jbvNumeric) return {};
  const Datum numeric = NumericGetDatum(scalar.val.numeric);
  char* text = call_server([=] { return DatumGetCString(DirectFunctionCall1(numeric_out, numeric)); });
  const Value number = number_from(text, numeric);
  pfree(text);
  return number;
}

std::optional<int64_t> integer_in(const Value& shown) {
  if (shown.kind() == Kind::kInteger) return shown.integer();
  if (shown.kind() != Kind::kFloat || shown.floating() != std::trunc(shown.floating()) ||
      std::abs(shown.floating()) > static_cast<double>(kMaxWholeFloat)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(shown.floating());
}

// For a signed or unsigned integer: the nearest float, if the two pass a test.
std::optional<Value> float_for(const Value& whole, bool (*passes)(double, Datum)) {
  const auto convert = [=](auto integer) {
    const auto number = static_cast<double>(integer);
    return passes(number, numeric_datum(EncodedNumeric(integer))) ? std::optional(Value::of_float(number))
                                                                  : std::nullopt;
  };
  return whole.kind() == Kind::kUnsigned ? convert(whole.unsigned_integer()) : convert(whole.integer());
}

bool is_whole(const Value& shown) {
  return shown.kind() == Kind::kInteger || shown.kind() == Kind::kUnsigned ||
         (shown.kind() == Kind::kFloat && shown.floating() == std::trunc(shown.floating()));
}

// These two accept more than the mapping writes.
std::optional<Value> parse_base64(Arena& arena, ByteView text) {
  using Octet = std::conditional_t<PG_VERSION_NUM >= 180000, uint8, char>;
  const std::span<char> bytes = arena.allocate<char>(text.size());
  size_t size = 0;
  bool valid = true;
  in_pieces(text.size(), [&](size_t offset, size_t length) {
    const int count = pg_b64_decode(text.data() + offset, static_cast<int>(length),
                                    reinterpret_cast<Octet*>(bytes.data() + size), static_cast<int>(length));
    valid &= count >= 0;
    size += std::max(count, 0);
  });
  return valid ? std::optional(Value::of_bytes(Kind::kBytes, {bytes.data(), size})) : std::nullopt;
}

std::optional<Value> parse_timestamp(ByteView text) {
  using namespace std::chrono;
  constexpr size_t kAfterYear = ByteView("-01-01T00:00:00.000Z").size();
  if (text.size() <= kAfterYear) return std::nullopt;
  const ByteView rest = text.substr(text.size() - kAfterYear);
  const auto field = [&](size_t offset, size_t size = 2) {
    return parse_number<unsigned>(rest.substr(offset, size)).value_or(0);
  };
  text.remove_suffix(kAfterYear);
  const std::optional<int32_t> year_number =
      parse_number<int32_t>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!year_number) return std::nullopt;
  const year_month_day date{year(*year_number % kYearsPerCycle), month(field(1)), day(field(4))};
  if (!date.ok()) return std::nullopt;
  const milliseconds in_cycle = sys_days(date).time_since_epoch() + hours(field(7)) + minutes(field(10)) +
                                seconds(field(13)) + milliseconds(field(16, 3));
  // A time beyond 64 bits wraps, and so is not shown as this text.
  const uint64_t cycles = *year_number / kYearsPerCycle;
  const uint64_t time = cycles * milliseconds(kCalendarCycle).count() + in_cycle.count();
  return Value::of_integer(Kind::kTimestamp, static_cast<int64_t>(time));
}

std::optional<Value> if_shown_as(ByteView text, std::optional<Value> value) {
  const std::optional<Datum> shown = value ? to_text(*value) : std::nullopt;
  return shown && content_of(as_varlena(*shown)) == text ? value : std::nullopt;
}

// Rounds down to a millisecond.
std::optional<Value> parse_timestamptz(Arena& arena, ByteView utf8) {
  const std::string text(to_server_text(arena, utf8));
  const TimestampTz time = call_server([&] {
    return DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(text.c_str()),
                                                   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
  });
  if (TIMESTAMP_NOT_FINITE(time)) return std::nullopt;
  return timestamp_value(std::chrono::microseconds(time));
}

Value without_line_breaks(Arena& arena, const Value& text) {
  const std::span<char> kept = arena.allocate<char>(text.bytes().size());
  return Value::of_bytes(Kind::kText,
                         {kept.data(), std::ranges::remove_copy(text.bytes(), kept.data(), '\n').out});
}

}  // namespace

automerge::Content from_jsonb(Arena& arena, Datum jsonb) {
  automerge::ContentBuilder content(arena);
  JsonbIterator* iterator = call_server([=] { return JsonbIteratorInit(&DatumGetJsonbP(jsonb)->root); });
  const bool is_scalar = iterator->isScalar;  // which comes wrapped in an array
  for (JsonbValue item{};;) {
    switch (call_server([&] { return JsonbIteratorNext(&iterator, &item, false); })) {
      case WJB_BEGIN_OBJECT:
        content.open(Kind::kMap);
        break;
      case WJB_BEGIN_ARRAY:
        if (!is_scalar) content.open(Kind::kList);
        break;
      case WJB_END_OBJECT:
      case WJB_END_ARRAY:
        if (!is_scalar) content.close();
        break;
      case WJB_KEY:
        content.key(string_from(arena, item));
        break;
      case WJB_VALUE:
      case WJB_ELEM:
        content.add(scalar_from(arena, item));
        break;
      case WJB_DONE:
        return content.root();
    }
  }
}

std::optional<Value> retype(Arena& arena, const Value& shown, Kind kind) {
  if (shown.kind() == kind) return shown;
  if (shown.kind() == Kind::kText) {
    if (kind == Kind::kString) return Value::of_bytes(kind, shown.bytes());
    if (kind == Kind::kBytes) return if_shown_as(shown.bytes(), parse_base64(arena, shown.bytes()));
    if (kind == Kind::kTimestamp) return if_shown_as(shown.bytes(), parse_timestamp(shown.bytes()));
  } else if (kind == Kind::kFloat) {
    if (is_whole(shown)) return float_for(shown, reads_back_as);
  } else if (const std::optional<int64_t> integer = integer_in(shown)) {
    if (kind == Kind::kInteger || kind == Kind::kCounter || (kind == Kind::kUnsigned && *integer >= 0)) {
      return Value::of_integer(kind, *integer);
    }
  }
  return std::nullopt;
}

Value to_named_type(Arena& arena, const Value& shown, ByteView type) {
  struct Named {
    ByteView name;
    Kind kind;
    const char* form;
  };
  static constexpr std::array<Named, 6> kTypes = {{
      {"counter", Kind::kCounter, "a whole number within bigint"},
      {"timestamp", Kind::kTimestamp, "a finite time as a string, or whole milliseconds since 1970"},
      {"bytes", Kind::kBytes, "a base64 string"},
      {"string", Kind::kString, "a string"},
      {"float", Kind::kFloat, "a number as double precision shows it"},
      {"uint", Kind::kUnsigned, "a whole number that is not negative"},
  }};
  const auto* named = std::ranges::find(kTypes, type, &Named::name);
  if (named == kTypes.end()) {
    throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE, "unknown automerge type \"" + abbreviate(type) + "\"", {},
                   "The types are counter, timestamp, bytes, string, float and uint.");
  }
  const bool is_text = shown.kind() == Kind::kText;
  std::optional<Value> value = retype(
      arena, is_text && named->kind == Kind::kBytes ? without_line_breaks(arena, shown) : shown, named->kind);
  if (!value && named->kind == Kind::kTimestamp) {
    if (is_text) value = parse_timestamptz(arena, shown.bytes());
    if (const std::optional<int64_t> integer = integer_in(shown))
      value = Value::of_integer(Kind::kTimestamp, *integer);
  }
  const bool takes_number = named->kind != Kind::kBytes && named->kind != Kind::kString;
  if (!value && takes_number && is_whole(shown)) {
    if (named->kind == Kind::kFloat) value = float_for(shown, spells);
    if (!value) {
      throw SqlError(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
                     "automerge type " + std::string(type) + " cannot hold the number " +
                         abbreviate(content_of(as_varlena(to_text(shown).value()))),
                     std::string("The value must be ") + named->form + ".");
    }
  }
  if (!value) {
    throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE,
                   "value for automerge type " + std::string(type) + " must be " + named->form);
  }
  return *value;
}

}  // namespace pg_automerge
