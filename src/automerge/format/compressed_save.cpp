#include "automerge/format/compressed_save.h"

#include "automerge/encoding/deflate.h"
#include "automerge/format/document.h"

namespace automerge {
namespace {

TableBuffer compress_table(Columns columns, const Layout& layout) {
  constexpr size_t kSmallestDeflated = 256;
  Arena arena;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].size() < kSmallestDeflated) continue;
    Bytes deflated = deflate(columns[i]);
    if (deflated.size() >= columns[i].size()) continue;
    columns[i] = arena.adopt(std::move(deflated));
    columns.deflated |= 1U << i;
  }
  TableBuffer table;
  table.add_all(columns, layout);
  return table;
}

}  // namespace

Bytes compressed_save(ByteView stored) {
  const Document document = Document::parse_stored(stored);
  Vector<Head> heads;
  Reader head_rows(document.head_rows);
  for (const Hash& hash : document.heads)
    heads.push_back({hash, static_cast<uint32_t>(head_rows.exact_unsigned())});
  Bytes save =
      write_document(document.actors.decode(), heads, compress_table(document.changes, kDocumentChanges),
                     compress_table(document.ops, kDocumentOps), {});
  seal_chunk({save.data(), save.size()});
  return save;
}

}  // namespace automerge
