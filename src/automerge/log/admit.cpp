#include "automerge/log/admit.h"

#include "automerge/encoding/survey.h"
#include "automerge/log/log.h"
#include "automerge/merge/check.h"
#include "automerge/merge/input.h"
#include "automerge/merge/schedule.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// Numbers the changes that it finds as they are asked for, and takes a hash that it does not know for absent.
class SummarizedPast final : public Past {
 public:
  explicit SummarizedPast(Summary& summary) : summary_(summary) {}

  uint32_t size() override { return summary_.changes.change_count(); }
  uint32_t last_seq(ByteView actor) override {
    return summary_.ops.progress_of(short_name(arena_, actor)).seq;
  }

  ChangeRows rows_of(Hashes hashes) override {
    ChangeRows rows;
    for (const Hash& hash : hashes) rows.push_back(row_of(hash));
    return rows;
  }

  ChangeRows rows_of_repeats(std::span<const IncomingChange* const> changes) override {
    ChangeRows rows;
    for (const IncomingChange* change : changes) {
      rows.push_back(row_of(change->hash));
      if (rows.back() == kAbsent) throw UnknownRepeat();
    }
    return rows;
  }

  [[nodiscard]] uint32_t max_op_at(uint32_t row) const { return max_ops_[row]; }

  struct UnknownRepeat {};

 private:
  uint32_t row_of(const Hash& hash) {
    poll_interrupts();
    const auto [entry, is_new] = rows_.emplace(hash, kAbsent);
    if (const std::optional<uint32_t> max_op = is_new ? summary_.changes.max_op_of(hash) : std::nullopt) {
      entry->second = static_cast<uint32_t>(max_ops_.size());
      max_ops_.push_back(*max_op);
      expect(max_ops_.size() <= size(), "summary is damaged");
    }
    return entry->second;
  }

  Summary& summary_;
  Arena arena_;
  Map<Hash, uint32_t> rows_;
  Vector<uint32_t> max_ops_;
};

// Each change and each run may split a segment of every column of its table, and each link those of three.
constexpr uint64_t kGrowthByRun = 128;
constexpr uint64_t kGrowthByLink = 32;

// New changes on their way into a summary.
class Addition {
 public:
  Addition(Summary& summary, std::span<const IncomingChange* const> changes) : summary_(summary) {
    Vector<ByteView> named;
    for (const IncomingChange* change : changes) {
      poll_interrupts();
      const ParsedChange parsed = ParsedChange::parse_body(change->body());
      if (actors_.empty() || actors_.back() != parsed.actor) actors_.push_back(parsed.actor);
      for (Reader in(parsed.other_actors.entries); !in.done();) named.push_back(in.blob());
    }
    sort_distinct(named);
    for (const ByteView actor : named) {
      poll_interrupts();
      if (summary.ops.progress_of(short_name(gain_.arena, actor)).seq != 0) actors_.push_back(actor);
    }
    sort_distinct(actors_);
    for (const ByteView actor : actors_) short_actors_.push_back(short_name(gain_.arena, actor));
  }

  // The actors of the changes, and those that they name and the document has.
  [[nodiscard]] Actors actors() const { return actors_; }
  OpRuns& runs() { return runs_; }

  Clock last_counters() {
    Clock counters;
    for (const ByteView actor : short_actors_) counters.push_back(summary_.ops.progress_of(actor).counter);
    return counters;
  }

  // Takes each change, in order.
  void add(const IncomingChange& change, const ParsedChange& parsed, uint32_t max_op) {
    const ByteView actor = short_actors_[find_actor(actors_, parsed.actor).value()];
    summary_.ops.set_progress(actor, {static_cast<uint32_t>(parsed.meta.seq), max_op});
    summary_.changes.add({change.hash, max_op}, parsed.deps);
    gain_.is_awaited = gain_.is_awaited || summary_.is_awaited(change);

    Workload workload = measure_change(change);
    workload.bytes = change.chunk.size();
    workload.actors = parsed.meta.seq == 1 ? 1 : 0;
    summary_.load += workload;
    summary_.load.bytes += kGrowthByRun;
    summary_.backlog.log_work = capped_sum(summary_.backlog.log_work, log_work(workload));
  }

  // After the last add(). False if an operation lies in no object.
  bool enter_operations() {
    for (const OpRun& run : runs_)
      summary_.load.bytes += run.is_link() ? kGrowthByLink * run.count() : kGrowthByRun;
    return summary_.ops.add(runs_, short_actors_, summary_.content);
  }

  // After enter_operations().
  bool all_have_places() {
    return std::ranges::all_of(
        runs_, [&](const OpRun& run) { return summary_.ops.has_place_for(run, short_actors_); });
  }

