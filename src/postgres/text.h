// Text between the server's encoding and a document's UTF-8. For use under a guard.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

// NUL becomes U+FFFD. The result is `utf8` itself if that needs no change, or else lies in the arena.
ByteView to_server_text(Arena& arena, ByteView utf8);

// The other way, likewise.
ByteView to_utf8(Arena& arena, ByteView server_text);

// At most `characters` of a text, with "..." if there were more.
std::string abbreviate(ByteView server_text, int characters = 80);

// The elements of a text[], whatever its dimensions. They lie in the current memory context or in the datum.
Vector<std::optional<ByteView>> text_elements(Datum array);

}  // namespace pg_automerge
