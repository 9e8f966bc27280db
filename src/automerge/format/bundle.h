// The body of a bundle chunk, which packs any set of changes:
//
//   external deps | actors | change directory | change columns | operation directory | operation columns
//
// Operations are in document order, but with predecessors, and deletes have rows. A dependency is the row of
// an earlier change or, counting on from the last row, an external one.
#pragma once

#include <functional>

#include "automerge/format/actors.h"
#include "automerge/format/change_table.h"
#include "automerge/format/chunk.h"

namespace automerge {

struct Bundle {
  Hashes external_deps;
  ActorList actors;
  Columns changes;
  Columns ops;

  static Bundle parse_body(ByteView body);
};

// Receives a sealed change chunk, which lasts until it returns.
using ChunkCallback = std::function<void(ByteView chunk, const Hash& hash, const ChangeMeta& meta)>;

// Rebuilds the changes of a bundle whose columns are inflated, in row order.
void unpack(Bundle bundle, const ChunkCallback& report);

}  // namespace automerge
