#include "automerge/encoding/utf8.h"

#include <simdjson.h>

namespace automerge {

bool is_utf8(ByteView bytes) {
  return is_ascii(bytes) || simdjson::validate_utf8(bytes.data(), bytes.size());
}

ByteView copy_replacing_nuls(Arena& arena, ByteView utf8) {
  Bytes replaced;
  for (size_t nul = utf8.find('\0'); nul != ByteView::npos; nul = utf8.find('\0')) {
    poll_interrupts();
    replaced.append(utf8.substr(0, nul));
    replaced.append(kNulReplacement);
    utf8.remove_prefix(nul + 1);
  }
  replaced.append(utf8);
  return arena.adopt(std::move(replaced));
}

}  // namespace automerge
