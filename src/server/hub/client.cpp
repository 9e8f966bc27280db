#include "server/hub/client.h"

#include <spdlog/spdlog.h>

#include "server/hub/hub.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {
namespace {

constexpr size_t kMostWaitingBytes = 1 << 20;
constexpr size_t kMostHeads = 50'000;
constexpr size_t kLargestPresence = 64 << 10;
constexpr size_t kPresencePerSecond = 200;
constexpr size_t kBytesOfOnePresence = 4 << 10;

}  // namespace

Client::Client(Hub& hub, Link& link, Identity who)
    : identity(std::move(who)),
      hub_(hub),
      link_(&link),
      deadline_(Clock::now() + hub.options.timeout()),
      retry_(hub.loop),
      presence_allowance_(kPresencePerSecond) {
  ++metrics.connections;
}

Client::~Client() { note_disconnected(); }

void Client::receive(ByteView message) {
  check_deadlines();
  if (!is_connected()) return;
  try {
    const Envelope envelope = Envelope::parse(message);
    if (stage_ == Stage::kNew) return join(envelope);
    if (envelope.type == "sync" || envelope.type == "request") return sync(envelope);
    if (envelope.type == "ephemeral") return speak(envelope);
    if (envelope.type == "ping") return send(pong_frame(route()));
  } catch (const Malformed& error) {
    close(CloseCode::kMalformed, error.what());
  }
}

void Client::join(const Envelope& envelope) {
  if (envelope.type != "join" || envelope.sender_id.empty())
    throw Malformed("the first message must be a join");
  if (envelope.sender_id.starts_with(Hub::kPeerIdPrefix)) throw Malformed("this senderId is the server's");
  peer_id_ = envelope.sender_id;
  if (!envelope.speaks_version_1) throw Malformed("only version 1 of the protocol is supported");
  stage_ = Stage::kLoggingIn;
  log_in();
}

void Client::log_in() {
  const auto retry = [this] { retry_.set(100ms, [this] { log_in(); }); };
  if (!is_connected()) return;
  if (!hub_.is_healthy()) return retry();
  Transaction transaction = hub_.channel.catalog().as(identity);
  transaction.done = [this, retry, self = shared_from_this()](const Outcome& outcome) {
    if (outcome.failure && (outcome.failure->is_transient() || outcome.failure->is_for_operator()))
      return retry();
    if (outcome.failure) {
      ++metrics.logins_refused;
      return close(CloseCode::kBadRole, outcome.failure->message);
    }
    stage_ = Stage::kJoined;
    send(peer_frame(route(), hub_.channel.catalog().storage_id()));
    note_progress();
  };
  hub_.scheduler.submit(std::move(transaction));
}

void Client::sync(const Envelope& envelope) {
  if (envelope.document_id.empty()) throw Malformed("a sync message has no documentId");
  try {
    const auto message = automerge::sync::Message::parse(envelope.data);
    if (std::max(message.heads.size(), message.have.value_or(automerge::sync::Have()).last_sync.size()) >
        kMostHeads)
      return close(CloseCode::kOverLimit, "too many heads");
  } catch (const automerge::Error& error) {
    throw Malformed("invalid sync message: " + error.message);
  }
  auto found = subscriptions_.find(envelope.document_id);
  if (found == subscriptions_.end()) {
    if (subscriptions_.size() == hub_.options.max_documents)
      return close(CloseCode::kOverLimit, "too many documents are open on this connection");
    const std::string id(envelope.document_id);
    found = subscriptions_.try_emplace(id, hub_, *this, id, hub_.room_of(id)).first;
  }
  found->second.receive(envelope.data, envelope.type == "request");
  // Refused edits stay within half of this, so the rest is the heads of all its documents.
  if (kept_bytes > 2 * hub_.options.max_message_bytes) close(CloseCode::kOverLimit, "too many heads");
}

void Client::speak(const Envelope& envelope) {
  if (envelope.sender_id.empty() || !envelope.count || envelope.data.empty())
    throw Malformed("an ephemeral message lacks its senderId, count or data");
  const auto found = subscriptions_.find(envelope.document_id);
  if (found == subscriptions_.end() || envelope.sender_id.starts_with(Hub::kPeerIdPrefix)) return;
  Presence presence{std::string(envelope.sender_id), std::string(envelope.session_id), *envelope.count,
                    identity.user, envelope.sender_id != peer_id_};
  if (!found->second.room->speakers.is_news(presence)) return;
  if (envelope.data.size() > kLargestPresence || presence_allowance_.wait() > 0s) {
    ++metrics.presence_dropped;
    return;
  }
  presence_allowance_.spend(1 + envelope.data.size() / kBytesOfOnePresence);
  presence.data = share(Bytes(envelope.data));
  found->second.speak(std::move(presence));
}

bool Client::wants_input() const {
  return stage_ != Stage::kLoggingIn && waiting_bytes <= kMostWaitingBytes && may_send() &&
         !hub_.is_stopping();
}

void Client::note_drained() {
  for (auto& [id, subscription] : subscriptions_) subscription.advance();
}

void Client::note_disconnected() {
  if (std::exchange(link_, nullptr) == nullptr) return;
  --metrics.connections;
  deadline_ = Clock::now() + hub_.options.timeout();
}

Route Client::route() const { return {hub_.peer_id, peer_id_}; }

bool Client::may_send() const {
  return is_connected() && link_->queued_bytes() <= hub_.options.max_queued_bytes &&
         Clock::now() < identity.expires_at;
}

void Client::send(Frame frame) {
  if (is_connected() && Clock::now() < identity.expires_at) link_->send(std::move(frame));
}

void Client::refuse(ByteView document_id, ByteView sqlstate, ByteView message, Hashes heads) {
  // A client drops a count that is not above the last, also after it has connected again.
  send(ephemeral_frame(route(), document_id, hub_.peer_id, ++metrics.refusals,
                       share(refusal_data(sqlstate, message, heads))));
}

void Client::note_denied_read(ByteView reason) {
  if (!std::exchange(has_been_denied_, true))
    spdlog::warn("role {:?} may not read: {:?}", identity.role, reason);
}

void Client::close(CloseCode code, ByteView reason) {
  if (!is_connected()) return;
  spdlog::log(code == CloseCode::kStopping ? spdlog::level::debug : spdlog::level::info,
              "closing a connection of role {:?}: {:?}", identity.role, reason);
  link_->send(error_frame(route(), reason));
  link_->close(code);
  note_disconnected();
}

void Client::check_deadlines() {
  const Time now = Clock::now();
  if (now >= identity.expires_at) close(CloseCode::kBadToken, "the token has expired");
  if (stage_ == Stage::kNew && now > deadline_) close(CloseCode::kMalformed, "no join came in time");
  if (stage_ == Stage::kLoggingIn && now > deadline_)
    close(CloseCode::kTryLater, "the database is not available");
}

void Client::note_progress() {
  if (is_connected()) link_->resume();
}

}  // namespace pg_automerge::server
