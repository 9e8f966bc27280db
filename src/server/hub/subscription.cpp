#include "server/hub/subscription.h"

#include <spdlog/spdlog.h>

#include "server/hub/client.h"
#include "server/hub/hub.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {
namespace {

// From the start of the statement that grants it.
constexpr Duration kLease = 4500ms;

constexpr int kChecksOnNews = 2;
constexpr size_t kMostUnspoken = 200;
constexpr size_t kSmallEdit = 16 << 10;

// For a statement that was cancelled or timed out, which may well happen each time.
constexpr int kMostAttempts = 3;

}  // namespace

Subscription::Subscription(Hub& hub, Client& owner, std::string document_id,
                           std::shared_ptr<Room> shared_room)
    : client(owner),
      room(std::move(shared_room)),
      hub_(hub),
      document_id_(std::move(document_id)),
      seat_(room->join(*this)),
      checks_on_news_(kChecksOnNews),
      pause_(hub.loop) {
  ++metrics.subscriptions;
}

Subscription::~Subscription() {
  room->leave(seat_);
  --metrics.subscriptions;
}

void Subscription::receive(ByteView message, bool is_request) {
  if (running_ == Work::kNone) {
    read(message, is_request);
  } else {
    unread_.emplace_back(Bytes(message), is_request);
    unread_bytes_ += message.size() + sizeof unread_.back();
  }
  account();
  advance();
}

void Subscription::read(ByteView message, bool is_request) {
  automerge::sync::Peer::Received received = peer_.receive(message);
  if (received.has_only_ours && received.changes.empty()) {
    edits_.drop_refused();
    has_lost_edits_ = false;
  }
  if (!received.changes.empty() && has_lost_edits_) {
    client.refuse(document_id_, "54000", "too many edits were refused: connect again", received.heads);
  } else if (!received.changes.empty()) {
    edits_.add(std::move(received.changes), std::move(received.heads));
  }
  if (access_ == Access::kVisible) return;
  awaits_verdict_ |= is_request || (peer_.is_asking() && peer_.has_nothing());
  wants_check_ |= awaits_verdict_ || peer_.is_asking();
}

void Subscription::advance() {
  if (running_ != Work::kNone) return;
  if (is_due() && may_deliver()) acknowledge();
  if (!is_due() && may_deliver() && edits_.is_empty() && !has_lost_edits_) remind();
  if (!unspoken_.empty()) pass_on_presence();
  if (next_work() != Work::kNone) hub_.scheduler.line_up(*this);
}

bool Subscription::may_deliver() const { return client.may_send() && has_lease(); }

Subscription::Work Subscription::next_work() const {
  if (running_ != Work::kNone || pause_.is_set() || client.is_abandoned()) return Work::kNone;
  const bool needs_answer =
      client.may_send() && (wants_check_ || (access_ == Access::kVisible && (room->is_stale() || is_due())));
  // Its own changes come first, so that none of its heads is unknown. But typing must not starve it of
  // others'.
  if (edits_.has_work() && (!needs_answer || last_work_ != Work::kSave)) return Work::kSave;
  if (needs_answer) return Work::kAnswer;
  return awaits_verdict_on_presence() ? Work::kTryEditing : Work::kNone;
}

bool Subscription::may_share_transaction() const {
  return next_work() == Work::kSave && !must_run_alone_ && !is_retrying() && !edits_.has_refused() &&
         edits_.waiting_bytes() <= kSmallEdit;
}

Statement Subscription::start() {
  last_work_ = running_ = next_work();
  assert(running_ != Work::kNone);
  started_at_ = Clock::now();
  turn_ = room->occupy(seat_, running_ == Work::kSave);
  const Catalog& catalog = hub_.channel.catalog();
  if (running_ == Work::kSave) return catalog.save(room->id, input_ = edits_.attempt());
  if (running_ == Work::kTryEditing) return catalog.try_editing(room->id);
  ++metrics.reads;
  wants_check_ = false;
  return catalog.answer(room->id, input_ = peer_.question().encode().view());
}

