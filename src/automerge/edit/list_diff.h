// Which items of a list go on from which of its earlier version.
#pragma once

#include "automerge/edit/content.h"
#include "automerge/edit/sequence_diff.h"

namespace automerge {

using Contents = std::span<const Content>;

// A pair for each item that is kept, changed or not. Both indexes ascend. Other items are deleted or
// inserted.
Vector<Pairing> pair_items(Contents before, Contents after);

}  // namespace automerge
