#pragma once

#include <unordered_map>

#include "server/database/channel.h"
#include "server/hub/folder.h"
#include "server/hub/link.h"
#include "server/hub/scheduler.h"
#include "server/hub/watch.h"

namespace pg_automerge::server {

class Room;

// All that lies between the sockets and the database. It must outlive every client.
class Hub {
 public:
  static constexpr ByteView kPeerIdPrefix = "pg-automerge-sync";

  Hub(Loop& its_loop, const Options& its_options);
  ~Hub();

  [[nodiscard]] bool is_healthy() const { return channel.is_ready() && scheduler.is_up() && !is_stopping(); }
  [[nodiscard]] bool is_stopping() const { return static_cast<bool>(on_stopped_); }

  // The client lasts until the link has told it of its end, or it has closed the link.
  std::weak_ptr<Client> admit(Link& link, Identity identity);
  [[nodiscard]] const std::vector<std::shared_ptr<Client>>& clients() const { return clients_; }

  std::shared_ptr<Room> room_of(const std::string& document_id);
  void forget(const Room& room);

  // Takes no more input, stores what it has, and closes every link.
  void stop(std::function<void()> on_stopped);

  Loop& loop;
  const Options& options;
  // Each instance has its own, so that a client can be connected to several.
  const std::string peer_id;

 private:
  // By digest. Declared here so that it outlives the members below, which hold clients and thus rooms.
  std::unordered_map<std::string, Room*> rooms_;
  std::function<void()> on_stopped_;

 public:
  Channel channel;
  Scheduler scheduler;

 private:
  void hear_presence(ByteView messages);
  void tidy();
  void finish_stopping(Time deadline);

  std::vector<std::shared_ptr<Client>> clients_;
  Watch watch_;
  Folder folder_;
  Timer tidy_timer_;
  Timer stop_timer_;
  Time speakers_tidied_at_;
};

}  // namespace pg_automerge::server
