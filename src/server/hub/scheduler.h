#pragma once

#include <list>

#include "server/database/connection.h"

namespace pg_automerge::server {

class Client;
class Hub;
class Subscription;

// Shares the pool of connections. Clients take turns, with one transaction each, so a client with much to do
// delays only itself. PostgreSQL writes the commits of several connections to disk together.
class Scheduler {
 public:
  explicit Scheduler(Hub& hub);

  [[nodiscard]] bool is_up() const { return std::ranges::any_of(pool_, &Connection::is_up); }

  // It gets a turn, unless its room is busy by then. The room advances it again when it is free.
  void line_up(Subscription& subscription);
  // Work that is no subscription's. It alternates with theirs.
  void submit(Transaction transaction);

 private:
  // Saves that commit together, or any one statement. All have one identity.
  struct Batch {
    std::vector<std::shared_ptr<Client>> clients;
    std::vector<std::pair<Subscription*, Statement>> work;
    bool is_full = false;
    bool is_retry = false;
  };

  void line_up(Client& client);
  void dispatch_soon();
  void dispatch();
  std::optional<Transaction> next_turn();
  void take_work(const std::shared_ptr<Client>& client, Batch& batch);
  Transaction transaction_for(Batch batch);
  void finish(const Batch& batch, const Outcome& outcome);

  Hub& hub_;
  std::list<Connection> pool_;
  std::deque<std::shared_ptr<Client>> line_;
  std::deque<Transaction> submitted_;
  bool is_turn_of_submitted_ = false;
  bool will_dispatch_ = false;
  size_t retries_running_ = 0;
};

}  // namespace pg_automerge::server
