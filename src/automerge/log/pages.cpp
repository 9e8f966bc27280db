#include "automerge/log/pages.h"

#include "automerge/encoding/sha256.h"
#include "automerge/encoding/utf8.h"

namespace automerge {

ByteView short_name(Arena& arena, ByteView name) {
  constexpr size_t kLongestKept = 64;
  if (name.size() <= kLongestKept) return name;
  std::array<char, kLongestKept + 1> padded{};
  std::ranges::copy(sha256(name).bytes, padded.begin());
  return arena.copy(ByteView(padded.data(), padded.size()));
}

ByteView short_root_key(Arena& arena, ByteView key) { return short_name(arena, replace_nuls(arena, key)); }

}  // namespace automerge
