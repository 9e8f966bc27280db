// Which items of a list go on from which of its earlier version.
#pragma once

#include <functional>

#include "automerge/edit/content.h"
#include "automerge/edit/sequence_diff.h"

namespace automerge {

// Of an item of the earlier version.
using IsCounter = std::function<bool(size_t index)>;

// A pair for each item that is kept, changed or not. Both indexes ascend. Other items are deleted or
// inserted.
Vector<Pairing> pair_items(Contents before, Contents after, const IsCounter& is_counter);

}  // namespace automerge
