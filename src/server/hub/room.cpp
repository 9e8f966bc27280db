#include "server/hub/room.h"

#include "server/hub/hub.h"
#include "server/hub/subscription.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {

Room::Room(Hub& hub, std::string row_id, std::string id_digest)
    : id(std::move(row_id)), digest(std::move(id_digest)), hub_(hub), patience_(hub.loop) {}

Room::~Room() { hub_.forget(*this); }

void Room::hint(const std::optional<Heads>& heads) {
  if (heads == heads_) return;
  is_stale_ = true;
  ++counts_.hints;
  for (Subscription* member : members_) member->note_news();
}

Room::Turn Room::occupy(Seat seat, bool is_save) {
  constexpr Duration kLongestRead = 20ms;
  assert(!is_busy());
  holder_ = *seat;
  members_.splice(members_.end(), members_, seat);
  if (!is_save) patience_.set(kLongestRead, [this] { release(*holder_); });
  return counts_;
}

bool Room::take_heads(Turn turn, Hashes heads) {
  if (turn.moves != counts_.moves) return false;
  is_stale_ = turn.hints != counts_.hints;
  if (!std::ranges::equal(heads, heads_)) ++counts_.moves;
  heads_.assign_range(heads);
  return true;
}

void Room::note_saved(Subscription& writer, Turn turn, ByteView changes, Hashes heads) {
  const Heads before = heads_;
  if (!take_heads(turn, heads)) {
    hub_.channel.announce(digest, heads);
    return hint(Heads(heads.begin(), heads.end()));
  }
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
    if (*relay) member->deliver(*relay, heads_);
  }
}

void Room::note_answered(Subscription& asker, Turn turn, ByteView question, const SharedBytes& message) {
  const Heads heads = automerge::sync::sorted_heads(automerge::sync::Message::parse(message->view()).heads);
  take_heads(turn, heads);
  for (Subscription* member : members_) {
    if (member == &asker || member->would_ask(question)) member->deliver(message, heads);
  }
}

void Room::release(const Subscription& member) {
  if (holder_ == &member) {
    holder_ = nullptr;
    patience_.cancel();
  }
  for (Subscription* each : members_) each->advance();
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
