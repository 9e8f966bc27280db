#include "server/database/connection.h"

#include <spdlog/spdlog.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "server/support/metrics.h"

namespace pg_automerge::server {
namespace {

// What comes before the target is a default that it may override.
auto with_settings(auto call, const std::string& target) {
  constexpr std::array<const char*, 8> kKeys = {
      "fallback_application_name", "keepalives_idle", "keepalives_interval", "keepalives_count",
      "tcp_user_timeout",          "dbname",          "client_encoding"};
  const std::array<const char*, 8> values = {"pg_automerge_sync", "10",  "2", "3", "15000",
                                             target.c_str(),      "UTF8"};
  return call(kKeys.data(), values.data(), 1);
}

std::string field_of(const PGresult* result, int code) {
  const char* value = PQresultErrorField(result, code);
  return value != nullptr ? value : "";
}

void log_notice(void* /*context*/, const PGresult* notice) {
  const bool is_warning = field_of(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING";
  spdlog::log(is_warning ? spdlog::level::warn : spdlog::level::debug, "the database says {:?}",
              field_of(notice, PG_DIAG_MESSAGE_PRIMARY));
}

}  // namespace

// libpq owns the descriptor.
struct Connection::Socket {
  Socket(Loop& loop, int number) : descriptor(loop, number) {}
  ~Socket() { descriptor.release(); }

