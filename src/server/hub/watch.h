#pragma once

#include "server/database/transaction.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

class Client;
class Hub;
class Subscription;

// Polls the heads of all open documents, as each client. That renews leases, and finds what no notification has
// told: a right that has changed, a restore, or a save whose writer died before it could announce it.
class Watch {
 public:
  explicit Watch(Hub& hub);

  // At once, unless a round is under way.
  void start_round();

 private:
  // One statement, for one identity.
  struct Poll {
    std::vector<std::shared_ptr<Client>> clients;
    std::vector<Subscription*> subscriptions;
  };

  void poll_next();
  static void report(const Poll& poll, const Outcome& outcome, Time asked_at);

  Hub& hub_;
  Timer timer_;
  Time round_started_at_;
  std::vector<Poll> polls_;  // that this round has left
};

}  // namespace pg_automerge::server
