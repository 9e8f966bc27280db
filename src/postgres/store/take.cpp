#include "postgres/store/take.h"

#include "automerge/log/admit.h"
#include "automerge/log/excerpt.h"
#include "automerge/log/log.h"
#include "postgres/jsonb_writer.h"
#include "postgres/settings.h"
#include "postgres/store/fold.h"
#include "postgres/store/orphans.h"
#include "postgres/store/row.h"
#include "postgres/store/summaries.h"

extern "C" {
#include "access/xact.h"
}

namespace pg_automerge::store {
namespace {

using automerge::Summary;

class Taker {
 public:
  Taker(const DocumentRows& document, State state, Origin origin)
      : document_(document),
        collection_(document.collection),
        table_(collection_.live()),
        origin_(origin),
        options_(origin == Origin::kAdopted || origin == Origin::kAdoptedForRow ? rewrite_options()
                                                                                : write_options()),
        pages_(document),
        taken_{std::move(state)} {}

  Taken run(ByteView input) {
    if (input.empty() && !state().heads.empty()) return std::move(taken_);
    has_summary_ = reopen_summary();
    if (!summary_ && !automerge::starts_with_save(input) && base() != nullptr &&
        may_have_log(collection_, *base())) {
      summarize_base();
    }
    if (!summary_ || !admit(input)) merge(input);

    if (origin_ == Origin::kClient && !taken_.pending.empty()) keep_pending();
    if (!taken_.grew && !state_is_due_) return std::move(taken_);
    if (taken_.grew) store_changes();
    const Cells cells = taken_.grew && writes_row() ? touched_cells() : Cells();
    if (summary_) store_summary(*summary_, state());
    document_.write_state(state());

    // Triggers may edit the document in turn, so the row comes last.
    if (taken_.grew && table_ != nullptr) write_row(cells);
    return std::move(taken_);
  }

 private:
  State& state() { return taken_.state; }

  [[nodiscard]] bool writes_row() const {
    return table_ != nullptr && origin_ != Origin::kRow && origin_ != Origin::kAdoptedForRow;
  }

  // The document as it was, or null if there is none.
  Loaded* base() {
    if (!std::exchange(has_loaded_, true)) base_ = document_.load_for_storing();
    return base_.get();
  }

  bool reopen_summary() {
    summary_.reset();
    if (std::optional<Summary> summary = open_summary(pages_, state())) summary_.emplace(std::move(*summary));
    return summary_.has_value();
  }

  void summarize_base() {
    summary_.emplace(build_summary(document_, pages_, *base()));
    store_summary(*summary_, state());
    has_summary_ = state_is_due_ = true;
  }

  [[nodiscard]] uint64_t max_bytes() const {
    return table_ != nullptr ? table_->max_bytes : automerge::kMaxDocumentSize;
  }

  [[nodiscard]] bool is_surely_within_limits() const {
    const automerge::Workload& load = summary_->load;
    // The bound on bytes leaves out that a new actor can widen the numbers of the others.
    return load.bytes <= std::min(max_bytes(), automerge::kMaxDocumentSize / 2) &&
           load.estimate() <= options_.memory_limit && surely_fits_jsonb(summary_->content);
  }

  bool admit(ByteView input) {
    std::variant<automerge::Admission, automerge::Doubt> verdict =
        automerge::admit(*summary_, input, options_);
    auto* admission = std::get_if<automerge::Admission>(&verdict);
    if (admission == nullptr || (!admission->added.empty() && !is_surely_within_limits())) return false;
    added_ = std::move(admission->added);
    gain_ = std::move(admission->gain);
    taken_.pending = std::move(admission->pending);
    taken_.missing = std::move(admission->missing);
    taken_.grew = !added_.empty();
    return true;
  }

  void merge(ByteView input) {
    if (has_summary_) reopen_summary();
    automerge::ValueInMemory empty(automerge::kEmptyDocument);
    is_new_ = base() == nullptr;
    automerge::StoredValue& before = is_new_ ? static_cast<automerge::StoredValue&>(empty) : *base();
    automerge::PartialMerge result = automerge::merge_partial(before, input, options_, &added_);
    taken_.pending = std::move(result.pending);
    taken_.missing = std::move(result.missing);
    if (is_new_ && !result.merged && taken_.pending.empty()) result.merged = Bytes(automerge::kEmptyDocument);
    if (!result.merged) return;

    taken_.grew = true;
    after_ = arena_.adopt(std::move(*result.merged));
    if (!options_.was_stored) check_limits(before.all(), *after_);
    if (before.heads().empty()) {
      gain_.root_keys = automerge::root_keys_of(gain_.arena, automerge::Document::parse_stored(*after_));
      return drop_summary();
    }
    // Filters on the built-in store also run on the folded row, so no log starts on one that they cannot
    // read.
    const bool may_log =
        may_have_log(collection_, *base()) && !fold_pays(collection_, added_.size(), before.all().size());
    if (!may_log && !(writes_row() && table_->has_mirrors())) return drop_summary();
    if (!summary_) summarize_base();
    must_fold_ = !state().has_log && !surely_fits_jsonb(summary_->content) && !fits_jsonb(before.all());
    gain_ = automerge::record(*summary_, added_.view());
    summary_->measure(*after_);
  }

