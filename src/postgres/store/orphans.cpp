#include "postgres/store/orphans.h"

#include "automerge/log/log.h"
#include "automerge/merge/rules.h"
#include "automerge/support/sort.h"
#include "postgres/hashes.h"
#include "postgres/store/attempt.h"
#include "postgres/store/row.h"
#include "postgres/store/sender.h"
#include "postgres/store/summaries.h"
#include "postgres/store/take.h"

namespace pg_automerge::store {
namespace {

using automerge::Hash;
using automerge::IncomingChange;

constexpr uint64_t kMostOrphans = 10000;
constexpr uint64_t kMostOrphanBytes = 16 << 20;

[[noreturn]] void throw_too_many(const DocumentRows& document) {
  throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                 "too many changes of document \"" + document.id + "\" are waiting for their dependencies",
                 "The limit is " + std::to_string(kMostOrphans) + " changes and " +
                     std::to_string(kMostOrphanBytes >> 20) + " MB.",
                 "Save the missing changes, or the whole document.");
}

Parameter hex_parameter(ByteView bytes) {
  return {TEXTOID, call_server([=] { return hex_text(bytes); })};
}

struct Orphan {
  IncomingChange change;
  Sender sender;  // in a live table
};

using Orphans = std::span<const Orphan>;

// One round over a document's orphans.
class Release {
 public:
  explicit Release(const DocumentRows& document) : document_(document), table_(document.collection.live()) {
    // This order puts dependencies first, but among empty changes.
    const Result rows =
        document.run(std::string("SELECT change") + (table_ != nullptr ? ", sender, seal" : "") +
                     " FROM {orphans} WHERE id {=} $1 ORDER BY start_op, seq");
    for (uint64_t row = 0; row < rows.count(); ++row) {
      const Sender sender = table_ != nullptr
                                ? Sender{rows.at(1, TEXTARRAYOID, row), rows.content(2, BYTEAOID, row)}
                                : Sender();
      for (const IncomingChange& change : automerge::split_changes(rows.content(0, BYTEAOID, row)))
        orphans_.push_back({change, sender});
    }
  }

  [[nodiscard]] bool is_empty() const { return orphans_.empty(); }

  // Whether another round may apply more.
  bool run() {
    for (Orphans left = orphans_; !left.empty();) {
      const auto end = std::ranges::find_if(
          left, [&](const Orphan& orphan) { return orphan.sender.seal != left.front().sender.seal; });
      apply_or_reject({left.begin(), end});
      left = {end, left.end()};
    }
    return grew_ &&
           std::ranges::any_of(held_, [](const auto& entry) { return entry.second == Held::kWaiting; });
  }

  [[nodiscard]] Vector<Hash> waiting() const {
    Vector<Hash> hashes;
    for (const auto& [hash, held] : held_) {
      if (held == Held::kWaiting) hashes.push_back(hash);
    }
    return hashes;
  }

 private:
  enum class Held { kWaiting, kRejected };

  // They have one sender. A batch that fails is halved until the change at fault stands alone.
  void apply_or_reject(Orphans orphans) {
    Bytes batch;
    Vector<Hash> tried;
    for (const Orphan& orphan : orphans) {
      automerge::poll_interrupts();
      const Hash& hash = orphan.change.hash;
      held_.erase(hash);
      if (std::ranges::any_of(orphan.change.header().deps,
                              [&](const Hash& dep) { return held_.contains(dep); })) {
        held_[hash] = Held::kWaiting;
      } else {
        batch.append(orphan.change.chunk);
        tried.push_back(hash);
      }
    }
    if (tried.empty()) return;

    Taken taken;
    ErrorData* error = attempt([&] {
      apply(orphans.front().sender, batch.view(), taken);
      return true;
    });
    if (error != nullptr && orphans.size() == 1) return reject(orphans.front(), error);
    if (error != nullptr) {
      apply_or_reject(orphans.first(orphans.size() / 2));
      return apply_or_reject(orphans.subspan(orphans.size() / 2));
    }
    grew_ |= taken.grew;
    for (const IncomingChange& change : automerge::split_changes(taken.pending.view()))
      held_[change.hash] = Held::kWaiting;
    for (const Orphan& orphan : orphans) {
      if (!held_.contains(orphan.change.hash))
        document_.run("DELETE FROM {orphans} WHERE " + std::string(kIsOrphan), key_of(orphan));
    }
  }

  void apply(const Sender& sender, ByteView batch, Taken& taken) {
    const auto take_batch = [&] {
      const State state = document_.lock_or_insert_state();
      taken = state.is_removed ? Taken() : take(document_, state, batch, Origin::kOrphans);
    };
    if (table_ == nullptr) return take_batch();
    const LiveRow row(document_);
    row.write_committably([&] {
      sender.act(*table_, [&] {
        const std::optional<LiveRow::Lock> lock = row.lock();
        take_batch();
        if (taken.grew && !(lock && (lock->passes_check || taken.wrote_row))) row.refuse();
      });
    });
  }

