#include "postgres/store/documents.h"

#include "automerge/format/document.h"
#include "automerge/log/log.h"
#include "postgres/hashes.h"
#include "postgres/store/attempt.h"
#include "postgres/store/orphans.h"
#include "postgres/store/reconcile.h"
#include "postgres/store/row.h"
#include "postgres/store/row_change.h"
#include "postgres/store/take.h"

extern "C" {
#include "access/xact.h"
#include "commands/async.h"
#include "utils/json.h"
}

namespace pg_automerge::store {
namespace {

[[noreturn]] void throw_removed(const DocumentRows& document) {
  throw SqlError(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "document \"" + document.id + "\" was removed", {},
                 "To undo that, save the whole document with revive => true.");
}

struct Locked {
  State state;
  bool passes_check = true;  // see LiveRow::Lock
};

// The state of a row that the caller has locked. The row's own statement may not have fired its triggers yet.
State lock_state_of_row(const DocumentRows& document) {
  if (RowsAhead::are_possible()) catch_up_with_row(document);
  State state = document.lock_or_insert_state();
  if (!state.heads.empty() || document.exists()) return state;
  return create_from_row(document, state, LiveRow(document).read().value_or(Cells()));
}

Locked lock_live(const DocumentRows& document) {
  const LiveTable& table = *document.collection.live();
  const LiveRow row(document);
  for (bool has_met_document = false;; has_met_document = true) {
    if (const std::optional<LiveRow::Lock> lock = may_update(table) ? row.lock() : std::nullopt)
      return {lock_state_of_row(document), lock->passes_check};
    if (has_met_document && document.exists()) row.refuse();
    require_inserting(table);
    if (document.insert_state()) return {};

    // The document may be hidden, or just made. Then its row must be locked first, so this lock has to go
    // again.
    State state;
    bool is_vacant = false;
    ErrorData* error = attempt([&] {
      state = document.lock_or_insert_state();
      return is_vacant = !document.exists();
    });
    if (error != nullptr) throw ServerError{error};
    if (is_vacant) return {std::move(state)};
    automerge::poll_interrupts();
  }
}

// The part of `pending` that is still waiting.
Bytes still_waiting(ByteView pending, const Vector<automerge::Hash>& waiting) {
  Bytes chunks;
  for (const automerge::IncomingChange& change : automerge::split_changes(pending)) {
    if (std::ranges::binary_search(waiting, change.hash)) chunks.append(change.chunk);
  }
  return chunks;
}

}  // namespace

bool may_read(const DocumentRows& document) {
  return document.collection.live() == nullptr || LiveRow(document).is_visible();
}

Saved save(const DocumentRows& document, ByteView input, const SaveOptions& options) {
  Locked locked =
      document.collection.live() != nullptr ? lock_live(document) : Locked{document.lock_or_insert_state()};
  if (locked.state.is_removed && !options.revive) throw_removed(document);

  Taken taken = take(document, std::move(locked.state), input, Origin::kClient);
  if (!locked.passes_check && !taken.wrote_row) LiveRow(document).refuse();
  if (const auto waiting = taken.may_release_orphans ? release_orphans(document) : std::nullopt) {
    taken.state = document.lock_or_insert_state();
    taken.missing.clear();
    if (const Bytes rest = still_waiting(taken.pending.view(), *waiting);
        !rest.empty() && !taken.state.is_removed) {
      taken.missing = take(document, taken.state, rest.view(), Origin::kOrphans).missing;
    }
  }
  if (taken.may_have_too_many_orphans) check_orphan_limits(document);
  if (taken.grew && options.notify) announce(document, taken.state);
  return {std::move(taken.state.heads), std::move(taken.missing)};
}

std::unique_ptr<Loaded> lock_and_load(const DocumentRows& document) {
  if (document.collection.live() == nullptr) {
    if (document.lock_or_insert_state().is_removed) return nullptr;
    return document.load();
  }
  const LiveRow row(document);
  if (!row.lock()) {
    if (row.is_visible()) row.refuse();
    return nullptr;
  }
  lock_state_of_row(document);
  return document.load();
}

bool remove(const DocumentRows& document) {
  if (document.collection.live() == nullptr) return bury(document);
  const LiveRow row(document);
  if (row.remove()) return true;
  if (row.is_visible()) row.refuse();
  return false;
}

std::optional<State> visible_state(const DocumentRows& document) {
  std::optional<State> state = document.read_state();
  return state && (state->is_removed || may_read(document)) ? state : std::nullopt;
}

bool bury(const DocumentRows& document) {
  if (document.lock_or_insert_state().is_removed) return false;
  const State tombstone{.is_removed = true, .updated_at = GetCurrentTransactionStartTimestamp()};
  document.write_state(tombstone);
  announce(document, tombstone);
  return document.erase();
}

void throw_removed_id(const DocumentRows& document) {
  throw SqlError(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "document \"" + document.id + "\" was removed",
                 "Clients that still hold it would merge it into a new one of that id.",
                 "Use a new id, or let the table's owner run: DELETE FROM " +
                     document.collection.layout().names[kState] + " WHERE removed_at IS NOT NULL");
}

State create_from_row(const DocumentRows& document, const State& state, const Cells& row) {
  if (state.is_removed) throw_removed_id(document);
  const size_t keyed = std::min(row.size(), document.collection.live()->columns.size());
  automerge::ValueInMemory empty(automerge::kEmptyDocument);
  std::optional<Bytes> change =
      change_for(empty, Cells(row.begin(), row.begin() + static_cast<ptrdiff_t>(keyed)));
  // automerge-repo cannot open a document that has no change.
  if (!change) change = automerge::blank_change();
  return take(document, state, change->view(), Origin::kRow).state;
}

void announce(const DocumentRows& document, const State& state) {
  constexpr size_t kMostHeadsInPayload = 64;
  // Any role can listen, and to automerge-repo an id is the key to its document.
  std::string payload = std::string(R"({"op":")") + (state.is_removed ? "remove" : "save") +
                        R"(","digest":")" + automerge::to_hex(automerge::sha256(document.id).view()) + '"';
  if (!state.is_removed)
    payload +=
        R"(,"heads":)" + (state.heads.size() > kMostHeadsInPayload ? "null" : hashes_as_json(state.heads));
  call_server([&] {
    StringInfo text = makeStringInfo();
    appendStringInfoString(text, payload.c_str());
    if (const LiveTable* table = document.collection.live()) {
      appendStringInfoString(text, R"(,"table":)");
      escape_json(text, table->qualified_name.c_str());
    }
    appendStringInfoChar(text, '}');
    Async_Notify("automerge_store", text->data);
  });
}

}  // namespace pg_automerge::store
