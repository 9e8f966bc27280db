#include "automerge/history/changes.h"

#include "automerge/history/history.h"
#include "automerge/history/rebuild.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

void report_rows(const History& history, const ChangeRows& rows, const ChangeCallback& report) {
  Rebuild(history.timeline(), history.known(), rows).run([&](Change change) {
    if (change.message == ByteView()) change.message.reset();
    report(change);
  });
}

}  // namespace

void for_each_change_since(StoredValue& value, Hashes since, const ChangeCallback& report) {
  Vector<Hash> sorted(since.begin(), since.end());
  sort(sorted);
  if (!since.empty() && all_among(value.heads(), sorted)) return;
  History history(Document::parse_stored(value.all()));
  report_rows(history, history.timeline().rows_after(history.seqs_since(since)), report);
}

void find_change(StoredValue& value, const Hash& hash, const ChangeCallback& report) {
  History history(Document::parse_stored(value.all()));
  const ChangeRows rows = history.rows_of({&hash, 1});
  if (rows.front() != History::kAbsent) report_rows(history, rows, report);
}

}  // namespace automerge
