// Upper bounds on a document's content, far cheaper than reading it. They count deleted content too.
#pragma once

#include "automerge/support/bytes.h"

namespace automerge {

struct ContentBounds {
  uint64_t values;  // each character of a text is one
  uint64_t bytes;   // of keys and values, without any framing
  uint64_t depth;   // of maps and lists, the root being 1
};

// The bound on depth takes more work, and is tighter, only where a rough one would pass `depth_of_interest`.
ContentBounds bound_content(ByteView stored, uint64_t depth_of_interest);

}  // namespace automerge
