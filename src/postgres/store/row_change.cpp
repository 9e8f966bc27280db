#include "postgres/store/row_change.h"

#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/edit_options.h"
#include "postgres/jsonb_reader.h"
#include "postgres/jsonb_writer.h"
#include "postgres/store/acting.h"
#include "postgres/timestamp.h"

extern "C" {
#include "utils/array.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
}

namespace pg_automerge::store {
namespace {

using automerge::Content;
using automerge::Kind;
using automerge::Value;

// Of a bytea, a timestamp or a date. Nothing for an infinite time.
std::optional<Value> value_beyond_jsonb(Arena& arena, Oid type, Datum value) {
  using namespace std::chrono;
  if (type == BYTEAOID) return Value::of_bytes(Kind::kBytes, arena.copy(Argument(value).all()));
  if (type == DATEOID ? DATE_NOT_FINITE(DatumGetDateADT(value))
                      : TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value)))
    return std::nullopt;
  if (type == DATEOID) return timestamp_value(days(DatumGetDateADT(value)));
  return timestamp_value(microseconds(DatumGetTimestamp(value)));
}

// Calls `replace` for each scalar, in order.
Content with_scalars(Arena& arena, const Content& content,
                     const std::function<Value(const Content&)>& replace) {
  automerge::ContentBuilder builder(arena);
  const std::function<void(const Content&)> copy = [&](const Content& part) {
    builder.key(part.key);
    if (part.kind() != Kind::kList && part.kind() != Kind::kMap) return builder.add(replace(part));
    builder.open(part.kind());
    std::ranges::for_each(part.children, std::cref(copy));
    builder.close();
  };
  copy(content);
  return builder.root();
}

// Dates become timestamps only where the document `has_times` already.
Content content_from(Arena& arena, const Column& column, Datum value, bool has_times) {
  const auto is_beyond_jsonb = [=](Oid type) {
    return type == BYTEAOID || is_timestamp(type) || (type == DATEOID && has_times);
  };
  if (is_beyond_jsonb(column.base_type)) {
    if (const std::optional<Value> typed = value_beyond_jsonb(arena, column.base_type, value))
      return {*typed};
  }
  const Content shown = from_jsonb(arena, call_server([&] {
                                     FmgrInfo function = function_taking(F_TO_JSONB, column.type);
                                     return FunctionCall1(&function, value);
                                   }));
  if (!is_beyond_jsonb(column.element_type)) return shown;
  ArrayIterator elements =
      call_server([=] { return array_create_iterator(DatumGetArrayTypeP(value), 0, nullptr); });
  return with_scalars(arena, shown, [&](const Content& scalar) {
    NullableDatum element{0, true};
    call_server([&] { array_iterate(elements, &element.value, &element.isnull); });
    if (element.isnull) return scalar.value;
    return value_beyond_jsonb(arena, column.element_type, element.value).value_or(scalar.value);
  });
}

// Adds the scalars of a list and its lists, in order. False if it has anything else.
bool flatten(const Value& value, Vector<Value>& scalars, int dimensions = MAXDIM) {
  if (value.kind() == Kind::kMap || value.kind() == Kind::kTable) return false;
  if (value.kind() == Kind::kList) {
    return dimensions != 0 && std::ranges::all_of(value.items(), [&](const Value& item) {
             return flatten(item, scalars, dimensions - 1);
           });
  }
  scalars.push_back(value);
  return true;
}

struct Rewrite {
  std::optional<Content> before;
  std::optional<Content> after;
};

// An array may show a list's items less exactly than the document has them. An element that SQL has left as
// it was stands for its item again. `shown` is the array before, and `items` are the scalars of the list.
void keep_items(Arena& arena, const Content& shown, const Vector<Value>& items, Rewrite& rewrite) {
  Vector<Value> kept;
  const Content before = with_scalars(arena, rewrite.before.value(), [&](const Content& scalar) {
    const Value& item = items.at(kept.size());
    return kept.emplace_back(item.kind() == Kind::kBytes || item.kind() == Kind::kTimestamp ? item
                                                                                            : scalar.value);
  });
  automerge::Map<std::pair<uint64_t, size_t>, Value> unmatched;  // by hash and place
  with_scalars(arena, shown, [&](const Content& element) {
    return unmatched.emplace(std::pair(element.hash, unmatched.size()), element.value).first->second;
  });
  if (unmatched.size() != kept.size()) return;
  rewrite.before = before;
  rewrite.after = with_scalars(arena, rewrite.after.value(), [&](const Content& element) {
    const auto match = unmatched.lower_bound(std::pair(element.hash, size_t{0}));
    if (match == unmatched.end() || !automerge::same_scalar(match->second, element.value))
      return element.value;
    return kept[unmatched.extract(match).key().second];
  });
}

Rewrite rewrite_for(Arena& arena, ByteView stored, const Cell& cell) {
  const Column& column = *cell.column;
  const std::optional<Value> present = read_key(arena, stored, column);
  Rewrite rewrite;
  // By way of jsonb, so that whatever the mapping cannot tell apart counts as unchanged.
  if (present) rewrite.before = from_jsonb(arena, to_jsonb(*present));
  if (!cell.value) return rewrite;

  Vector<Value> items;
  const bool is_flat = present && flatten(*present, items, column.element_type != InvalidOid ? MAXDIM : 0);
  const bool has_times = std::ranges::count(items, Kind::kTimestamp, &Value::kind) != 0;
  rewrite.after = content_from(arena, column, *cell.value, has_times);
  if (!is_flat || present->kind() != Kind::kList) return rewrite;
  if (const std::optional<Cell> old = try_cell_from(stored, column); old && old->value)
    keep_items(arena, content_from(arena, column, *old->value, has_times), items, rewrite);
  return rewrite;
}

std::optional<Bytes> draft_change(automerge::StoredValue& document, const Cells& cells,
                                  const automerge::EditOptions& options) {
  // So that no digit is lost, and each connection writes a value alike.
  LocalSettings output;
  output.set("extra_float_digits", "3");
  output.set("datestyle", "ISO");
  output.set("intervalstyle", "postgres");
  output.set("timezone", "GMT");
  output.set("bytea_output", "hex");

  Arena arena;
  Vector<Content> before;
  Vector<Content> after;
  for (const Cell& cell : cells) {
    naming(*cell.column, "cannot be written to the document", [&] {
      const Rewrite rewrite = rewrite_for(arena, document.all(), cell);
      if (rewrite.before) before.emplace_back(*rewrite.before).key = cell.column->key;
      if (rewrite.after) after.emplace_back(*rewrite.after).key = cell.column->key;
    });
  }
  return automerge::change_for_update(
      document, {Value::of_members({}), {}, before}, {Value::of_members({}), {}, after},
      [&](const Value& shown, Kind kind) { return retype(arena, shown, kind); }, options);
}

}  // namespace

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
