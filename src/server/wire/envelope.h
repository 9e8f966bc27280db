// What automerge-repo sends: a CBOR map in each WebSocket message.
#pragma once

#include <stdexcept>

#include "server/support/base.h"

namespace pg_automerge::server {

struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

// Views into a message. An absent member is empty. Text is UTF-8 without NUL, of at most 256 bytes.
struct Envelope {
  ByteView type;
  ByteView sender_id;
  ByteView document_id;
  ByteView session_id;
  ByteView data;
  std::optional<uint64_t> count;
  bool speaks_version_1 = true;

  // Throws Malformed. It allocates nothing, and skips the members that it does not know.
  static Envelope parse(ByteView message);
};

// The UUID that one of automerge-repo's document ids encodes, if it does.
std::optional<std::string> uuid_of(ByteView document_id);

}  // namespace pg_automerge::server
