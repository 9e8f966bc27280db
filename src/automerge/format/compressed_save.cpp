#include "automerge/format/compressed_save.h"

#include "automerge/encoding/deflate.h"
#include "automerge/format/document.h"

namespace automerge {
namespace {

Columns compress_table(Columns columns, Arena& arena) {
  constexpr size_t kSmallestDeflated = 256;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].size() < kSmallestDeflated) continue;
    Bytes deflated = deflate(columns[i]);
    if (deflated.size() >= columns[i].size()) continue;
    columns[i] = arena.adopt(std::move(deflated));
    columns.deflated |= 1U << i;
  }
  return columns;
}

}  // namespace

Bytes compressed_save(ByteView stored) {
  const Document document = Document::parse_stored(stored);
  Vector<Head> heads;
  Reader head_rows(document.head_rows);
  for (const Hash& hash : document.heads)
    heads.push_back({hash, static_cast<uint32_t>(head_rows.exact_unsigned())});
  Arena arena;
  Bytes save = write_document(document.actors.decode(), heads, compress_table(document.changes, arena),
                              compress_table(document.ops, arena), {});
  seal_chunk({save.data(), save.size()});
  return save;
}

}  // namespace automerge
