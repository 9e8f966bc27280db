#include "server/database/channel.h"

#include <spdlog/spdlog.h>

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "automerge/encoding/leb128.h"

namespace pg_automerge::server {
namespace {

// A broadcast is sealed, and cut into pieces that each start with one of these.
//
//   instance id | count of its broadcasts | messages
constexpr char kMorePieces = '+';
constexpr char kLastPiece = '.';
constexpr size_t kPieceSize = 7900;
constexpr size_t kLargestBroadcast = 4 << 20;

constexpr size_t kMostHeadsInPayload = 64;
constexpr Duration kPause = 10ms;
constexpr Duration kHeartbeat = 5s;

Statement notify(ByteView channel, const nlohmann::json& payloads) {
  return {fmt::format("SELECT pg_catalog.count(pg_catalog.pg_notify('{}', payload))"
                      " FROM pg_catalog.json_array_elements_text($1) AS payload",
                      channel),
          {payloads.dump()}};
}

// As automerge_store.announce() would send it, which only a client's role could call.
std::string announcement(const std::string& table, const std::string& digest, Hashes heads) {
  nlohmann::json payload = {{"op", "save"}, {"digest", digest}, {"heads", nullptr}};
  for (const Hash& head : heads.size() > kMostHeadsInPayload ? Hashes() : heads)
    payload["heads"].push_back(automerge::to_hex(head.view()));
  if (!table.empty()) payload["table"] = table;
  return payload.dump();
}

}  // namespace

Channel::Channel(Loop& loop, const Options& options, std::string instance_id, Events events)
    : options_(options),
      instance_id_(std::move(instance_id)),
      events_(std::move(events)),
      connection_(loop, options.database,
                  {[this] { inspect(); }, [this](const std::string& reason) { report_loss(reason); },
                   [this](const PGnotify& notification) { hear(notification); }}),
      timer_(loop) {}

void Channel::inspect() {
  connection_.run(
      {.statements = {Catalog::inspection(options_.table)}, .done = [this](const Outcome& outcome) {
         if (outcome.failure) return give_up(*outcome.failure);
         try {
           listen({options_.table, outcome.results[0]});
         } catch (const std::runtime_error& error) {
           give_up({"55000", error.what()});
         }
       }});
}

void Channel::listen(Catalog catalog) {
  Transaction transaction{
      .statements = {catalog.secret(), {"LISTEN automerge_store"}, {"LISTEN automerge_sync"}}};
  if (!catalog_ && !options_.anon_role.empty())
    transaction.statements.push_back(catalog.as({options_.anon_role, "{}"}).statements[0]);
  transaction.done = [this, catalog = std::move(catalog)](const Outcome& outcome) {
    if (outcome.failure) return give_up(*outcome.failure);
    catalog_ = catalog;
    cipher_.emplace(automerge::sha256(std::string(outcome.results[0].bytes(0)) + catalog.table()));
    is_ready_ = true;
    last_complaint_.clear();
    spdlog::info("serving {}", catalog.table().empty() ? "the built-in store" : catalog.table());
    send();
    events_.on_ready();
  };
  connection_.run(std::move(transaction));
}

// Later on, the database may be in the middle of a restore.
void Channel::give_up(const Failure& failure) {
  if (!catalog_ && !failure.is_transient()) throw std::runtime_error(failure.message);
  connection_.lose(failure.message);
}

void Channel::report_loss(const std::string& reason) {
  // Once is not enough, since the database may have come up just after the attempt.
  constexpr int kMostRefusalsAtStart = 3;
  is_ready_ = false;
  timer_.cancel();
  if (!catalog_) {
    refusals_at_start_ = connection_.is_reachable() ? refusals_at_start_ + 1 : 0;
    if (refusals_at_start_ == kMostRefusalsAtStart) throw std::runtime_error(fmt::format("{:?}", reason));
  }
  if (std::exchange(last_complaint_, reason) != reason)
    spdlog::warn("waiting for the database: {:?}", reason);
}

void Channel::announce(const std::string& digest, Hashes heads) {
  if (!is_ready_) return;
  announcements_[digest].assign_range(heads);
  send_soon();
}

void Channel::broadcast(ByteView message) {
  if (!is_ready_ || broadcasts_.size() + message.size() > kLargestBroadcast / 2) return;
  broadcasts_.append(message);
  send_soon();
}

void Channel::send_soon() {
  if (!is_ready_ || !connection_.is_idle()) return;
  const Time due = sent_at_ + (announcements_.empty() && broadcasts_.empty() ? kHeartbeat : kPause);
  if (timer_.is_set() && send_at_ <= due) return;
  send_at_ = due;
  timer_.set(due - Clock::now(), [this] { send(); });
}

void Channel::send() {
  nlohmann::json changes = nlohmann::json::array();
  for (const auto& [digest, heads] : std::exchange(announcements_, {}))
    changes.push_back(announcement(catalog().table(), digest, heads));
  Transaction transaction{.statements = {notify("automerge_store", changes)}};
  if (!broadcasts_.empty()) {
    Bytes bytes;
    automerge::append_blob(bytes, instance_id_);
    automerge::append_unsigned(bytes, ++broadcast_count_);
    bytes.append(std::exchange(broadcasts_, {}).view());
    const std::string sealed = cipher_->seal(bytes.view());
    nlohmann::json pieces;
    for (size_t start = 0; start < sealed.size(); start += kPieceSize)
      pieces.push_back((start + kPieceSize < sealed.size() ? kMorePieces : kLastPiece) +
                       sealed.substr(start, kPieceSize));
    transaction.statements.push_back(notify("automerge_sync", pieces));
  }
  transaction.done = [this](const Outcome& outcome) {
    if (outcome.failure && is_ready_) spdlog::warn("could not notify: {:?}", outcome.failure->message);
    send_soon();
  };
  sent_at_ = Clock::now();
  connection_.run(std::move(transaction));
}

void Channel::hear(const PGnotify& notification) {
  if (!is_ready_ || notification.be_pid == connection_.process_id()) return;
  if (notification.relname == ByteView("automerge_store")) return hear_change(notification.extra);
  hear_piece(notification.be_pid, notification.extra);
}

void Channel::hear_change(ByteView payload) const {
  std::string digest;
  std::optional<Heads> heads;
  try {
    const nlohmann::json change = nlohmann::json::parse(payload);
    if (change.value("table", "") != catalog().table()) return;
    digest = change.at("digest");
    if (change.contains("heads") && change.at("heads").is_array()) {
      for (heads.emplace(); const nlohmann::json& head : change.at("heads"))
        boost::algorithm::unhex(head.get<std::string>())
            .copy(heads->emplace_back().bytes.data(), sizeof(Hash));
    }
  } catch (const std::exception&) {
    // Any role can send anything.
    return;
  }
  events_.on_change(digest, heads);
}

void Channel::hear_piece(int process_id, ByteView piece) {
  if (std::exchange(pieces_from_, process_id) != process_id || pieces_.size() > kLargestBroadcast)
    pieces_.clear();
  if (piece.empty()) return;
  pieces_.append(piece.substr(1));
  if (piece.front() == kMorePieces) return;
  const std::optional<std::string> bytes = cipher_->open(std::exchange(pieces_, {}));
  if (!bytes) return;
  automerge::Reader in(*bytes);
  const std::string instance(in.blob());
  const uint64_t count = in.exact_unsigned();
  if (instance == instance_id_ || count <= counts_heard_[instance]) return;
  counts_heard_[instance] = count;
  events_.on_broadcast(in.rest());
}

}  // namespace pg_automerge::server
