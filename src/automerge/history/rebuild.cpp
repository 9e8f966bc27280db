#include "automerge/history/rebuild.h"

#include "automerge/format/change.h"
#include "automerge/format/op_index.h"
#include "automerge/history/gather.h"
#include "automerge/history/graph.h"

namespace automerge {

Rebuild::Rebuild(const Timeline& timeline, const KnownHashes& known, std::span<const uint32_t> wanted)
    : timeline_(timeline), known_(known), wanted_(wanted) {
  if (!wanted.empty()) plan();
  if (tasks_.size() == timeline.size() && !tasks_.empty()) load_.emplace();
  gather();
}

void Rebuild::plan() {
  const uint32_t end = wanted_.back() + 1;
  expect(end <= timeline_.size(), "change is not in the document");
  Vector<uint8_t> needed(end);
  for (const uint32_t row : wanted_) needed[row] = 1;
  first_row_ = wanted_.front();
  size_t count = wanted_.size();

  if (count < end) {
    DependencyGraph graph(timeline_, end);
    for (uint32_t row = end; row-- > first_row_;) {
      poll_interrupts();
      if (needed[row] == 0) continue;
      for (const uint32_t dep : graph.deps(row)) {
        if (needed[dep] != 0 || known_.find(dep) != nullptr) continue;
        needed[dep] = 1;
        first_row_ = std::min(first_row_, dep);
        ++count;
      }
    }
  }

  rebuilt_.assign(needed.begin() + first_row_, needed.end());
  hashes_.resize(end - first_row_);
  tasks_.reserve(count);
  for (uint32_t row = first_row_; row < end; ++row) {
    if (needed[row] != 0) tasks_.push_back({row, 0});
  }
}

void Rebuild::gather() {
  const Document& document = timeline_.document();
  ChangeCursor changes(document.changes, document.actors.count);
  Clock floors(document.actors.count);
  Vector<CounterRange> filter(document.actors.count);
  auto task = tasks_.begin();
  for (auto stint = timeline_.stints().begin(); task != tasks_.end(); ++stint) {
    const uint32_t end = stint->first_row + stint->count;
    for (; task != tasks_.end() && task->row < end; ++task) {
      poll_interrupts();
      task->floor = task->row == stint->first_row ? floors[stint->actor] : changes.max_op_at(task->row - 1);
      const uint32_t max_op = changes.max_op_at(task->row);
      expect(max_op >= task->floor, "operation counters of an actor go backwards");
      if (max_op > task->floor) filter[stint->actor].include(task->floor + 1, max_op);
    }
    floors[stint->actor] = changes.max_op_at(end - 1);
  }

  if (tasks_.size() == timeline_.size()) {
    runs_ = gather_ops(document, std::nullopt);
  } else if (!tasks_.empty()) {
    runs_ = gather_ops(document, filter);
  }
}

const Hash& Rebuild::hash_of_dep(uint32_t row) const {
  if (row >= first_row_ && rebuilt_[row - first_row_] != 0) return hash_at(row);
  const Hash* hash = known_.find(row);
  expect(hash != nullptr, "change depends on one that does not precede it");
  return *hash;
}

void Rebuild::run(const std::function<void(const RebuiltChange&)>& report) {
  const Document& document = timeline_.document();
  OpIndex index(runs_, document.actors.count);
  ChangeCursor changes(document.changes, document.actors.count);
  ChangeEncoder encoder(timeline_.actors());
  ChangeRows dep_rows;
  Vector<Hash> deps;
  auto wanted = wanted_.begin();
  auto known = known_.all().begin();

  for (const auto [row, floor] : tasks_) {
    poll_interrupts();
    dep_rows.clear();
    changes.append_dep_rows(row, dep_rows);
    deps.clear();
    for (const uint32_t dep : dep_rows) deps.push_back(hash_of_dep(dep));

    const uint32_t actor = changes.actor_at(row);
    const uint32_t max_op = changes.max_op_at(row);
    ChangeMeta meta = changes.meta_at(row);
    meta.extra = changes.extra.bytes(row);
    const OpIndex::Slice ops = index.take(actor, floor, max_op);
    const std::span<char> chunk = encoder.encode({deps, actor, meta, ops.start_op(), max_op}, ops);
    const Hash& hash = hashes_[row - first_row_] = seal_chunk(chunk);

    while (known != known_.all().end() && known->row < row) ++known;
    expect(known == known_.all().end() || known->row != row || known->hash == hash,
           "change does not rebuild to its hash");
    if (row != *wanted) continue;
    ++wanted;
    report({{hash, timeline_.actors()[actor], meta.seq, ops.start_op(), max_op + 1 - ops.start_op(),
             meta.time, meta.message, deps, meta.extra, ByteView(chunk.data(), chunk.size())},
            row,
            actor,
            dep_rows});
  }
  expect(tasks_.size() < timeline_.size() || index.all_taken(),
         "operation or successor belongs to no change");
}

}  // namespace automerge
