#include "postgres/store/summaries.h"

#include "automerge/log/log.h"

namespace pg_automerge::store {

using automerge::Summary;

std::optional<Summary> open_summary(SummaryPages& pages, const State& state) {
  std::optional<Summary> summary = Summary::open(pages);
  if (!summary || summary->backlog.stamp != static_cast<uint64_t>(state.updated_at) ||
      summary->changes.heads() != state.heads) {
    return std::nullopt;
  }
  if (!state.has_log) summary->backlog.log_work = 0;
  return summary;
}

Summary build_summary(const DocumentRows& document, SummaryPages& pages, Loaded& loaded) {
  Summary summary = Summary::build(pages, loaded.all());
  summary.backlog.folded_size = loaded.folded().all().size();
  summary.backlog.log_work = automerge::log_work(
      {.bytes = loaded.log_size, .changes = loaded.change_count() - loaded.folded().change_count()});
  note_orphans(document, summary);
  return summary;
}

void store_summary(Summary& summary, const State& state) {
  summary.backlog.stamp = static_cast<uint64_t>(state.updated_at);
  summary.flush();
}

void note_orphans(const DocumentRows& document, Summary& summary) {
  summary.forget_orphans();
  const Result rows = document.run("SELECT change FROM {orphans} WHERE id {=} $1");
  for (uint64_t row = 0; row < rows.count(); ++row) {
    for (const automerge::IncomingChange& orphan : automerge::split_changes(rows.content(0, BYTEAOID, row))) {
      summary.note_orphan(orphan);
    }
  }
}

}  // namespace pg_automerge::store