void Subscription::succeed(const Rows& result) {
  failures_ = 0;
  must_run_alone_ = false;
  if (running_ == Work::kSave) note_saved(result);
  if (running_ == Work::kAnswer) result.is_null(0) ? note_absent() : note_answered(result.bytes(0));
  if (running_ == Work::kTryEditing) note_right_to_edit(result.size() != 0);
  finish();
}

void Subscription::fail(const Failure& failure) {
  const bool is_denied = failure.is_among({"42501", "22"});
  const bool may_pass =
      failure.is_transient() || (failure.sqlstate == "57014" && failures_ + 1 < kMostAttempts);
  if (may_pass || failure.is_for_operator() || (running_ == Work::kAnswer && !is_denied)) {
    if (!may_pass && failures_ == 0)
      spdlog::error("document {:.16} has to wait: {} {:?}", room->digest, failure.sqlstate, failure.message);
    if (!may_pass && !failure.is_for_operator() && std::exchange(awaits_verdict_, false))
      client.send(unavailable_frame(client.route(), document_id_));
    ++metrics.retries;
    wants_check_ |= running_ == Work::kAnswer;
    failures_ = std::min(failures_ + 1, 10);
    pause(std::min<Duration>(10ms * (1 << failures_), may_pass ? 1s : 5s));
    return finish();
  }
  failures_ = 0;
  if (running_ == Work::kSave) note_refused(failure);
  if (running_ == Work::kTryEditing) note_right_to_edit(false);
  if (running_ == Work::kAnswer) {
    // An id that the table's column cannot take would spoil every poll.
    const bool is_impossible = failure.sqlstate.starts_with("22") && !is_watched();
    if (failure.sqlstate == "42501") client.note_denied_read(failure.message);
    note_absent();
    if (is_impossible) access_ = Access::kImpossible;
  }
  finish();
}

void Subscription::try_again_alone() {
  must_run_alone_ = true;
  finish();
}

void Subscription::pause(Duration delay) {
  pause_.set(delay, [this] { advance(); });
}

void Subscription::finish() {
  running_ = Work::kNone;
  input_ = std::string();
  unread_bytes_ = 0;
  for (const auto& [message, is_request] : std::exchange(unread_, {})) read(message.view(), is_request);
  account();
  room->release(*this);
}

void Subscription::note_saved(const Rows& result) {
  ++metrics.saves;
  const Heads heads = edits_.attempted_heads();
  edits_.note_stored();
  if (!result.boolean(1)) {
    peer_.note_gap();
  } else if (!edits_.has_refused()) {
    peer_.note_stored(heads);
  }
  // A client may be able to make a row that it cannot see.
  if (access_ == Access::kVisible) note_right_to_edit(true);
  wants_check_ |= access_ != Access::kVisible;
  room->note_saved(*this, turn_, input_, result.hashes(0));
}

void Subscription::note_refused(const Failure& failure) {
  const Heads heads = edits_.attempted_heads();
  if (!edits_.note_refused()) return;
  spdlog::debug("refused an edit of document {:.16} by role {:?}: {} {:?}", room->digest,
                client.identity.role, failure.sqlstate, failure.message);
  client.refuse(document_id_, failure.sqlstate, failure.message, heads);
  // Each further attempt carries all that was refused.
  pause(20ms + std::chrono::nanoseconds(200 * edits_.refused_bytes()));
  account();
  if (client.kept_bytes > hub_.options.max_message_bytes) {
    edits_.clear();
    has_lost_edits_ = true;
  }
}

void Subscription::note_answered(ByteView message) {
  if (std::exchange(access_, Access::kVisible) == Access::kAbsent) edits_.retry_refused();
  awaits_verdict_ = false;
  lease_until_ = std::max(lease_until_, started_at_ + kLease);
  room->note_answered(*this, turn_, input_, share(Bytes(message)));
}

