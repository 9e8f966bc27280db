#include "server/hub/watch.h"

#include <spdlog/spdlog.h>

#include "server/hub/client.h"
#include "server/hub/hub.h"

namespace pg_automerge::server {
namespace {

constexpr Duration kRound = 2s;
constexpr size_t kLargestPoll = 500;

}  // namespace

Watch::Watch(Hub& hub) : hub_(hub), timer_(hub.loop) {}

void Watch::start_round() {
  if (!polls_.empty()) return;
  timer_.cancel();
  round_started_at_ = Clock::now();
  std::map<Hash, size_t> open_polls;
  for (const std::shared_ptr<Client>& client : hub_.clients()) {
    for (auto& [id, subscription] : client->subscriptions()) {
      if (!client->is_connected() || !subscription.is_watched()) continue;
      const auto [entry, is_new] = open_polls.emplace(client->identity.key, polls_.size());
      Poll& poll = is_new ? polls_.emplace_back() : polls_[entry->second];
      if (poll.clients.empty() || poll.clients.back() != client) poll.clients.push_back(client);
      poll.subscriptions.push_back(&subscription);
      if (poll.subscriptions.size() == kLargestPoll) open_polls.erase(entry);
    }
  }
  poll_next();
}

void Watch::poll_next() {
  if (polls_.empty()) return timer_.set(round_started_at_ + kRound - Clock::now(), [this] { start_round(); });
  std::vector<ByteView> ids;
  for (const Subscription* subscription : polls_.back().subscriptions) ids.push_back(subscription->room->id);
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());

  const Catalog& catalog = hub_.channel.catalog();
  Transaction transaction = catalog.as(polls_.back().clients.front()->identity);
  transaction.statements.push_back(catalog.heads(ids));
  transaction.done = [this, asked_at = Clock::now()](const Outcome& outcome) {
    report(polls_.back(), outcome, asked_at);
    polls_.pop_back();
    poll_next();
  };
  hub_.scheduler.submit(std::move(transaction));
}

void Watch::report(const Poll& poll, const Outcome& outcome, Time asked_at) {
  std::map<ByteView, Heads> visible;
  if (outcome.failure) {
    if (outcome.failure->is_transient()) return;
    spdlog::debug("could not poll as role {:?}: {:?}", poll.clients.front()->identity.role, outcome.failure->message);
    for (const std::shared_ptr<Client>& client : poll.clients) {
      if (Catalog::is_bad_role(*outcome.failure)) client->close(CloseCode::kBadRole, outcome.failure->message);
    }
  } else {
    const Rows& rows = outcome.results.back();
    for (int row = 0; row < rows.size(); ++row)
      visible[rows.bytes(0, row)] = automerge::sync::sorted_heads(rows.hashes(1, row));
  }
  for (Subscription* subscription : poll.subscriptions) {
    const auto found = visible.find(subscription->room->id);
    subscription->note_poll(found != visible.end() ? &found->second : nullptr, asked_at);
  }
}

}  // namespace pg_automerge::server
