#include "automerge/merge/check.h"

#include "automerge/merge/rules.h"

namespace automerge {

Workload measure_change(const IncomingChange& change) {
  const ParsedChange parsed = ParsedChange::parse_body(change.body());
  Workload workload = measure_ops(parsed.ops);
  // What a change's own cost covers, its chunk need not pay again.
  constexpr size_t kUsualOverhead = 96;
  const size_t covered = std::min(change.chunk.size(), kUsualOverhead + parsed.deps.size_bytes());
  return workload += {.bytes = change.chunk.size() - covered, .changes = 1, .deps = parsed.deps.size()};
}

void charge_batch(const Batch& batch, Budget budget) {
  if (budget.unlimited()) return;
  blame_input([&] {
    for (const IncomingChange* change : batch.changes) {
      poll_interrupts();
      budget.note(measure_change(*change));
    }
  });
  budget.charge({});
}

void check_batch(const Batch& batch, BatchBase& base, OpRuns& runs,
                 const std::function<void(const CheckedChange&)>& report) {
  ChangeEncoder encoder(base.actors);
  Vector<uint32_t> new_max_ops;
  std::span<const uint32_t> deps_left = batch.dep_rows;
  const auto check = [&](const IncomingChange& incoming) {
    const ParsedChange change = ParsedChange::parse_body(incoming.body());
    const auto first_run = static_cast<ptrdiff_t>(runs.size());
    const uint32_t max_op = decode_ops(change, base.actors, runs);
    const uint32_t actor = find_actor(base.actors, change.actor).value();

    if (!incoming.rebuilt) {
      const std::span<char> encoded =
          encoder.encode({change.deps, actor, change.meta, change.start_op, max_op},
                         [&](auto visit) { std::for_each(runs.begin() + first_run, runs.end(), visit); });
      expect(hashed_part({encoded.data(), encoded.size()}) == hashed_part(incoming.chunk),
             "change is not encoded as Automerge encodes it");
    }

    const std::span<const uint32_t> deps = deps_left.first(change.deps.size());
    deps_left = deps_left.subspan(deps.size());
    uint32_t deps_max_op = 0;
    for (const uint32_t row : deps) {
      deps_max_op = std::max(
          deps_max_op, row < base.change_count ? base.max_op_at(row) : new_max_ops[row - base.change_count]);
    }
    check_counters({change.start_op, max_op, deps_max_op, base.last_counters[actor]});
    check_author(change.actor, change.meta, base.was_stored);

    base.last_counters[actor] = max_op;
    new_max_ops.push_back(max_op);
    report({incoming, change, actor, max_op, deps});
  };
  blame_input([&] {
    for (const IncomingChange* incoming : batch.changes) {
      poll_interrupts();
      check(*incoming);
    }
  });
}

}  // namespace automerge
