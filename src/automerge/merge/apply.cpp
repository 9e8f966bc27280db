#include "automerge/merge/apply.h"

#include "automerge/history/rebuild.h"
#include "automerge/merge/check.h"
#include "automerge/merge/place.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

void charge_result(ByteView stored, Budget budget) {
  if (budget.unlimited()) return;
  const Document document = Document::parse_stored(stored);
  budget.note({.bytes = stored.size() - document.known_hashes.size()});
  budget.charge(measure_tables(document.actors, document.changes, document.ops));
}

Vector<ByteView> actors_after(const Timeline& base, const Batch& batch) {
  Vector<ByteView> added;
  for (const IncomingChange* change : batch.changes) {
    poll_interrupts();
    if (const ChangeHeader header = change->header(); header.seq == 1) added.push_back(header.actor);
  }
  sort(added);
  Vector<ByteView> actors(base.actors().size() + added.size());
  std::merge(base.actors().begin(), base.actors().end(), added.begin(), added.end(), actors.begin());
  return actors;
}

class Applier {
 public:
  Applier(const History& base, const Batch& batch, bool was_stored)
      : base_(base),
        batch_(batch),
        was_stored_(was_stored),
        old_count_(base.timeline().size()),
        actors_(actors_after(base.timeline(), batch)),
        document_(base.document()) {
    renumber_actors(document_.changes, document_.ops, base.timeline().actors(), actors_, arena_);
  }

  Bytes apply() {
    read_old_counters();
    ChangeAppender appender(document_.changes, old_count_);
    OpWriter writer;
    Columns ops;
    {
      OpRuns runs;
      decode(runs, appender);
      ops = place_ops(document_.ops, static_cast<uint32_t>(actors_.size()), runs, writer);
    }
    const Columns changes = appender.finish();
    arena_ = Arena();
    track_dependents();

    Vector<Head> heads;
    KnownHashWriter list(old_count_ + static_cast<uint32_t>(batch_.changes.size()),
                         *std::max_element(last_counters_.begin(), last_counters_.end()),
                         changes.byte_size() + ops.byte_size());
    for (const KnownHash& entry : known_.all()) {
      poll_interrupts();
      if (is_head(entry.row)) heads.push_back({entry.hash, entry.row});
      list.offer(entry, is_head(entry.row));
    }
    sort(heads, [](const Head& left, const Head& right) { return left.hash < right.hash; });
    return write_document(actors_, heads, changes, ops, list.finish().view());
  }

  // Rebuilding compares each change with its known hash.
  void verify(ByteView stored) const {
    const Timeline timeline(Document::parse_stored(stored), actors_);
    const ChangeRows added = row_range(old_count_, timeline.size());
    blame_input([&] { Rebuild(timeline, known_, added).run([](const RebuiltChange& /*change*/) {}); });
  }

 private:
  void read_old_counters() {
    const Timeline& timeline = base_.timeline();
    const Clock counters = timeline.counters_at(timeline.seqs());
    last_counters_.resize(actors_.size());
    for (size_t old = 0, index = 0; old < counters.size(); ++index) {
      if (actors_[index] == timeline.actors()[old]) last_counters_[index] = counters[old++];
    }

    used_rows_ = batch_.dep_rows;
    sort_distinct(used_rows_);
    ChangeCursor changes(document_.changes, document_.actors.count);
    for (size_t i = 0; i < used_rows_.size() && used_rows_[i] < old_count_; ++i) {
      old_max_ops_.push_back(changes.max_op_at(used_rows_[i]));
    }
  }

  [[nodiscard]] uint32_t old_max_op_at(uint32_t row) const {
    return old_max_ops_[static_cast<size_t>(std::lower_bound(used_rows_.begin(), used_rows_.end(), row) -
                                            used_rows_.begin())];
  }

  // Checks each change, and adds its operations to `runs` and its row to `appender`.
  void decode(OpRuns& runs, ChangeAppender& appender) {
    BatchBase base{old_count_, actors_, std::move(last_counters_),
                   [this](uint32_t row) { return old_max_op_at(row); }, was_stored_};
    new_hashes_.reserve(batch_.changes.size());
    check_batch(batch_, base, runs, [&](const CheckedChange& change) {
      ChangeMeta meta = change.parsed.meta;
      if (change.incoming.empty_message) meta.message = ByteView();
      appender.add(change.actor, meta, change.max_op, change.dep_rows);
      new_hashes_.push_back({old_count_ + static_cast<uint32_t>(new_hashes_.size()),
                             initial_last_dependent(change.max_op + 1 - change.parsed.start_op),
                             change.incoming.hash});
    });
    last_counters_ = std::move(base.last_counters);
  }

  // Gathers all known hashes, each with its last dependent.
  void track_dependents() {
    Vector<KnownHash> old(base_.known().all().begin(), base_.known().all().end());
    auto dep = batch_.dep_rows.begin();
    for (size_t i = 0; i < batch_.changes.size(); ++i) {
      poll_interrupts();
      for (size_t left = batch_.changes[i]->header().deps.size(); left != 0; --left, ++dep) {
        KnownHash& entry = *dep >= old_count_
                               ? new_hashes_[*dep - old_count_]
                               : *std::partition_point(old.begin(), old.end(), [&](const KnownHash& other) {
                                   return other.row < *dep;
                                 });
        entry.last_dependent = std::max(entry.last_dependent, new_hashes_[i].row);
      }
    }
    known_.add(old);
    known_.add(std::exchange(new_hashes_, {}));
    old_heads_ = base_.head_rows();
    sort(old_heads_);
  }

  [[nodiscard]] bool is_head(uint32_t row) const {
    return (row >= old_count_ || std::binary_search(old_heads_.begin(), old_heads_.end(), row)) &&
           !std::binary_search(used_rows_.begin(), used_rows_.end(), row);
  }

  const History& base_;
  const Batch& batch_;
  bool was_stored_;
  uint32_t old_count_;
  Vector<ByteView> actors_;
  Document document_;  // renumbered to actors_
  Arena arena_;
  Clock last_counters_;
  ChangeRows used_rows_;  // that the batch depends on, ascending
  ChangeRows old_heads_;
  Vector<uint32_t> old_max_ops_;  // of used_rows_
  Vector<KnownHash> new_hashes_;
  KnownHashes known_;
};

}  // namespace

Bytes apply(const History& base, const Batch& batch, const ApplyOptions& options) {
  charge_batch(batch, Budget(options.write.memory_limit, options.batch));
  Applier applier(base, batch, options.write.was_stored);
  Bytes stored = applier.apply();
  charge_result(stored.view(), Budget(options.write.memory_limit, options.result));
  if (options.write.verify) applier.verify(stored.view());
  return stored;
}

}  // namespace automerge
