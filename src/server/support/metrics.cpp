#include "server/support/metrics.h"

#include <spdlog/fmt/fmt.h>

namespace pg_automerge::server {

std::string Metrics::render() const {
  std::string text;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += fmt::format("# HELP {0}{1} {2}\n# TYPE {0}{1} {3}\n{0}{1} {4}\n", "pg_automerge_sync_", name,
                        help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("connections", connections, "Clients that are connected");
  add("documents", documents, "Documents that any client has open");
  add("subscriptions", subscriptions, "Open documents, counted for each client");
  add("queued_bytes", queued_bytes, "Output that waits for clients");
  add("database_connections", database_connections, "Connections to the database that are up");
  add("messages_received_total", messages_received, "Messages from clients");
  add("messages_sent_total", messages_sent, "Messages to clients");
  add("received_bytes_total", received_bytes, "Bytes of messages from clients");
  add("sent_bytes_total", sent_bytes, "Bytes of messages to clients");
  add("logins_refused_total", logins_refused, "Connections refused for their token, role or origin");
  add("saves_total", saves, "Saves that have committed, each of one edit or more");
  add("refusals_total", refusals, "Refusals sent to clients");
  add("reads_total", reads, "Reads of a document for a client");
  add("retries_total", retries, "Saves and reads that were put off after a failure");
  add("transactions_total", transactions, "Transactions of any kind");
  add("transaction_seconds_total", static_cast<double>(transaction_microseconds) / 1e6,
      "The time that they took");
  add("folds_total", folds, "Idle logs that were folded");
  add("presence_relayed_total", presence_relayed, "Presence messages that were passed on");
  add("presence_dropped_total", presence_dropped, "Presence messages that a right or a limit stopped");
  return text;
}

}  // namespace pg_automerge::server