// A client that has a copy is asked for it. That makes a new document, heals a restored database, or is
// refused with the reason.
void Subscription::note_absent() {
  const bool was_visible = std::exchange(access_, Access::kAbsent) == Access::kVisible;
  if (std::exchange(awaits_verdict_, false) || was_visible)
    client.send(unavailable_frame(client.route(), document_id_));
  if (!was_visible && !peer_.is_asking()) return;
  if (was_visible || !peer_.has_nothing()) {
    client.send(sync_frame(client.route(), document_id_,
                           share(automerge::sync::answer_without_document(peer_.question()))));
  }
  peer_.note_sent({});
}

bool Subscription::would_ask(ByteView question) const {
  return is_listening() && is_due() && peer_.question().encode().view() == question;
}

void Subscription::deliver(SharedBytes message, Hashes heads) {
  if (!peer_.is_due(heads)) return;
  client.send(sync_frame(client.route(), document_id_, std::move(message)));
  peer_.note_sent(heads);
  account();
}

void Subscription::acknowledge() {
  if (!is_due()) return;
  if (std::optional<Bytes> message = peer_.acknowledgement(room->heads()))
    deliver(share(std::move(*message)), room->heads());
}

void Subscription::remind() {
  if (std::optional<Bytes> message = peer_.remind())
    client.send(sync_frame(client.route(), document_id_, share(std::move(*message))));
}

void Subscription::note_news() {
  if (access_ == Access::kAbsent && !wants_check_ && checks_on_news_ > 0) {
    --checks_on_news_;
    wants_check_ = true;
  }
  if (!room->is_busy()) advance();
}

void Subscription::note_poll(const Heads* heads, Time asked_at) {
  checks_on_news_ = kChecksOnNews;
  if (heads != nullptr && access_ == Access::kVisible) {
    lease_until_ = std::max(lease_until_, asked_at + kLease);
    return room->hint(*heads);
  }
  if (heads == nullptr && access_ != Access::kVisible) return;
  // The poll may be older than what we know, so it only prompts a look.
  lease_until_ = {};
  wants_check_ = true;
  advance();
}

void Subscription::speak(Presence presence) {
  if (unspoken_.size() == kMostUnspoken) {
    ++metrics.presence_dropped;
    unspoken_.erase(unspoken_.begin());
  }
  unspoken_.push_back(std::move(presence));
  wants_check_ |= access_ == Access::kVisible && !has_lease();
  pass_on_presence();
  account();
  advance();
}

bool Subscription::awaits_verdict_on_presence() const {
  return !unspoken_.empty() && access_ == Access::kVisible && !hub_.options.viewer_presence &&
         Clock::now() >= may_edit_known_until_;
}

void Subscription::note_right_to_edit(bool may_edit) {
  may_edit_ = may_edit;
  may_edit_known_until_ = started_at_ + kLease;
}

void Subscription::pass_on_presence() {
  if (!has_lease() && (wants_check_ || running_ == Work::kAnswer)) return;
  if (awaits_verdict_on_presence()) return;
  const bool may_speak = has_lease() && (may_edit_ || hub_.options.viewer_presence);
  for (const Presence& presence : std::exchange(unspoken_, {})) {
    if (may_speak) room->speak(presence, this);
    if (!may_speak) ++metrics.presence_dropped;
  }
  account();
}

void Subscription::hear(const Presence& presence) {
  if (!may_deliver() || presence.sender_id == client.route().target_id) return;
  client.send(ephemeral_frame({presence.sender_id, client.route().target_id}, document_id_,
                              presence.session_id, presence.count, presence.data));
}

void Subscription::account() {
  size_t waiting = unread_bytes_ + edits_.waiting_bytes() + peer_.filter_size();
  for (const Presence& presence : unspoken_) waiting += presence.data->size();
  const size_t kept = edits_.refused_bytes() + peer_.hashes_size();
  client.kept_bytes += kept - std::exchange(kept_bytes_, kept);
  client.waiting_bytes += waiting - std::exchange(waiting_bytes_, waiting);
}

}  // namespace pg_automerge::server