  boost::asio::posix::stream_descriptor descriptor;
};

Connection::Connection(Loop& loop, std::string target, Events events)
    : loop_(loop), target_(std::move(target)), events_(std::move(events)), timer_(loop) {
  timer_.set(0s, [this] { connect(); });
}

Connection::~Connection() = default;

bool Connection::is_reachable() const {
  // Without a server to ask, the target itself is at fault.
  const PGPing answer = with_settings(PQpingParams, target_);
  return answer == PQPING_OK || answer == PQPING_NO_ATTEMPT;
}

void Connection::connect() {
  link_.reset(with_settings(PQconnectStartParams, target_));
  if (PQstatus(link_.get()) == CONNECTION_BAD) return lose(PQerrorMessage(link_.get()));
  timer_.set(10s, [this] { lose("timed out while connecting"); });
  await(Readiness::kWrite, &Connection::continue_connecting);
}

void Connection::continue_connecting() {
  // libpq may go on with another socket.
  socket_.reset();
  switch (PQconnectPoll(link_.get())) {
    case PGRES_POLLING_READING:
      return await(Readiness::kRead, &Connection::continue_connecting);
    case PGRES_POLLING_WRITING:
      return await(Readiness::kWrite, &Connection::continue_connecting);
    case PGRES_POLLING_OK:
      return configure();
    default:
      return lose(PQerrorMessage(link_.get()));
  }
}

void Connection::configure() {
  PQsetNoticeReceiver(link_.get(), log_notice, nullptr);
  if (PQsetnonblocking(link_.get(), 1) != 0 || PQenterPipelineMode(link_.get()) == 0)
    return lose(PQerrorMessage(link_.get()));
  is_up_ = true;
  ++metrics.database_connections;
  await(Readiness::kRead, &Connection::read);
  watch_for_silence();
  // To wait long for one locked row would keep this connection from every other document.
  const Statement settings{
      "SELECT pg_catalog.set_config('lock_timeout', '200ms', false),"
      " pg_catalog.set_config('statement_timeout',"
      "  coalesce(nullif(pg_catalog.current_setting('statement_timeout'), '0'), '30s'), false)"};
  run({.statements = {settings}, .done = [this](const Outcome& outcome) {
         if (outcome.failure) return lose(outcome.failure->message);
         events_.on_connected();
       }});
}

void Connection::await(Readiness readiness, void (Connection::*then)()) {
  using Descriptor = boost::asio::posix::stream_descriptor;
  if (!socket_) socket_ = std::make_unique<Socket>(loop_, PQsocket(link_.get()));
  socket_->descriptor.async_wait(
      readiness == Readiness::kRead ? Descriptor::wait_read : Descriptor::wait_write,
      [this, then, generation = generation_](boost::system::error_code /*error*/) {
        if (generation == generation_) (this->*then)();
      });
}

// Keepalives do not get past a proxy.
void Connection::watch_for_silence() {
  timer_.set(5s, [this] {
    if (running_ && Clock::now() - started_at_ > 60s) return lose("no answer in a minute");
    pause_ = {};
    watch_for_silence();
  });
}

void Connection::lose(const std::string& reason) {
  if (!link_) return;
  const std::string message = boost::trim_copy(reason);
  ++generation_;
  socket_.reset();
  link_.reset();
  expected_.clear();
  prepared_.clear();
  if (std::exchange(is_up_, false)) --metrics.database_connections;
  pause_ = std::clamp<Duration>(pause_ * 2, 50ms, 1s);
  timer_.set(pause_, [this] { connect(); });
  events_.on_lost(message);
  outcome_.failure = {.message = message};
  finish();
}

void Connection::run(Transaction transaction) {
  assert(is_idle());
  started_at_ = Clock::now();
  for (const Statement& statement : transaction.statements) send(transaction.role, statement);
  transaction.statements.clear();
  running_ = std::move(transaction);
  // Up to here, the statements are one transaction. If anything cannot be sent, read() will find the link
  // broken.
  PQpipelineSync(link_.get());
  flush();
}

void Connection::send(const std::string& role, const Statement& statement) {
  constexpr size_t kMostPrepared = 512;
  const int count = static_cast<int>(statement.parameters.size());
  auto prepared = prepared_.find({role, statement.sql});
  if (prepared == prepared_.end()) {
    if (prepared_.size() < kMostPrepared)
      prepared = prepared_.emplace(std::pair(role, statement.sql), std::to_string(++names_used_)).first;
    PQsendPrepare(link_.get(), prepared != prepared_.end() ? prepared->second.c_str() : "",
                  statement.sql.c_str(), 0, nullptr);
    expected_.emplace_back(prepared);
  }
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const std::string& parameter : statement.parameters) {
    values.push_back(parameter.data());
    sizes.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> binary(count, 1);
  PQsendQueryPrepared(link_.get(), prepared != prepared_.end() ? prepared->second.c_str() : "", count,
                      values.data(), sizes.data(), binary.data(), 1);
  expected_.emplace_back();
}

void Connection::flush() {
  const int status = PQflush(link_.get());
  if (status == 1) await(Readiness::kWrite, &Connection::flush);
  // While it waited to write, libpq may have read what the socket would otherwise announce.
  if (status < 0 || (running_ && PQisBusy(link_.get()) == 0)) {
    defer(loop_, [this, generation = generation_] {
      if (generation == generation_) consume();
    });
  }
}

void Connection::read() {
  await(Readiness::kRead, &Connection::read);
  consume();
}

void Connection::consume() {
  const uint64_t generation = generation_;
  if (PQconsumeInput(link_.get()) == 0) return lose(PQerrorMessage(link_.get()));
  while (generation == generation_ && running_ && PQisBusy(link_.get()) == 0) {
    if (PQstatus(link_.get()) == CONNECTION_BAD) return lose(PQerrorMessage(link_.get()));
    if (PGresult* result = PQgetResult(link_.get())) take(Rows(result));
  }
  while (generation == generation_) {
    const Owned<PGnotify, PQfreemem> notification(PQnotifies(link_.get()));
    if (!notification) break;
    if (events_.on_notification) events_.on_notification(*notification);
  }
}

void Connection::take(Rows result) {
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_PIPELINE_SYNC) return finish();
  const bool is_good = status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK;
  if (!is_good && !outcome_.failure) {
    outcome_.failure = {field_of(result.get(), PG_DIAG_SQLSTATE),
                        field_of(result.get(), PG_DIAG_MESSAGE_PRIMARY), outcome_.results.size()};
  }
  // A commit has a result only if it fails.
  if (expected_.empty()) return;
  const std::optional<Prepared::iterator> prepared = expected_.front();
  expected_.pop_front();
  if (prepared && !is_good && *prepared != prepared_.end()) prepared_.erase(*prepared);
  if (!prepared && is_good) outcome_.results.push_back(std::move(result));
}

void Connection::finish() {
  const Outcome outcome = std::exchange(outcome_, {});
  const std::optional<Transaction> transaction = std::exchange(running_, std::nullopt);
  if (!transaction) return;
  ++metrics.transactions;
  metrics.transaction_microseconds += (Clock::now() - started_at_) / 1us;
  transaction->done(outcome);
}

}  // namespace pg_automerge::server
