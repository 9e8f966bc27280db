// Measuring and cutting valid UTF-8.
#pragma once

#include "automerge/encoding/utf8.h"

namespace automerge {

inline size_t count_characters(ByteView text) {
  size_t count = 0;
  for (const char byte : text) count += size_t{!is_continuation_byte(byte)};
  return count;
}

// A character of four bytes is a surrogate pair.
inline size_t count_utf16_units(ByteView text) {
  size_t count = 0;
  for (const char byte : text)
    count += size_t{!is_continuation_byte(byte)} + size_t{static_cast<uint8_t>(byte) >= 0xF0};
  return count;
}

// Removes the first `count` characters of a text, or all if there are fewer, and gives them.
inline ByteView take_characters(ByteView& text, size_t count) {
  size_t size = 0;
  for (; count != 0 && size < text.size(); --count) {
    for (++size; size < text.size() && is_continuation_byte(text[size]);) ++size;
  }
  const ByteView taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

}  // namespace automerge
