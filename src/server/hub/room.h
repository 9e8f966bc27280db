#pragma once

#include <list>

#include "server/hub/presence.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

class Hub;
class Subscription;

// The clients that have one document open, and the heads that it last had. Statements on it take turns, as
// its writers would at the row in any case, but a slow read lets the others pass. So that the heads never go
// back, a result sets them only if nothing else has since its statement began.
class Room : public std::enable_shared_from_this<Room> {
 public:
  using Seat = std::list<Subscription*>::iterator;
  // The room's counts as a statement began.
  struct Turn {
    uint64_t hints;
    uint64_t moves;
  };

  Room(Hub& hub, std::string row_id, std::string id_digest);
  ~Room();

  Seat join(Subscription& member) { return members_.insert(members_.end(), &member); }
  void leave(Seat seat) { members_.erase(seat); }

  [[nodiscard]] const Heads& heads() const { return heads_; }
  // Whether there is reason to think that the document has other heads now.
  [[nodiscard]] bool is_stale() const { return is_stale_; }
  [[nodiscard]] bool is_busy() const { return holder_ != nullptr; }

  // From a notification or a poll, which may be older than our heads.
  void hint(const std::optional<Heads>& heads);

  // A member's statement starts. It then waits for its next turn behind the others.
  Turn occupy(Seat seat, bool is_save);
  // These two come before release().
  void note_saved(Subscription& writer, Turn turn, ByteView changes, Hashes heads);
  void note_answered(Subscription& asker, Turn turn, ByteView question, const SharedBytes& message);
  void release(const Subscription& member);

  // `source` is null if it comes from another instance.
  void speak(const Presence& presence, const Subscription* source);

  const std::string id;
  const std::string digest;
  Speakers speakers;

 private:
  bool take_heads(Turn turn, Hashes heads);

  Hub& hub_;
  std::list<Subscription*> members_;
  Heads heads_;
  bool is_stale_ = false;
  Turn counts_{};
  const Subscription* holder_ = nullptr;
  Timer patience_;
};

}  // namespace pg_automerge::server
