#include "postgres/store/fold.h"

#include "postgres/store/attempt.h"
#include "postgres/store/row.h"
#include "postgres/store/summaries.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_automerge::store {
namespace {

// A query on the built-in store merges each log, and a small row is rewritten about as fast as a log is kept.
constexpr uint64_t kSmallestWithLog = 3 << 10;

// Some 30 and 230 keystrokes. In a live table, a fold also rewrites the row and its index entries.
constexpr uint64_t kLeastWork = 32 << 10;
constexpr uint64_t kLeastLiveWork = 256 << 10;

// fold_idle() reaches rows that its caller may not see, and a reason may quote them.
void warn_of(const DocumentRows& document, const std::string& problem, const ErrorData& cause) {
  const LiveTable* table = document.collection.live();
  const std::string message = "document \"" + document.id + "\" " + problem;
  if (table == nullptr || LiveRow(document).is_visible()) return warn(message, cause);
  call_server([&] {
    ereport(WARNING, errmsg_internal("a document of table %s %s", table->name.c_str(), problem.c_str()),
            errdetail_log("%s: %s", message.c_str(), cause.message),
            errhint("The server log says which, and why."));
  });
}

// `cells` are as the row has them.
ErrorData* try_refreshing(const DocumentRows& document, const State& state, ByteView stored,
                          std::span<const Cell> cells) {
  return attempt([&] {
    Cells stale;
    document.collection.as_system([&] {
      for (const Cell& cell : cells) {
        const Column& column = *cell.column;
        const Cell fresh = column.lags ? cell_from(stored, column)
                                       : Cell{&column, edit_stamp(column, state.updated_at, cell.value)};
        if (!same_value(column, cell.value, fresh.value)) stale.push_back(fresh);
      }
    });
    const LiveRow row(document);
    if (!stale.empty()) row.write_committably([&] { row.update_for_system(stale); });
    return true;
  });
}

}  // namespace

bool may_have_log(const Collection& collection, const Loaded& loaded) {
  return collection.live() != nullptr || loaded.stored_size > kSmallestWithLog;
}

bool fold_pays(const Collection& collection, uint64_t log_work, uint64_t folded_size) {
  return log_work >= std::max(folded_size, collection.live() != nullptr ? kLeastLiveWork : kLeastWork);
}

void note_fold(automerge::Summary& summary, ByteView stored) {
  summary.measure(stored);
  summary.backlog.folded_size = stored.size();
  summary.backlog.log_work = 0;
}

void refresh_lagging(const DocumentRows& document, const State& state, ByteView stored) {
  const LiveTable* table = document.collection.live();
  if (table == nullptr || (!table->edited_at && std::ranges::none_of(table->columns, &Column::lags))) return;
  Cells cells = LiveRow(document).read().value_or(Cells());
  std::erase_if(cells, [&](const Cell& cell) {
    return !cell.column->lags && (!table->edited_at || cell.column != &*table->edited_at);
  });
  if (cells.empty() || try_refreshing(document, state, stored, cells) == nullptr) return;
  for (const Cell& cell : cells) {
    if (const ErrorData* error = try_refreshing(document, state, stored, {&cell, 1})) {
      warn_of(document, "keeps its old column \"" + cell.column->name + '"', *error);
    }
  }
}

bool fold(const DocumentRows& document, bool wait) {
  if (document.collection.live() != nullptr && !LiveRow(document).lock_for_system(wait)) return false;
  std::optional<State> state = document.try_lock_state(wait);
  if (!state || !state->has_log) return false;
  state->has_log = false;
  document.write_state(*state);
  const std::unique_ptr<Loaded> loaded = document.load_for_storing();
  if (!loaded) return false;
  document.write_folded(loaded->all(), false);
  SummaryPages pages(document);
  if (std::optional<automerge::Summary> summary = open_summary(pages, *state)) {
    note_fold(*summary, loaded->all());
    store_summary(*summary, *state);
  }
  refresh_lagging(document, *state, loaded->all());
  return true;
}

int fold_idle(const Collection& collection, Datum idle, int most) {
  const Result candidates = collection.run(
      "SELECT id FROM {state} WHERE has_log AND updated_at {<=} (pg_catalog.clock_timestamp() {-} $1)"
      " ORDER BY updated_at",
      {{INTERVALOID, idle}});
  int done = 0;
  for (uint64_t row = 0; row < candidates.count() && done < most; ++row) {
    with_scratch_memory([&] {
      const DocumentRows document(collection, candidates.content(0, TEXTOID, row));
      bool folded = false;
      // It holds several locks, so waiting for one could deadlock.
      ErrorData* error = attempt([&] { return folded = fold(document, false); });
      if (error == nullptr) {
        done += folded ? 1 : 0;
      } else if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
                 ByteView(error->funcname) == "aclcheck_error") {
        throw ServerError{error};
      } else {
        warn_of(document, "could not be folded", *error);
      }
    });
  }
  return done;
}

}  // namespace pg_automerge::store
