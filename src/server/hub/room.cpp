#include "server/hub/room.h"

#include "server/hub/hub.h"
#include "server/hub/subscription.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {

Room::Room(Hub& hub, std::string row_id, std::string id_digest)
    : id(std::move(row_id)), digest(std::move(id_digest)), hub_(hub) {}

Room::~Room() { hub_.forget(*this); }

void Room::hint(const std::optional<Heads>& heads) {
  if (heads == heads_) return;
  is_stale_ = has_hint_since_occupied_ = true;
  for (Subscription* member : members_) member->note_news();
}

void Room::occupy(Seat seat) {
  assert(!is_busy_);
  is_busy_ = true;
  has_hint_since_occupied_ = false;
  members_.splice(members_.end(), members_, seat);
}

void Room::note_saved(Subscription& writer, ByteView changes, Hashes heads) {
  is_stale_ = has_hint_since_occupied_;
  const Heads before = std::exchange(heads_, Heads(heads.begin(), heads.end()));
  writer.acknowledge();
  if (before == heads_) return;
  hub_.channel.announce(digest, heads_);

  std::optional<SharedBytes> relay;
  for (Subscription* member : members_) {
    member->note_news();
    if (!member->takes_relay_from(before)) continue;
    if (!relay) {
      std::optional<Bytes> message = automerge::sync::relay(before, changes, heads_);
      relay = message ? share(std::move(*message)) : nullptr;
    }
    if (*relay) member->deliver(*relay);
  }
}

void Room::note_answered(ByteView question, const SharedBytes& message, Subscription& asker) {
  is_stale_ = has_hint_since_occupied_;
  heads_ = automerge::sync::sorted_heads(automerge::sync::Message::parse(message->view()).heads);
  for (Subscription* member : members_) {
    if (member == &asker ? member->is_due() : member->would_ask(question)) member->deliver(message);
  }
}

void Room::release() {
  is_busy_ = false;
  for (Subscription* member : members_) member->advance();
}

void Room::speak(const Presence& presence, const Subscription* source) {
  if (!speakers.is_news(presence)) return;
  speakers.note(presence);
  ++metrics.presence_relayed;
  for (Subscription* member : members_) {
    if (member != source) member->hear(presence);
  }
  if (source == nullptr) return;
  Bytes message;
  automerge::append_blob(message, digest);
  presence.encode(message);
  hub_.channel.broadcast(message.view());
}

}  // namespace pg_automerge::server
