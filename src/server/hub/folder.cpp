#include "server/hub/folder.h"

#include <spdlog/spdlog.h>

#include "server/hub/hub.h"
#include "server/support/metrics.h"

namespace pg_automerge::server {

Folder::Folder(Hub& hub) : hub_(hub), timer_(hub.loop) {
  if (hub.options.fold_after_seconds != 0) rest();
}

void Folder::rest() {
  timer_.set(std::min<Duration>(500ms * hub_.options.fold_after_seconds, 1min), [this] { find_role(); });
}

void Folder::find_role() {
  if (!hub_.is_healthy()) return rest();
  hub_.scheduler.submit(
      {.statements = {hub_.channel.catalog().folding_role()}, .done = [this](const Outcome& outcome) {
         if (outcome.failure) return complain(*outcome.failure);
         outcome.results[0].size() == 0 ? rest() : fold(std::string(outcome.results[0].bytes(0)));
       }});
}

void Folder::fold(const std::string& role) {
  // Each stays locked until the last is done.
  constexpr int kMostAtOnce = 8;
  Transaction transaction = hub_.channel.catalog().fold(role, hub_.options.fold_after_seconds, kMostAtOnce);
  transaction.done = [this, role](const Outcome& outcome) {
    if (outcome.failure) return complain(*outcome.failure);
    const int folded = std::stoi(std::string(outcome.results.back().bytes(0)));
    metrics.folds += folded;
    folded == kMostAtOnce ? fold(role) : rest();
  };
  hub_.scheduler.submit(std::move(transaction));
}

void Folder::complain(const Failure& failure) {
  if (!failure.is_transient() && std::exchange(last_complaint_, failure.message) != failure.message)
    spdlog::warn("could not fold idle logs: {:?}", failure.message);
  rest();
}

}  // namespace pg_automerge::server