  Gain finish() {
    Vector<ByteView>& keys = gain_.root_keys;
    for (const OpRun& run : runs_) {
      poll_interrupts();
      const ByteView key = summary_.ops.root_key_of(run, short_actors_);
      if (keys.empty() || keys.back() != key) keys.push_back(gain_.arena.copy(key));
    }
    sort_distinct(keys);
    summary_.extend_excerpts(runs_, actors_, short_actors_);
    return std::move(gain_);
  }

 private:
  Summary& summary_;
  Gain gain_;
  Vector<ByteView> actors_;
  Vector<ByteView> short_actors_;
  OpRuns runs_;
};

// Whether each pending change would wait even if the document had every hash that the summary does not know.
// `past` must have gained the batch.
bool surely_pending(const Schedule& plan, Past& past) {
  Vector<Hash> pending;
  for (const IncomingChange* change : plan.pending) pending.push_back(change->hash);
  sort(pending);
  return std::ranges::all_of(plan.pending, [&](const IncomingChange* change) {
    poll_interrupts();
    const ChangeHeader header = change->header();
    return header.seq - 1 > past.last_seq(header.actor) ||
           std::ranges::any_of(header.deps,
                               [&](const Hash& dep) { return std::ranges::binary_search(pending, dep); });
  });
}

}  // namespace

std::variant<Admission, Doubt> admit(Summary& summary, ByteView input, const WriteOptions& options) {
  if (starts_with_save(input)) return Doubt::kSave;
  Budget budget(options.memory_limit, Budget::For::kInput);
  Incoming incoming;
  const Deque<InputChunk> chunks = read_chunks(input, budget, incoming.arena);
  budget.note({.bytes = input.size()});
  for (const InputChunk& chunk : chunks) {
    poll_interrupts();
    if (chunk.type == ChunkType::kDocument) return Doubt::kSave;
    take_changes(chunk, budget, incoming);
  }

  const bool knows_all = summary.changes.knows_all();
  SummarizedPast past(summary);
  Schedule plan;
  try {
    plan = schedule(past, incoming);
  } catch (const SummarizedPast::UnknownRepeat&) {
    return Doubt::kOldHash;
  }
  const Batch& batch = plan.batch;
  if (!batch.changes.empty()) charge_batch(batch, Budget(options.memory_limit, Budget::For::kInput));

  Addition addition(summary, batch.changes);
  BatchBase base{past.size(), addition.actors(), addition.last_counters(),
                 [&](uint32_t row) { return past.max_op_at(row); }, options.was_stored};
  // A change that seems pending may bring the actor that another names, so faults are certain only without
  // one.
  const bool may_miss_changes = !knows_all && !plan.missing.empty();
  try {
    check_batch(batch, base, addition.runs(), [&](const CheckedChange& change) {
      addition.add(change.incoming, change.parsed, change.max_op);
    });
  } catch (const Error& error) {
    if (!may_miss_changes || error.fault != Fault::kInvalidInput) throw;
    return Doubt::kOldHash;
  }
  if (may_miss_changes && !surely_pending(plan, past)) return Doubt::kOldHash;
  if (!addition.enter_operations() || !addition.all_have_places()) return Doubt::kMisplaced;
  if (std::ranges::any_of(addition.runs(), [](const OpRun& run) { return run.action == Action::kMark; })) {
    return Doubt::kMarks;
  }

  Admission admission{.gain = addition.finish(), .missing = std::move(plan.missing)};
  for (const IncomingChange* change : batch.changes) admission.added.append(change->chunk);
  for (const IncomingChange* change : plan.pending) admission.pending.append(change->chunk);
  return admission;
}

Gain record(Summary& summary, ByteView added) {
  const Vector<IncomingChange> changes = split_changes(added);
  Vector<const IncomingChange*> pointers;
  Vector<Hash> hashes;
  Vector<Hash> deps;
  for (const IncomingChange& change : changes) {
    pointers.push_back(&change);
    hashes.push_back(change.hash);
    const Hashes own_deps = change.header().deps;
    deps.append_range(own_deps);
  }
  sort(hashes);
  // A reader would have to hash its way back to a dependency that is older than the summary knows.
  const bool reaches_far = std::ranges::any_of(deps, [&](const Hash& dep) {
    poll_interrupts();
    return !std::ranges::binary_search(hashes, dep) && !summary.changes.max_op_of(dep);
  });
  if (reaches_far) summary.backlog.log_work = UINT64_MAX;

  Addition addition(summary, pointers);
  for (const IncomingChange& change : changes) {
    poll_interrupts();
    const ParsedChange parsed = ParsedChange::parse_body(change.body());
    addition.add(change, parsed, decode_ops(parsed, addition.actors(), addition.runs()));
  }
  expect(addition.enter_operations(), "summary is damaged");
  return addition.finish();
}

}  // namespace automerge
