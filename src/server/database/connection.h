#pragma once

#include <deque>
#include <map>

#include "server/database/transaction.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

// A connection that never blocks, and connects again whenever it is lost. A transaction takes one round trip,
// in libpq's pipeline mode. It must outlive the running of its loop.
class Connection {
 public:
  struct Events {
    std::function<void()> on_connected;
    // Also after each failure to connect.
    std::function<void(const std::string& reason)> on_lost;
    std::function<void(const PGnotify&)> on_notification;
  };

  Connection(Loop& loop, std::string target, Events events);
  ~Connection();

  [[nodiscard]] bool is_up() const { return is_up_; }
  [[nodiscard]] bool is_idle() const { return is_up_ && !running_; }
  [[nodiscard]] int process_id() const { return PQbackendPID(link_.get()); }
  // Blocks. Whether the database takes connections, though perhaps not ours.
  [[nodiscard]] bool is_reachable() const;

  // It must be idle.
  void run(Transaction transaction);
  // Drops it, to start over.
  void lose(const std::string& reason);

 private:
  struct Socket;
  enum class Readiness { kRead, kWrite };

  void connect();
  void continue_connecting();
  void configure();
  void await(Readiness readiness, void (Connection::*then)());
  void watch_for_silence();
  void send(const std::string& role, const Statement& statement);
  void flush();
  void read();
  void consume();
  void take(Rows result);
  void finish();

  Loop& loop_;
  const std::string target_;
  const Events events_;
  Owned<PGconn, PQfinish> link_;
  std::unique_ptr<Socket> socket_;
  uint64_t generation_ = 0;  // tells the waits of a lost link from the present ones
  bool is_up_ = false;
  Timer timer_;
  Duration pause_{};

  // Names by role and text.
  using Prepared = std::map<std::pair<std::string, std::string>, std::string>;
  Prepared prepared_;
  uint64_t names_used_ = 0;

  std::optional<Transaction> running_;
  Time started_at_;
  // For each result to come, the statement that it confirms as prepared, or nothing if it has rows.
  std::deque<std::optional<Prepared::iterator>> expected_;
  Outcome outcome_;
};

}  // namespace pg_automerge::server