  static constexpr ByteView kIsOrphan = "id {=} $1 AND actor {=} $2 AND seq {=} $3";

  static Parameters key_of(const Orphan& orphan) {
    const automerge::ChangeHeader header = orphan.change.header();
    return {hex_parameter(header.actor), bigint_parameter(header.seq)};
  }

  void reject(const Orphan& orphan, ErrorData* error) {
    // The built-in store has no verdicts but on the bytes.
    const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    if (table_ == nullptr &&
        (category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION || category == ERRCODE_INTERNAL_ERROR)) {
      throw ServerError{error};
    }

    Parameters parameters = key_of(orphan);
    parameters.insert(parameters.end(),
                      {text_parameter(unpack_sql_state(error->sqlerrcode)), text_parameter(error->message),
                       bytes_parameter(orphan.sender.seal)});
    document_.run("WITH faulty AS (DELETE FROM {orphans} WHERE " + std::string(kIsOrphan) +
                      (table_ != nullptr ? " AND seal {=} $6" : "") +
                      " RETURNING id, hash, change)"
                      " INSERT INTO {rejected} (id, hash, change, error_code, error_message)"
                      " SELECT id, hash, change, $4, $5 FROM faulty ON CONFLICT DO NOTHING",
                  parameters);
    held_[orphan.change.hash] = Held::kRejected;

    // The reason was given to the sender, who may know more than the caller.
    ErrorData shown = *error;
    if (table_ != nullptr && orphan.sender.seal != Sender::present(*table_).seal)
      shown.message = unpack_sql_state(error->sqlerrcode);
    warn("a change of document \"" + document_.id + "\" was moved to " +
             document_.collection.layout().names[kRejected],
         shown);
  }

  const DocumentRows& document_;
  const LiveTable* table_;
  Vector<Orphan> orphans_;
  automerge::Map<Hash, Held> held_;
  bool grew_ = false;
};

void renew_notes(const DocumentRows& document) {
  const State state = document.lock_or_insert_state();
  SummaryPages pages(document);
  if (std::optional<automerge::Summary> summary = open_summary(pages, state)) {
    note_orphans(document, *summary);
    store_summary(*summary, state);
  }
}

}  // namespace

bool are_too_many(uint64_t orphans, uint64_t bytes) {
  return orphans > kMostOrphans || bytes > kMostOrphanBytes;
}

void keep_orphans(const DocumentRows& document, std::span<const IncomingChange> orphans) {
  uint64_t bytes = 0;
  for (const IncomingChange& orphan : orphans) bytes += orphan.chunk.size();
  if (are_too_many(orphans.size(), bytes)) throw_too_many(document);

  const LiveTable* table = document.collection.live();
  const Sender sender = table != nullptr ? Sender::present(*table) : Sender();
  const std::string insert =
      std::string("INSERT INTO {orphans} (id, actor, seq, hash, start_op, deps, change") +
      (table != nullptr ? ", sender, seal" : "") + ") VALUES ($1, $2, $3, $4, $5, $6, $7" +
      (table != nullptr ? ", $8, $9" : "") + ") ON CONFLICT DO NOTHING";
  for (const IncomingChange& orphan : orphans) {
    const auto change = automerge::ParsedChange::parse_body(orphan.body());
    Parameters parameters = {hex_parameter(change.actor), bigint_parameter(change.meta.seq),
                             hex_parameter(orphan.hash.view())};
    if (document
            .run("SELECT FROM {orphans} WHERE id {=} $1 AND actor {=} $2 AND seq {=} $3 AND hash {<>} $4",
                 parameters)
            .any()) {
      automerge::throw_reused_actor(change.actor, change.meta.seq);
    }
    parameters.insert(parameters.end(), {bigint_parameter(change.start_op),
                                         {TEXTARRAYOID, call_server([&] { return hash_array(change.deps); })},
                                         bytes_parameter(orphan.chunk)});
    if (table != nullptr)
      parameters.insert(parameters.end(), {{TEXTARRAYOID, sender.description}, bytes_parameter(sender.seal)});
    document.run(insert, parameters);
  }
}

void check_orphan_limits(const DocumentRows& document) {
  const Result totals = document.run(
      "SELECT pg_catalog.count(*), pg_catalog.sum(pg_catalog.length(change)) FROM {orphans} WHERE id {=} $1");
  if (totals.bigint(0) != 0 && are_too_many(totals.bigint(0), totals.bigint(1))) throw_too_many(document);
  renew_notes(document);
}

std::optional<Vector<Hash>> release_orphans(const DocumentRows& document) {
  std::optional<Vector<Hash>> waiting;
  for (bool again = true; again;) {
    with_scratch_memory([&] {
      Release release(document);
      again = release.run();
      if (!release.is_empty()) waiting = release.waiting();
    });
  }
  renew_notes(document);
  return waiting;
}

}  // namespace pg_automerge::store
