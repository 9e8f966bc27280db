// Text between the server's encoding and a document's UTF-8. For use under a guard.
#pragma once

#include "postgres/server.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/array.h"
}

namespace pg_automerge {

// NUL becomes U+FFFD. The result is `utf8` itself if that needs no change, or else lies in the arena.
ByteView to_server_text(Arena& arena, ByteView utf8);

// The other way, likewise.
ByteView to_utf8(Arena& arena, ByteView server_text);

// At most `characters` of a text, with "..." if there were more.
std::string abbreviate(ByteView server_text, int characters = 80);

// These two can raise, so they belong under call_server(). A bytea is laid out as text is.
Datum text_datum(ByteView server_text);

template <class Items, class ToText>
Datum text_array(const Items& items, ToText to_text) {
  Datum* elements = palloc_array(Datum, items.size());
  std::ranges::transform(items, elements, to_text);
  return PointerGetDatum(
      construct_array(elements, static_cast<int>(items.size()), TEXTOID, -1, false, TYPALIGN_INT));
}

// The elements of a text[], whatever its dimensions. They lie in the current memory context or in the datum.
Vector<std::optional<ByteView>> text_elements(Datum array);

}  // namespace pg_automerge
