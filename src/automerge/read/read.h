// Reading content. Results point into the stored value and the arena.
#pragma once

#include <optional>

#include "automerge/encoding/sha256.h"
#include "automerge/read/value.h"
#include "automerge/support/arena.h"

namespace automerge {

// A step uses its key in a map and its index in a list, and finds nothing if it lacks the one it needs.
// U+FFFD in a key also matches a stored NUL, and the last visible match wins. Negative indexes count from the
// end.
struct PathStep {
  std::optional<ByteView> key;
  std::optional<int64_t> index;
};

using Path = std::span<const PathStep>;

// The heads to read at, or the present. A hash that the document lacks is Fault::kInvalidArgument.
using Version = std::optional<Hashes>;

// The value at a path, decoding nothing else. The empty path gives the root.
std::optional<Value> read_value(Arena& arena, ByteView stored, Path path, Version version = std::nullopt);

struct Spans {
  Kind found;   // what the path leads to
  Value spans;  // if that is kText: a list of {type, value, marks}, shaped like JavaScript's spans()
};

std::optional<Spans> read_spans(Arena& arena, ByteView stored, Path path, Version version = std::nullopt);

}  // namespace automerge
