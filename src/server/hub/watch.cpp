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
  timer_.set(kRound, [this] { start_round(); });
  std::map<Hash, std::vector<Poll>> round;
  for (const std::shared_ptr<Client>& client : hub_.clients()) {
    if (!client->is_connected() || polls_.contains(client->identity.key)) continue;
    for (auto& [id, subscription] : client->subscriptions()) {
      if (!subscription.is_watched()) continue;
      std::vector<Poll>& polls = round[client->identity.key];
      if (polls.empty()) line_.push_back(client->identity.key);
      if (polls.empty() || polls.back().subscriptions.size() == kLargestPoll) polls.emplace_back();
      Poll& poll = polls.back();
      if (poll.clients.empty() || poll.clients.back() != client) poll.clients.push_back(client);
      poll.subscriptions.push_back(&subscription);
    }
  }
  polls_.merge(round);
  poll_next();
}

void Watch::poll_next() {
  for (; !line_.empty() && running_ < std::max<size_t>(hub_.options.pool / 2, 2); line_.pop_front())
    poll(line_.front());
}

void Watch::poll(const Hash& identity) {
  std::vector<Poll>& polls = polls_.at(identity);
  std::vector<ByteView> ids;
  for (const Subscription* subscription : polls.back().subscriptions) ids.push_back(subscription->room->id);
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());

  const Catalog& catalog = hub_.channel.catalog();
  Transaction transaction = catalog.as(polls.back().clients.front()->identity);
  transaction.statements.push_back(catalog.heads(ids));
  transaction.done = [this, identity, &polls, asked_at = Clock::now()](const Outcome& outcome) {
    --running_;
    report(polls.back(), outcome, asked_at);
    polls.pop_back();
    if (polls.empty()) {
      polls_.erase(identity);
    } else {
      line_.push_back(identity);
    }
    poll_next();
  };
  ++running_;
  hub_.scheduler.submit(std::move(transaction));
}

void Watch::report(const Poll& poll, const Outcome& outcome, Time asked_at) {
  std::map<ByteView, Heads> visible;
  if (outcome.failure) {
    if (outcome.failure->is_transient()) return;
    spdlog::debug("could not poll as role {:?}: {:?}", poll.clients.front()->identity.role,
                  outcome.failure->message);
    for (const std::shared_ptr<Client>& client : poll.clients) {
      if (Catalog::is_bad_role(*outcome.failure))
        client->close(CloseCode::kBadRole, outcome.failure->message);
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
