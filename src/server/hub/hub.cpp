#include "server/hub/hub.h"

#include <spdlog/spdlog.h>

#include <random>

#include "server/hub/client.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {
namespace {

std::string new_peer_id() {
  std::random_device random;
  return fmt::format("{}-{:08x}{:08x}", Hub::kPeerIdPrefix, random(), random());
}

}  // namespace

Hub::Hub(Loop& its_loop, const Options& its_options)
    : loop(its_loop),
      options(its_options),
      peer_id(new_peer_id()),
      channel(loop, options, peer_id,
              {[this](const std::string& digest, const std::optional<Heads>& heads) {
                 if (const auto room = rooms_.find(digest); room != rooms_.end()) room->second->hint(heads);
               },
               [this](ByteView messages) { hear_presence(messages); }, [this] { watch_.start_round(); }}),
      scheduler(*this),
      watch_(*this),
      folder_(*this),
      tidy_timer_(loop),
      stop_timer_(loop) {
  tidy();
}

Hub::~Hub() = default;

std::weak_ptr<Client> Hub::admit(Link& link, Identity identity) {
  return clients_.emplace_back(std::make_shared<Client>(*this, link, std::move(identity)));
}

std::shared_ptr<Room> Hub::room_of(const std::string& document_id) {
  std::string id = channel.catalog().has_uuids() ? uuid_of(document_id).value_or(document_id) : document_id;
  std::string digest = automerge::to_hex(automerge::sha256(id).view());
  if (const auto found = rooms_.find(digest); found != rooms_.end()) return found->second->shared_from_this();
  auto room = std::make_shared<Room>(*this, std::move(id), std::move(digest));
  rooms_.emplace(room->digest, room.get());
  metrics.documents = rooms_.size();
  return room;
}

void Hub::forget(const Room& room) {
  rooms_.erase(room.digest);
  metrics.documents = rooms_.size();
}

void Hub::hear_presence(ByteView messages) {
  for (automerge::Reader in(messages); !in.done();) {
    const auto room = rooms_.find(std::string(in.blob()));
    const Presence presence = Presence::decode(in);
    if (room != rooms_.end()) room->second->speak(presence, nullptr);
  }
}

// Clients end only here and in the scheduler's own steps, so never while a room goes through its members.
void Hub::tidy() {
  for (const std::shared_ptr<Client>& client : clients_) client->check_deadlines();
  std::erase_if(clients_,
                [](const auto& client) { return !client->is_connected() && !client->has_unsaved_edits(); });
  if (Clock::now() > speakers_tidied_at_ + 10s) {
    speakers_tidied_at_ = Clock::now();
    for (const auto& [digest, room] : rooms_) room->speakers.forget_silent();
  }
  tidy_timer_.set(200ms, [this] { tidy(); });
}

void Hub::stop(std::function<void()> on_stopped) {
  if (is_stopping()) return;
  on_stopped_ = std::move(on_stopped);
  finish_stopping(Clock::now() + 5s);
}

void Hub::finish_stopping(Time deadline) {
  const auto unsaved = std::ranges::count_if(clients_, &Client::has_unsaved_edits);
  if ((unsaved != 0 || !channel.has_sent_all()) && Clock::now() < deadline)
    return stop_timer_.set(10ms, [this, deadline] { finish_stopping(deadline); });
  if (unsaved != 0) spdlog::warn("{} clients will have to send edits again", unsaved);
  for (const std::shared_ptr<Client>& client : clients_)
    client->close(CloseCode::kStopping, "the server is stopping");
  on_stopped_();
}

}  // namespace pg_automerge::server
