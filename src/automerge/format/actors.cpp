#include "automerge/format/actors.h"

#include "automerge/support/sort.h"

namespace automerge {
namespace {

// Distinct actors stay distinct, so every segment keeps its shape.
ByteView renumber_column(ByteView column, std::span<const uint32_t> new_index, Arena& arena) {
  Bytes out;
  out.reserve(column.size() + column.size() / 8 + 2 * kMaxLebSize);
  for (Reader in(column); !in.done();) {
    poll_interrupts();
    const int64_t header = in.any_signed();
    append_signed(out, header);
    if (header == 0) append_unsigned(out, in.any_unsigned());
    for (uint64_t left = header < 0 ? -static_cast<uint64_t>(header) : uint64_t{header != 0}; left != 0;
         --left) {
      const uint64_t actor = in.any_unsigned();
      expect(actor < new_index.size(), "column names an actor that is not listed");
      append_unsigned(out, new_index[actor]);
    }
  }
  return arena.adopt(std::move(out));
}

}  // namespace

ActorList ActorList::read(Reader& in) {
  const uint64_t count = in.exact_unsigned();
  expect(count <= in.rest().size(), "list of actors is cut short");
  const char* start = in.position();
  for (uint64_t i = 0; i < count; ++i) in.blob();
  return {static_cast<uint32_t>(count), {start, in.position()}};
}

Vector<ByteView> ActorList::decode() const {
  Vector<ByteView> actors(count);
  Reader in(entries);
  for (ByteView& actor : actors) actor = in.blob();
  return actors;
}

void append_actors(Bytes& out, Actors actors) {
  append_unsigned(out, actors.size());
  for (const ByteView actor : actors) append_blob(out, actor);
}

std::optional<uint32_t> find_actor(Actors sorted, ByteView actor) {
  const auto found = std::lower_bound(sorted.begin(), sorted.end(), actor);
  if (found == sorted.end() || *found != actor) return std::nullopt;
  return static_cast<uint32_t>(found - sorted.begin());
}

void renumber_actors(Columns& changes, Columns& ops, Actors from, Actors to, Arena& arena) {
  if (std::equal(from.begin(), from.end(), to.begin())) return;
  Vector<uint32_t> new_index;
  new_index.reserve(from.size());
  for (const ByteView actor : from) {
    poll_interrupts();
    const std::optional<uint32_t> index = find_actor(to, actor);
    expect(index.has_value(), "actors are out of order");
    new_index.push_back(*index);
  }
  changes[kChangeActor] = renumber_column(changes[kChangeActor], new_index, arena);
  for (const OpColumn column : {kObjectActor, kKeyActor, kIdActor, kLinkActor}) {
    ops[column] = renumber_column(ops[column], new_index, arena);
  }
}

Vector<ByteView> sort_actors(const ActorList& listed, Columns& changes, Columns& ops, Arena& arena) {
  const Vector<ByteView> as_listed = listed.decode();
  Vector<ByteView> sorted = as_listed;
  sort_distinct(sorted);
  expect(sorted.size() == as_listed.size(), "actor is listed twice");
  renumber_actors(changes, ops, as_listed, sorted, arena);
  return sorted;
}

}  // namespace automerge
