#pragma once

#include "server/support/base.h"

namespace pg_automerge::server {

// So many units a second, of which a second's worth may be spent at once.
class Allowance {
 public:
  explicit Allowance(uint64_t per_second) : unit_(Duration(1s) / per_second) {}

  // Until anything may be spent again.
  [[nodiscard]] Duration wait() const { return std::max(paid_until_ - 1s - Clock::now(), Duration(0)); }
  void spend(uint64_t units) {
    paid_until_ = std::max(paid_until_, Clock::now()) + unit_ * static_cast<int64_t>(units);
  }

 private:
  Duration unit_;
  Time paid_until_;
};

}  // namespace pg_automerge::server
