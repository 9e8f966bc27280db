#include "automerge/merge/fork.h"

#include "automerge/merge/apply.h"
#include "automerge/merge/difference.h"
#include "automerge/merge/schedule.h"

namespace automerge {
namespace {

ChangeRows rows_through(const Timeline& timeline, const Clock& seqs) {
  ChangeRows rows;
  for (const Timeline::Stint& stint : timeline.stints()) {
    for (uint32_t i = 0; i < stint.count && stint.first_seq + i <= seqs[stint.actor]; ++i) {
      poll_interrupts();
      rows.push_back(stint.first_row + i);
    }
  }
  return rows;
}

}  // namespace

Bytes fork_at(ByteView stored, Hashes heads) {
  if (heads.empty()) return Bytes(kEmptyDocument);
  History history(Document::parse_stored(stored));
  const ChangeRows rows = rows_through(history.timeline(), history.seqs_at(heads));
  if (rows.size() == history.timeline().size()) return Bytes(stored);

  Incoming incoming;
  take_rows(history, rows, incoming);
  History empty(Document::parse_stored(kEmptyDocument));
  const Schedule plan = schedule(empty, incoming);
  // A change made at older heads can name operations, or follow a change of its own, outside its ancestry.
  try {
    if (!plan.pending.empty()) throw_invalid("a change lacks an earlier one by its actor");
    // The result is a part of what is stored, so no limit applies and nothing needs checking again.
    return apply(empty, plan.batch,
                 {{.verify = false, .was_stored = true}, Budget::For::kApplying, Budget::For::kResult});
  } catch (const Error& error) {
    if (error.fault != Fault::kInvalidInput) throw;
    throw Error(Fault::kInvalidArgument,
                "automerge document cannot be forked at these heads: " + error.message,
                "A change among them relies on one that is not its ancestor.");
  }
}

}  // namespace automerge
