#include "automerge/history/changes.h"

#include "automerge/history/history.h"
#include "automerge/history/rebuild.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

Forecast forecast(const Timeline& timeline, const ChangeRows& rows) {
  Forecast total{rows.size()};
  ChangeCursor changes(timeline.document().changes, timeline.document().actors.count);
  for (const uint32_t row : rows) {
    poll_interrupts();
    const uint64_t hashes = 1 + changes.dep_count.seek(row).item();
    total.id_bytes += timeline.actors()[changes.actor_at(row)].size() + hashes * sizeof(Hash);
    total.text_bytes += changes.message.seek(row).item().size();
  }
  return total;
}

void report_rows(const History& history, const ChangeRows& rows, const ChangeCallback& report) {
  Rebuild(history.timeline(), history.known(), rows).run([&](Change change) {
    if (change.message == ByteView()) change.message.reset();
    report(change);
  });
}

}  // namespace

void for_each_change_since(StoredValue& value, Hashes since, const ChangeCallback& report,
                           const ForecastCallback& approve) {
  Vector<Hash> sorted(since.begin(), since.end());
  sort(sorted);
  if (!since.empty() && all_among(value.heads(), sorted)) return;
  History history(Document::parse_stored(value.all()));
  const ChangeRows rows = history.timeline().rows_after(history.seqs_since(since));
  if (approve) approve(forecast(history.timeline(), rows));
  report_rows(history, rows, report);
}

Bytes chunks_since(StoredValue& value, Hashes since) {
  constexpr size_t kMaxSize = size_t{1} << 30;
  Bytes chunks;
  for_each_change_since(value, since, [&](const Change& change) {
    if (chunks.size() + change.chunk.size() >= kMaxSize)
      throw Error(Fault::kTooLarge, "automerge result would be larger than 1 GB");
    chunks.append(change.chunk);
  });
  return chunks;
}

void find_change(StoredValue& value, const Hash& hash, const ChangeCallback& report) {
  History history(Document::parse_stored(value.all()));
  const ChangeRows rows = history.rows_of({&hash, 1});
  if (rows.front() != History::kAbsent) report_rows(history, rows, report);
}

}  // namespace automerge
