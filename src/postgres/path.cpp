// The operators ->, ->>, #> and #>>.
#include "postgres/path.h"

#include "postgres/datum.h"
#include "postgres/jsonb_writer.h"
#include "postgres/text.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace pg_automerge {
namespace {

using automerge::PathStep;

// Leading space, a sign and digits, within int4.
std::optional<int64_t> parse_index(ByteView text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n\v\f\r"), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int32_t index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return index;
}

std::optional<Datum> text_at(Datum document, automerge::Path path) {
  Arena arena;
  Argument stored(document);
  const std::optional<automerge::Value> value = automerge::read_value(arena, stored.all(), path);
  return value ? to_text(*value) : std::nullopt;
}

std::optional<Datum> present_jsonb_at(Datum document, automerge::Path path) {
  return jsonb_at(document, path);
}

using Extract = std::optional<Datum> (*)(Datum document, automerge::Path path);

Datum extract_key(FunctionCallInfo fcinfo, Extract extract) {
  Arena arena;
  Argument key(fcinfo, 1);
  const PathStep step{to_utf8(arena, key.all()), std::nullopt};
  return nullable(fcinfo, extract(PG_GETARG_DATUM(0), {&step, 1}));
}

Datum extract_path(FunctionCallInfo fcinfo, Extract extract) {
  Arena arena;
  const std::optional<Vector<PathStep>> path = parse_path(arena, PG_GETARG_DATUM(1));
  return nullable(fcinfo, path ? extract(PG_GETARG_DATUM(0), *path) : std::nullopt);
}

}  // namespace

PathStep parse_step(Arena& arena, ByteView server_text) {
  return {to_utf8(arena, server_text), parse_index(server_text)};
}

std::optional<Vector<PathStep>> parse_path(Arena& arena, Datum array) {
  Vector<PathStep> path;
  for (const std::optional<ByteView>& element : text_elements(array)) {
    if (!element) return std::nullopt;
    path.push_back(parse_step(arena, *element));
  }
  return path;
}

std::string describe_path(Datum array) {
  constexpr int kLongestShown = 200;
  return abbreviate(call_server([=] { return OidOutputFunctionCall(F_ARRAY_OUT, array); }), kLongestShown);
}

std::optional<Datum> jsonb_at(Datum document, automerge::Path path, automerge::Version version) {
  Arena arena;
  Argument stored(document);
  const std::optional<automerge::Value> value = automerge::read_value(arena, stored.all(), path, version);
  return value ? std::optional(to_jsonb(*value)) : std::nullopt;
}

SQL_FUNCTION(automerge_object_field) { return extract_key(fcinfo, present_jsonb_at); }

SQL_FUNCTION(automerge_object_field_text) { return extract_key(fcinfo, text_at); }

SQL_FUNCTION(automerge_extract_path) { return extract_path(fcinfo, present_jsonb_at); }

SQL_FUNCTION(automerge_extract_path_text) { return extract_path(fcinfo, text_at); }

// For -> and ->> alike: the root is always an object, which has no elements.
UNGUARDED_SQL_FUNCTION(automerge_array_element) { PG_RETURN_NULL(); }

}  // namespace pg_automerge
