// The body of a document chunk:
//
//   actors | heads | change directory | operation directory | change columns | operation columns | head rows
//
// Changes are in the order they were applied. Operations are sorted by object, then by key or place in the
// sequence, then by id. Deletes have no rows: they appear only as successors.
#pragma once

#include "automerge/format/actors.h"
#include "automerge/format/chunk.h"
#include "automerge/format/columns.h"

namespace automerge {

inline constexpr ByteView kEmptyDocument{"\x85\x6f\x4a\x83\xb8\x1a\x95\x44\x00\x04\x00\x00\x00\x00", 14};

// Twice this, as hex text, must fit in one PostgreSQL value, or the document could not be dumped.
inline constexpr size_t kMaxDocumentSize = size_t{500} << 20;

// Views into a chunk. Parsing looks inside no column and allocates nothing.
struct Document {
  ActorList actors;
  Hashes heads;
  Columns changes;
  Columns ops;
  ByteView head_rows;     // the row of each head; old saves have none
  ByteView known_hashes;  // what follows the chunk in a stored value

  static Document parse_body(ByteView body);
  static Document parse_stored(ByteView stored);
};

struct Head {
  Hash hash;
  uint32_t row;
};

// Makes an unsealed chunk, followed by `known_hashes`. Heads ascend.
Bytes write_document(Actors actors, std::span<const Head> heads, const Columns& changes, const Columns& ops,
                     ByteView known_hashes);

}  // namespace automerge
