// Actor tables: a count, then each id as a length and bytes.
#pragma once

#include <optional>
#include <span>

#include "automerge/encoding/leb128.h"
#include "automerge/format/columns.h"
#include "automerge/support/arena.h"

namespace automerge {

using Actors = std::span<const ByteView>;

// A table still in its encoded form, since reading content needs only the count.
struct ActorList {
  uint32_t count = 0;
  ByteView entries;

  static ActorList read(Reader& in);
  [[nodiscard]] Vector<ByteView> decode() const;
};

void append_actors(Bytes& out, Actors actors);

std::optional<uint32_t> find_actor(Actors sorted, ByteView actor);

// Rewrites the actor columns of two tables, which index `from`, to index `to`: a sorted table with the same
// actors and maybe more. The arena keeps the new columns.
void renumber_actors(Columns& changes, Columns& ops, Actors from, Actors to, Arena& arena);

// Gives a table that a client wrote in byte order, renumbering the columns if it was not.
Vector<ByteView> sort_actors(const ActorList& listed, Columns& changes, Columns& ops, Arena& arena);

}  // namespace automerge
