#pragma once

#include <deque>
#include <map>

#include "server/auth/identity.h"
#include "server/hub/link.h"
#include "server/hub/subscription.h"
#include "server/support/allowance.h"
#include "server/wire/envelope.h"

namespace pg_automerge::server {

// One connection's side of automerge-repo's protocol. It outlives its link until the edits that it has sent
// are stored.
class Client : public std::enable_shared_from_this<Client> {
 public:
  Client(Hub& hub, Link& link, Identity who);
  ~Client();

  // For the link.
  void receive(ByteView message);
  [[nodiscard]] bool wants_input() const;
  void note_drained();
  void note_disconnected();

  [[nodiscard]] Route route() const;
  [[nodiscard]] bool is_connected() const { return link_ != nullptr; }
  // False while too much is queued. What it misses meanwhile, it fetches afterwards.
  [[nodiscard]] bool may_send() const;
  void send(Frame frame);
  void refuse(ByteView document_id, ByteView sqlstate, ByteView message, Hashes heads);
  // A missing grant looks like an absent document to the client, so only the log can tell.
  void note_denied_read(ByteView reason);
  void close(CloseCode code, ByteView reason);

  // Closes it if its token has expired, or it is late in joining.
  void check_deadlines();
  void note_progress();
  [[nodiscard]] bool has_unsaved_edits() const { return waiting_bytes != 0 && !is_abandoned(); }
  [[nodiscard]] bool is_abandoned() const { return !is_connected() && Clock::now() > deadline_; }

  using Subscriptions = std::map<std::string, Subscription, std::less<>>;
  [[nodiscard]] Subscriptions& subscriptions() { return subscriptions_; }

  const Identity identity;
  // Its subscriptions' totals: what waits for the database, and what is kept for as long as the client stays.
  size_t waiting_bytes = 0;
  size_t kept_bytes = 0;

  // For the scheduler.
  std::deque<Subscription*> line;
  bool is_in_line = false;
  bool has_transaction = false;

 private:
  enum class Stage { kNew, kLoggingIn, kJoined };

  void join(const Envelope& envelope);
  void log_in();
  void sync(const Envelope& envelope);
  void speak(const Envelope& envelope);

  Hub& hub_;
  Link* link_;
  Stage stage_ = Stage::kNew;
  Time deadline_;  // for joining, and once it has left, for storing its edits
  Timer retry_;
  std::string peer_id_;
  bool has_been_denied_ = false;
  Subscriptions subscriptions_;
  Allowance presence_allowance_;
};

}  // namespace pg_automerge::server
