#include "automerge/edit/editor.h"

#include "automerge/encoding/utf8.h"
#include "automerge/read/path.h"
#include "automerge/read/tree.h"

namespace automerge {

std::optional<VisibleOp> Editor::find(Path path) { return follow(skim_, path); }

Value Editor::read(const VisibleOp& op) { return read_tree(arena_, skim_, op); }

void Editor::for_each_slot(OpId map, std::span<const ByteView> keys,
                           const std::function<void(size_t, const Slot&)>& visit) {
  if (keys.empty()) return;
  skim_.for_each_key(skim_.rows_of(map), [&](ByteView stored, RowRange rows) {
    const ByteView shown = replace_nuls(arena_, stored);
    const auto key = std::ranges::lower_bound(keys, shown);
    if (key != keys.end() && *key == shown) {
      const std::span<const VisibleOp> ops = exact_.visible(rows);
      if (!ops.empty()) visit(static_cast<size_t>(key - keys.begin()), {map, stored, {}, arena_.copy(ops)});
    }
    // NUL sorts before its replacement, so no match comes after the key itself.
    return stored < keys.back();
  });
}

}  // namespace automerge
