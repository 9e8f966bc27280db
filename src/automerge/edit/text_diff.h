// The splices that turn one text into another.
#pragma once

#include "automerge/support/bytes.h"

namespace automerge {

// Counts characters of the text as it was before any splice.
struct Splice {
  uint64_t position;
  uint64_t deleted;
  ByteView inserted;
};

// Ascending, and apart. They never both delete and insert a U+FFFC, since the one deleted may stand for a
// block and the one inserted would be a mere character.
Vector<Splice> diff_text(ByteView before, ByteView after);

}  // namespace automerge
