#pragma once

#include <list>

#include "server/hub/presence.h"

namespace pg_automerge::server {

class Hub;
class Subscription;

// The clients that have one document open, and the heads that it last had. Only one statement on it runs at a
// time, so that those heads never go back. Its writers would take turns at the row in any case.
class Room : public std::enable_shared_from_this<Room> {
 public:
  using Seat = std::list<Subscription*>::iterator;

  Room(Hub& hub, std::string row_id, std::string id_digest);
  ~Room();

  Seat join(Subscription& member) { return members_.insert(members_.end(), &member); }
  void leave(Seat seat) { members_.erase(seat); }

  [[nodiscard]] const Heads& heads() const { return heads_; }
  // Whether there is reason to think that the document has other heads now.
  [[nodiscard]] bool is_stale() const { return is_stale_; }
  [[nodiscard]] bool is_busy() const { return is_busy_; }

  // From a notification or a poll, which may be older than our heads.
  void hint(const std::optional<Heads>& heads);

  // A member's statement starts. It then waits for its next turn behind the others.
  void occupy(Seat seat);
  // These two come before release().
  void note_saved(Subscription& writer, ByteView changes, Hashes heads);
  void note_answered(ByteView question, const SharedBytes& message, Subscription& asker);
  void release();

  // `source` is null if it comes from another instance.
  void speak(const Presence& presence, const Subscription* source);

  const std::string id;
  const std::string digest;
  Speakers speakers;

 private:
  Hub& hub_;
  std::list<Subscription*> members_;
  Heads heads_;
  bool is_stale_ = false;
  bool is_busy_ = false;
  bool has_hint_since_occupied_ = false;
};

}  // namespace pg_automerge::server
