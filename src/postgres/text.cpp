#include "postgres/text.h"

#include "automerge/encoding/utf8.h"
#include "postgres/guard.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pg_automerge {
namespace {

ByteView convert(Arena& arena, ByteView text, char* (*conversion)(const char*, int, int)) {
  if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII || text.empty()) return text;
  char* converted =
      call_server([&] { return conversion(text.data(), static_cast<int>(text.size()), PG_UTF8); });
  if (converted == text.data()) return text;
  const ByteView copy = arena.copy(converted);
  pfree(converted);
  return copy;
}

}  // namespace

ByteView to_server_text(Arena& arena, ByteView utf8) {
  return convert(arena, automerge::replace_nuls(arena, utf8), pg_any_to_server);
}

ByteView to_utf8(Arena& arena, ByteView server_text) { return convert(arena, server_text, pg_server_to_any); }

std::string abbreviate(ByteView server_text, int characters) {
  const size_t kept = call_server(
      [&] { return pg_mbcharcliplen(server_text.data(), static_cast<int>(server_text.size()), characters); });
  return std::string(server_text.substr(0, kept)) + (kept < server_text.size() ? "..." : "");
}

Datum text_datum(ByteView server_text) {
  return PointerGetDatum(cstring_to_text_with_len(server_text.data(), static_cast<int>(server_text.size())));
}

Vector<std::optional<ByteView>> text_elements(Datum array) {
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  call_server([&] {
    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
  });
  Vector<std::optional<ByteView>> elements(count);
  for (int i = 0; i < count; ++i) {
    if (!nulls[i]) elements[i] = content_of(as_varlena(values[i]));
  }
  return elements;
}

}  // namespace pg_automerge
