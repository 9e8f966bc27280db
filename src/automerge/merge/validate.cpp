#include "automerge/merge/validate.h"

#include "automerge/history/rebuild.h"
#include "automerge/merge/apply.h"
#include "automerge/merge/rules.h"
#include "automerge/merge/shape.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// What checking a history learns of it.
struct Findings {
  bool canonical = false;
  Vector<Head> heads;
  Bytes known_hashes;
  Incoming changes;  // these two only if it is not canonical
  ChangeRows dep_rows;
};

Findings check_history(const Save& save, bool was_stored) {
  const Document& document = save.document;
  Findings found;
  found.canonical = has_canonical_columns(document);
  const Timeline timeline(document, save.actors);
  const KnownHashes none;
  const ChangeRows rows = row_range(0, timeline.size());
  Rebuild rebuild(timeline, none, rows);
  found.canonical = found.canonical && is_in_order(rebuild.runs()) &&
                    std::find(timeline.seqs().begin(), timeline.seqs().end(), 0) == timeline.seqs().end();

  struct Facts {
    uint32_t max_op = 0;
    uint32_t last_dependent = 0;
    bool is_head = true;
  };
  Vector<Facts> facts(rows.size());
  Clock seqs(save.actors.size());
  Clock counters(save.actors.size());
  uint32_t greatest_counter = 0;
  rebuild.run([&](const RebuiltChange& change) {
    expect(change.seq == ++seqs[change.actor_index], "changes of an actor are not numbered 1, 2, 3");
    uint32_t deps_max_op = 0;
    for (const uint32_t dep : change.dep_rows) {
      deps_max_op = std::max(deps_max_op, facts[dep].max_op);
      facts[dep] = {facts[dep].max_op, std::max(facts[dep].last_dependent, change.row), false};
    }
    const auto max_op = static_cast<uint32_t>(change.start_op + change.op_count - 1);
    check_counters({static_cast<uint32_t>(change.start_op), max_op, deps_max_op,
                    std::exchange(counters[change.actor_index], max_op)});
    check_author(change.actor, {change.seq, change.time, change.message, change.extra}, was_stored);
    facts[change.row] = {max_op, initial_last_dependent(change.op_count), true};
    greatest_counter = std::max(greatest_counter, max_op);
    if (!found.canonical) {
      found.changes.add_rebuilt(change.chunk, change.hash, change.message);
      found.dep_rows.append_range(change.dep_rows);
    }
  });

  KnownHashWriter list(timeline.size(), greatest_counter,
                       document.changes.byte_size() + document.ops.byte_size());
  for (const uint32_t row : rows) {
    poll_interrupts();
    if (facts[row].is_head) found.heads.push_back({rebuild.hash_at(row), row});
    list.offer({row, facts[row].last_dependent, rebuild.hash_at(row)}, facts[row].is_head);
  }
  found.known_hashes = list.finish();
  sort(found.heads, [](const Head& left, const Head& right) { return left.hash < right.hash; });
  expect(std::equal(found.heads.begin(), found.heads.end(), document.heads.begin(), document.heads.end(),
                    [](const Head& head, const Hash& listed) { return head.hash == listed; }),
         "listed heads are not the ones that its changes produce");
  return found;
}

}  // namespace

Bytes validate(const Save& save, const WriteOptions& options) {
  Findings found = blame_input([&] { return check_history(save, options.was_stored); });
  if (found.canonical) {
    return write_document(save.actors, found.heads, save.document.changes, save.document.ops,
                          found.known_hashes.view());
  }
  if (found.changes.changes.empty()) return Bytes(kEmptyDocument);

  Batch batch{{}, std::move(found.dep_rows)};
  for (const IncomingChange& change : found.changes.changes) batch.changes.push_back(&change);
  return apply(History(Document::parse_stored(kEmptyDocument)), batch,
               {options, Budget::For::kInput, Budget::For::kNormalizedInput});
}

}  // namespace automerge
