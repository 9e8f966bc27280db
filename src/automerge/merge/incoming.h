// Changes on their way into a document.
#pragma once

#include "automerge/format/change.h"
#include "automerge/history/timeline.h"

namespace automerge {

struct IncomingChange {
  ByteView chunk;  // a plain change chunk
  Hash hash;
  bool rebuilt;        // the engine encoded it, so it is canonical
  bool empty_message;  // as opposed to none, which the chunk cannot tell

  [[nodiscard]] ByteView body() const {
    Reader in(chunk);
    return read_chunk(in).body;
  }

  [[nodiscard]] ChangeHeader header() const {
    Reader in(body());
    return ChangeHeader::read(in);
  }
};

// A list of changes, with the memory of those that had to be inflated or rebuilt.
struct Incoming {
  void add_rebuilt(ByteView chunk, const Hash& hash, std::optional<ByteView> message) {
    changes.push_back({arena.copy(chunk), hash, true, message == ByteView()});
  }

  Deque<IncomingChange> changes;
  Arena arena;
};

// New changes in the order of the rows they will get.
struct Batch {
  Vector<const IncomingChange*> changes;
  ChangeRows dep_rows;  // the row of each dependency, change after change
};

}  // namespace automerge
