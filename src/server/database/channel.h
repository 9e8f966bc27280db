#pragma once

#include <map>

#include "server/database/catalog.h"
#include "server/database/cipher.h"
#include "server/database/connection.h"
#include "server/support/options.h"

namespace pg_automerge::server {

// The connection that listens, and that notifies for all the others: a save that notified would hold a lock
// on the whole cluster until it is on disk. Whatever is lost here, the listeners' polls make up for.
class Channel {
 public:
  struct Events {
    // `digest` is hex. The heads are unknown for a removal, or if there are many.
    std::function<void(const std::string& digest, const std::optional<Heads>& heads)> on_change;
    // What other instances have broadcast, several messages at a time.
    std::function<void(ByteView messages)> on_broadcast;
    std::function<void()> on_ready;
  };

  // The loop throws if the first inspection finds the database unfit.
  Channel(Loop& loop, const Options& options, std::string instance_id, Events events);

  [[nodiscard]] bool is_ready() const { return is_ready_; }
  [[nodiscard]] bool has_catalog() const { return catalog_.has_value(); }
  [[nodiscard]] const Catalog& catalog() const { return catalog_.value(); }
  [[nodiscard]] bool has_sent_all() const {
    return !is_ready_ || (announcements_.empty() && connection_.is_idle());
  }

  void announce(const std::string& digest, Hashes heads);
  // To the other instances with this login and table, and nobody else. It is dropped if too much is waiting.
  void broadcast(ByteView message);

 private:
  void inspect();
  void listen(Catalog catalog);
  void give_up(const Failure& failure);
  void report_loss(const std::string& reason);
  void send_soon();
  void send();
  void hear(const PGnotify& notification);
  void hear_change(ByteView payload) const;
  void hear_piece(int process_id, ByteView piece);

  const Options& options_;
  const std::string instance_id_;
  const Events events_;
  Connection connection_;
  std::optional<Catalog> catalog_;
  std::optional<Cipher> cipher_;
  bool is_ready_ = false;
  int refusals_at_start_ = 0;
  std::string last_complaint_;

  Timer timer_;
  Time sent_at_;
  Time send_at_;
  std::map<std::string, Heads> announcements_;
  Bytes broadcasts_;
  uint64_t broadcast_count_ = 0;

  // A transaction's notifications arrive together, so one broadcast is incomplete at most.
  std::string pieces_;
  int pieces_from_ = 0;
  std::map<std::string, uint64_t, std::less<>> counts_heard_;  // by instance, against replays
};

}  // namespace pg_automerge::server
