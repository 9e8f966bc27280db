#include "automerge/log/excerpt.h"

#include "automerge/history/gather.h"
#include "automerge/log/pages.h"
#include "automerge/merge/place.h"
#include "automerge/read/state.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

template <class Visit>
void for_each_id(OpRuns& runs, Visit visit) {
  for (OpRun& run : runs) {
    poll_interrupts();
    visit(run.id);
    if (!run.object.none()) visit(run.object);
    if (!run.key.none()) visit(run.key);
    if (run.is_link()) visit(run.pred);
  }
}

}  // namespace

Bytes make_excerpt(const Document& document, ByteView root_key) {
  Arena arena;
  Map<OpId, bool> objects;
  OpRuns runs;
  // A child's rows come after its parent's, and the links after all rows.
  for (const OpRun& run : gather_ops(document, std::nullopt)) {
    poll_interrupts();
    if (run.object.none() ? short_root_key(arena, run.name()) != root_key : !objects.contains(run.object))
      continue;
    if (makes_object(run.action)) objects.emplace(run.id, true);
    runs.push_back(run);
  }
  return extend_excerpt(kEmptyDocument, std::move(runs), document.actors.decode());
}

Bytes extend_excerpt(ByteView excerpt, OpRuns runs, Actors actors) {
  Document old = Document::parse_stored(excerpt);
  const Vector<ByteView> old_actors = old.actors.decode();
  Vector<uint8_t> is_used(actors.size());
  for_each_id(runs, [&](OpId id) { is_used[id.actor] = 1; });
  Vector<ByteView> all = old_actors;
  for (size_t i = 0; i < actors.size(); ++i) {
    if (is_used[i] != 0) all.push_back(actors[i]);
  }
  sort_distinct(all);

  Vector<uint32_t> new_index;
  for (const ByteView actor : actors) new_index.push_back(find_actor(all, actor).value_or(0));
  for_each_id(runs, [&](OpId& id) { id.actor = new_index[id.actor]; });
  Arena arena;
  renumber_actors(old.changes, old.ops, old_actors, all, arena);
  OpWriter writer;
  return write_document(all, {}, {}, place_ops(old.ops, static_cast<uint32_t>(all.size()), runs, writer), {});
}

Vector<ByteView> root_keys_of(Arena& arena, const Document& document) {
  Vector<ByteView> keys;
  StateReader state(document, nullptr);
  state.for_each_key(state.rows_of({}), [&](ByteView key, RowRange /*rows*/) {
    keys.push_back(arena.copy(short_root_key(arena, key)));
    return true;
  });
  sort_distinct(keys);
  return keys;
}

}  // namespace automerge
