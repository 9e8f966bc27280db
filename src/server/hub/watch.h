#pragma once

#include <deque>
#include <map>

#include "server/database/transaction.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

class Client;
class Hub;
class Subscription;

// Polls the heads of all open documents, as each client. That renews leases, and finds what no notification
// has told: a right that has changed, a restore, or a save whose writer died before it could announce it.
class Watch {
 public:
  explicit Watch(Hub& hub);

  // At once, for each identity whose last round is over. So one with a slow policy holds up no other.
  void start_round();

 private:
  // One statement, for one identity.
  struct Poll {
    std::vector<std::shared_ptr<Client>> clients;
    std::vector<Subscription*> subscriptions;
  };

  void poll_next();
  void poll(const Hash& identity);
  static void report(const Poll& poll, const Outcome& outcome, Time asked_at);

  Hub& hub_;
  Timer timer_;
  std::map<Hash, std::vector<Poll>>
      polls_;  // that each identity has left, of which only the last may be running
  std::deque<Hash> line_;
  size_t running_ = 0;
};

}  // namespace pg_automerge::server
