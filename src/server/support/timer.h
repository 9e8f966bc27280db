#pragma once

#include "server/support/base.h"

namespace pg_automerge::server {

// Runs work once the loop has dealt with what is ready now.
void defer(Loop& loop, std::function<void()> work);

// Its work never runs once it is destroyed, cancelled or set anew.
class Timer {
 public:
  explicit Timer(Loop& loop) : loop_(loop) {}

  void set(Duration delay, std::function<void()> work);
  void cancel() { pending_.reset(); }
  [[nodiscard]] bool is_set() const { return pending_ != nullptr; }

 private:
  struct Pending;

  Loop& loop_;
  std::shared_ptr<Pending> pending_;
};

}  // namespace pg_automerge::server
