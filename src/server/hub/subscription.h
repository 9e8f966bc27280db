#pragma once

#include "automerge/sync/peer.h"
#include "server/database/transaction.h"
#include "server/hub/edit_queue.h"
#include "server/hub/room.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

class Client;

// One client's interest in one document: what it may see, what it is owed, and what it has sent.
//
// Nothing of the document goes to the client without a lease, which is the database's recent word that the
// client may read it. The one exception is the acknowledgement of its own save.
class Subscription {
 public:
  Subscription(Hub& hub, Client& owner, std::string document_id, std::shared_ptr<Room> shared_room);
  ~Subscription();

  // From the client. The message is well formed.
  void receive(ByteView message, bool is_request);
  void speak(Presence presence);

  // Sends what needs no statement, and asks the scheduler for a turn if more is to be done.
  void advance();

  // For the scheduler. Each start() is followed by one of the next three.
  enum class Work { kNone, kSave, kAnswer, kTryEditing };
  [[nodiscard]] Work next_work() const;
  [[nodiscard]] bool may_share_transaction() const;
  [[nodiscard]] bool is_retrying() const { return failures_ != 0; }
  Statement start();
  void succeed(const Rows& result);
  void fail(const Failure& failure);
  void try_again_alone();
  void pause(Duration delay);

  // For the room.
  [[nodiscard]] bool is_due() const { return peer_.is_due(room->heads()); }
  [[nodiscard]] bool takes_relay_from(Hashes before) const {
    return is_listening() && peer_.takes_relay_from(before);
  }
  [[nodiscard]] bool would_ask(ByteView question) const;
  void deliver(SharedBytes message, Hashes heads);
  void acknowledge();
  void note_news();
  void hear(const Presence& presence);

  // For the watch. `heads` are null if the client could not see the document.
  [[nodiscard]] bool is_watched() const { return access_ == Access::kVisible || access_ == Access::kAbsent; }
  void note_poll(const Heads* heads, Time asked_at);

  Client& client;
  const std::shared_ptr<Room> room;
  bool is_in_line = false;  // for the scheduler

 private:
  enum class Access { kUnknown, kVisible, kAbsent, kImpossible };

  [[nodiscard]] bool has_lease() const { return access_ == Access::kVisible && Clock::now() < lease_until_; }
  [[nodiscard]] bool may_deliver() const;
  [[nodiscard]] bool is_listening() const { return running_ == Work::kNone && may_deliver(); }
  [[nodiscard]] bool awaits_verdict_on_presence() const;
  void read(ByteView message, bool is_request);
  void note_saved(const Rows& result);
  void note_refused(const Failure& failure);
  void note_answered(ByteView message);
  void note_absent();
  void note_right_to_edit(bool may_edit);
  void remind();
  void pass_on_presence();
  void finish();
  void account();

  Hub& hub_;
  const std::string document_id_;  // as the client calls it
  const Room::Seat seat_;
  automerge::sync::Peer peer_;
  EditQueue edits_;
  bool has_lost_edits_ = false;

  Access access_ = Access::kUnknown;
  Time lease_until_;
  bool wants_check_ = true;
  bool awaits_verdict_ = false;  // it has nothing, and has asked for the document
  int checks_on_news_ = 0;       // that it has left until the next poll, while it cannot see the document

  std::vector<Presence> unspoken_;
  bool may_edit_ = false;
  Time may_edit_known_until_;

  Work running_ = Work::kNone;
  Work last_work_ = Work::kNone;
  Time started_at_;
  Room::Turn turn_{};
  std::string input_;  // the changes or the question
  // Messages wait here while a statement runs, so that its outcome meets the state that it started from.
  std::vector<std::pair<Bytes, bool>> unread_;
  size_t unread_bytes_ = 0;
  bool must_run_alone_ = false;
  int failures_ = 0;
  Timer pause_;

  // As the client's totals have them.
  size_t waiting_bytes_ = 0;
  size_t kept_bytes_ = 0;
};

}  // namespace pg_automerge::server