  void drop_summary() {
    summary_.reset();
    if (has_summary_) pages_.erase({});
    must_fold_ = true;
  }

  void check_limits(ByteView before, ByteView after) const {
    if (const size_t size = automerge::canonical_bytes(after).size(); size > max_bytes()) {
      throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "document \"" + document_.id + "\" would be too large",
                     "It would have " + std::to_string(size) + " bytes, and the table's max_bytes is " +
                         std::to_string(max_bytes()) + ".");
    }
    // One document that jsonb cannot hold would fail every query that scans them all. If it is stored
    // already, its saves pass, so that one of them can mend it.
    if (!fits_jsonb(after) && fits_jsonb(before)) {
      throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                     "document \"" + document_.id + "\" would be too deep or too large to read as jsonb",
                     "The limits are 1000 levels and 256 MB.");
    }
  }

  void touch_state() {
    // What a trigger makes of a fold is no edit, or edited_at would be behind again after each fold.
    if (!OwnWrite::is_by_system(document_)) state().updated_at = GetCurrentTransactionStartTimestamp();
    state().is_removed = false;
    state_is_due_ = true;
  }

  void keep_pending() {
    const Vector<automerge::IncomingChange> orphans = automerge::split_changes(taken_.pending.view());
    keep_orphans(document_, orphans);
    if (summary_) {
      for (const automerge::IncomingChange& orphan : orphans) summary_->note_orphan(orphan);
    }
    taken_.may_have_too_many_orphans =
        !summary_ || are_too_many(summary_->backlog.orphans, summary_->backlog.orphan_bytes);
    touch_state();
  }

  // The document with the new changes.
  ByteView after() {
    if (!after_) {
      grown_ = document_.load_for_storing(is_logged_ ? ByteView() : added_.view());
      automerge::expect(grown_ != nullptr, "document has a summary and no row");
      after_ = grown_->all();
    }
    return *after_;
  }

  void store_changes() {
    touch_state();
    taken_.may_release_orphans = !summary_ || gain_.is_awaited;
    state().has_log =
        !must_fold_ && !fold_pays(collection_, summary_->backlog.log_work, summary_->backlog.folded_size);
    if (state().has_log) {
      document_.append_to_log(summary_->changes.change_count(), added_.view());
      is_logged_ = true;
      state().heads = summary_->changes.heads();
      return;
    }
    document_.write_folded(after(), is_new_);
    if (summary_) note_fold(*summary_, after());
    const automerge::Hashes heads = automerge::Document::parse_stored(after()).heads;
    state().heads.assign_range(heads);
    // A trigger that saves may come before an update of this very row, so the row is left to the next fold.
    state().has_log = writes_row() && !is_new_ && trigger_depth() != 0;
  }

  ByteView source_of(const Column& column) {
    if (!summary_) return after();
    const std::optional<ByteView> excerpt = summary_->excerpt_of(column.key);
    return excerpt ? *excerpt : summary_->add_excerpt(column.key, after());
  }

  // A new row also gets its lagging columns, and defaults for the keys that have been deleted.
  Cells touched_cells() {
    Cells cells;
    for (const Column& column : table_->columns) {
      if ((is_new_ || !column.lags) &&
          std::ranges::binary_search(gain_.root_keys, automerge::short_root_key(arena_, column.key))) {
        const ByteView source = source_of(column);
        if (!is_new_ || has_key(source, column)) cells.push_back(cell_from(source, column));
      }
    }
    return cells;
  }

  void write_row(const Cells& cells) {
    const Vector<automerge::Hash> heads = state().heads;
    const bool has_folded = !state().has_log && !is_new_;
    taken_.wrote_row = writes_row() && (is_new_ || !cells.empty());
    if (taken_.wrote_row) {
      is_new_ ? LiveRow(document_).insert(cells) : LiveRow(document_).update(cells);
      state() = document_.lock_or_insert_state();
    }
    if (!has_folded || state().is_removed) return;
    std::unique_ptr<Loaded> edited;
    if (state().heads != heads) edited = document_.load();
    refresh_lagging(document_, state(), edited ? edited->all() : after());
    state() = document_.lock_or_insert_state();
  }

  const DocumentRows& document_;
  const Collection& collection_;
  const LiveTable* table_;
  const Origin origin_;
  const automerge::WriteOptions options_;
  SummaryPages pages_;
  Taken taken_;
  Arena arena_;

  std::optional<Summary> summary_;
  std::unique_ptr<Loaded> base_;
  std::unique_ptr<Loaded> grown_;
  std::optional<ByteView> after_;
  Bytes added_;
  automerge::Gain gain_;
  bool has_summary_ = false;  // on its pages
  bool has_loaded_ = false;
  bool is_new_ = false;
  bool must_fold_ = false;
  bool is_logged_ = false;
  bool state_is_due_ = false;
};

}  // namespace

Taken take(const DocumentRows& document, State state, ByteView input, Origin origin) {
  return Taker(document, std::move(state), origin).run(input);
}

}  // namespace pg_automerge::store
