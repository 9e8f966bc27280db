#include "automerge/read/bounds.h"

#include "automerge/encoding/survey.h"
#include "automerge/format/document.h"
#include "automerge/format/op_cursor.h"

namespace automerge {
namespace {

// Visits the rows that make maps and lists, in stretches.
template <class Visit>
void for_each_container_run(OpCursor& ops, Visit visit) {
  for (Row row = 0; row < ops.row_count; row = ops.action.stop()) {
    poll_interrupts();
    const Action action = ops.action_at(row);
    if (makes_object(action) && action != Action::kMakeText) visit(RowRange{row, ops.action.stop()});
  }
}

// Rows are sorted by object and a parent is older than its children, so its depth is known before theirs.
// Objects that share an entry of the table all count as the deepest of them.
uint64_t bound_depth(OpCursor ops, uint64_t containers) {
  constexpr uint64_t kEntriesEach = 4;
  constexpr uint64_t kMostEntries = 1 << 22;
  Vector<uint32_t> depths(std::bit_ceil(std::min(kEntriesEach * containers, kMostEntries)), 1);
  const auto depth_of = [&](uint64_t counter) -> uint32_t& { return depths[counter & (depths.size() - 1)]; };
  uint32_t deepest = 1;
  for_each_container_run(ops, [&](RowRange rows) {
    for (Row row = rows.begin; row < rows.end; ++row) {
      poll_interrupts();
      const uint32_t depth = depth_of(ops.object_counter.seek(row).item()) + 1;
      uint32_t& entry = depth_of(ops.id.counter.at(row));
      entry = std::max(entry, depth);
      deepest = std::max(deepest, depth);
    }
  });
  return deepest;
}

}  // namespace

ContentBounds bound_content(ByteView stored, uint64_t depth_of_interest) {
  const Document document = Document::parse_stored(stored);
  const OpCursor ops(document.ops, document.actors.count);
  uint64_t containers = 1;
  OpCursor counting = ops;
  for_each_container_run(counting, [&](RowRange rows) { containers += rows.end - rows.begin; });
  return {.values = ops.row_count,
          .bytes = capped_sum(document.ops[kValueData].size(),
                              survey<StringCodec>(document.ops[kKeyString]).weight),
          .depth = containers <= depth_of_interest ? containers : bound_depth(ops, containers)};
}

}  // namespace automerge
