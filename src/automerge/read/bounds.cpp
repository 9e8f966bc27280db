#include "automerge/read/bounds.h"

#include "automerge/encoding/survey.h"
#include "automerge/read/walk.h"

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

uint64_t deepest_container(OpCursor ops) {
  struct Container {
    OpId object;
    uint64_t depth;
  };
  ObjectQueue<Container> waiting;
  Container parent{{}, 1};
  uint64_t deepest = parent.depth;
  for_each_container_run(ops, [&](RowRange rows) {
    for (Row row = rows.begin; row < rows.end; ++row) {
      poll_interrupts();
      const OpId object = ops.object_at(row);
      while (!waiting.empty() && waiting.top().object <= object) parent = waiting.take();
      if (parent.object != object) continue;  // inside a text, which reads as a leaf
      waiting.push({ops.id.at(row), parent.depth + 1});
      deepest = std::max(deepest, parent.depth + 1);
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
          .depth = containers <= depth_of_interest ? containers : deepest_container(ops)};
}

}  // namespace automerge
