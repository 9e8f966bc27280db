#include "server/hub/scheduler.h"

#include <spdlog/spdlog.h>

#include "server/hub/client.h"
#include "server/hub/hub.h"

namespace pg_automerge::server {
namespace {

// Each save holds its row, and keeps its client waiting, until the last is done.
constexpr size_t kLargestBatch = 16;
constexpr size_t kMostClientsSearched = 64;

}  // namespace

Scheduler::Scheduler(Hub& hub) : hub_(hub) {
  const Connection::Events events{
      [this] { dispatch_soon(); },
      [](const std::string& reason) { spdlog::debug("lost a connection: {:?}", reason); }};
  while (pool_.size() < hub.options.pool) pool_.emplace_back(hub.loop, hub.options.database, events);
}

void Scheduler::line_up(Subscription& subscription) {
  if (!std::exchange(subscription.is_in_line, true)) subscription.client.line.push_back(&subscription);
  line_up(subscription.client);
}

void Scheduler::line_up(Client& client) {
  if (client.has_transaction || client.line.empty() || std::exchange(client.is_in_line, true)) return;
  line_.push_back(client.shared_from_this());
  dispatch_soon();
}

void Scheduler::submit(Transaction transaction) {
  submitted_.push_back(std::move(transaction));
  dispatch_soon();
}

void Scheduler::dispatch_soon() {
  if (!std::exchange(will_dispatch_, true)) defer(hub_.loop, [this] { dispatch(); });
}

void Scheduler::dispatch() {
  will_dispatch_ = false;
  for (Connection& connection : pool_) {
    if (!connection.is_idle()) continue;
    is_turn_of_submitted_ = !is_turn_of_submitted_;
    std::optional<Transaction> transaction;
    if (submitted_.empty() || !is_turn_of_submitted_) transaction = next_turn();
    if (!transaction && submitted_.empty()) return;
    if (!transaction) {
      transaction = std::move(submitted_.front());
      submitted_.pop_front();
    }
    transaction->done = [this, done = std::move(transaction->done)](const Outcome& outcome) {
      done(outcome);
      dispatch_soon();
    };
    connection.run(std::move(*transaction));
  }
}

std::optional<Transaction> Scheduler::next_turn() {
  Batch batch;
  while (batch.work.empty()) {
    if (line_.empty()) return std::nullopt;
    const std::shared_ptr<Client> client = std::move(line_.front());
    line_.pop_front();
    client->is_in_line = false;
    take_work(client, batch);
  }
  for (size_t i = 0; i < std::min(line_.size(), kMostClientsSearched) && !batch.is_full; ++i) {
    if (line_[i]->identity.key == batch.clients.front()->identity.key) take_work(line_[i], batch);
  }
  return transaction_for(std::move(batch));
}

void Scheduler::take_work(const std::shared_ptr<Client>& client, Batch& batch) {
  if (client->has_transaction) return;
  while (!client->line.empty() && !batch.is_full) {
    Subscription& subscription = *client->line.front();
    const bool has_work =
        !subscription.room->is_busy() && subscription.next_work() != Subscription::Work::kNone;
    const bool may_share = has_work && subscription.may_share_transaction();
    if (has_work && !may_share && !batch.work.empty()) return;
    client->line.pop_front();
    subscription.is_in_line = false;
    if (!has_work) continue;
    // Those that wait for locked rows leave half of the pool to the others.
    if (subscription.is_retrying() && retries_running_ >= std::max<size_t>(pool_.size() / 2, 1)) {
      subscription.pause(50ms);
      continue;
    }
    if (!std::exchange(client->has_transaction, true)) batch.clients.push_back(client);
    batch.is_retry = subscription.is_retrying();
    batch.work.emplace_back(&subscription, subscription.start());
    batch.is_full = !may_share || batch.work.size() == kLargestBatch;
  }
}

Transaction Scheduler::transaction_for(Batch batch) {
  // So that batches cannot deadlock.
  std::ranges::sort(batch.work, {}, [](const auto& work) -> ByteView { return work.first->room->id; });
  Transaction transaction = hub_.channel.catalog().as(batch.clients.front()->identity);
  for (auto& [subscription, statement] : batch.work) transaction.statements.push_back(std::move(statement));
  retries_running_ += batch.is_retry ? 1 : 0;
  transaction.done = [this, batch = std::move(batch)](const Outcome& outcome) { finish(batch, outcome); };
  return transaction;
}

void Scheduler::finish(const Batch& batch, const Outcome& outcome) {
  retries_running_ -= batch.is_retry ? 1 : 0;
  for (size_t i = 0; i < batch.work.size(); ++i) {
    Subscription& subscription = *batch.work[i].first;
    if (!outcome.failure) {
      subscription.succeed(outcome.results[i + 1]);
    } else if (batch.work.size() > 1) {
      subscription.try_again_alone();
    } else {
      if (Catalog::is_bad_role(*outcome.failure))
        subscription.client.close(CloseCode::kBadRole, outcome.failure->message);
      subscription.fail(*outcome.failure);
    }
  }
  for (const std::shared_ptr<Client>& client : batch.clients) {
    client->has_transaction = false;
    client->note_progress();
    line_up(*client);
  }
}

}  // namespace pg_automerge::server
