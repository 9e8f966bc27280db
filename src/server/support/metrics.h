#pragma once

#include <cstdint>
#include <string>

namespace pg_automerge::server {

// metrics.cpp describes each.
struct Metrics {
  uint64_t connections = 0;
  uint64_t documents = 0;
  uint64_t subscriptions = 0;
  uint64_t queued_bytes = 0;
  uint64_t database_connections = 0;

  uint64_t messages_received = 0;
  uint64_t messages_sent = 0;
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
  uint64_t logins_refused = 0;
  uint64_t saves = 0;
  uint64_t refusals = 0;
  uint64_t reads = 0;
  uint64_t retries = 0;
  uint64_t transactions = 0;
  uint64_t transaction_microseconds = 0;
  uint64_t folds = 0;
  uint64_t presence_relayed = 0;
  uint64_t presence_dropped = 0;

  // In Prometheus's text format.
  [[nodiscard]] std::string render() const;
};

inline Metrics metrics;

}  // namespace pg_automerge::server
