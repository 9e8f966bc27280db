#include "automerge/support/bytes.h"

namespace automerge {

void Bytes::reserve(size_t total) {
  if (total <= capacity()) return;
  Bytes larger;
  larger.begin_ = static_cast<char*>(host.memory->allocate(total, 1));
  larger.limit_ = larger.begin_ + total;
  larger.end_ = std::copy(begin_, end_, larger.begin_);
  swap(larger);
}

std::string to_hex(ByteView bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) {
    hex += kDigits[static_cast<uint8_t>(byte) >> 4];
    hex += kDigits[static_cast<uint8_t>(byte) & 15];
  }
  return hex;
}

}  // namespace automerge
