#pragma once

#include "automerge/support/arena.h"

namespace automerge {

// U+FFFC, which stands in a text for each element that is not a string.
inline constexpr ByteView kObjectReplacement = "\xEF\xBF\xBC";

// U+FFFD, which callers that cannot hold NUL show in its place.
inline constexpr ByteView kNulReplacement = "\xEF\xBF\xBD";

inline bool is_ascii(ByteView bytes) {
  uint8_t bits = 0;
  for (const char byte : bytes) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80;
}

bool is_utf8(ByteView bytes);

ByteView copy_replacing_nuls(Arena& arena, ByteView utf8);

// The result is `utf8` itself if it has no NUL, or else lies in the arena.
inline ByteView replace_nuls(Arena& arena, ByteView utf8) {
  uint8_t least = UINT8_MAX;
  for (const char byte : utf8) least = std::min(least, static_cast<uint8_t>(byte));
  return least != 0 ? utf8 : copy_replacing_nuls(arena, utf8);
}

inline bool is_continuation_byte(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

}  // namespace automerge
