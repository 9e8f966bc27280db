#include "server/support/timer.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace pg_automerge::server {

void defer(Loop& loop, std::function<void()> work) { boost::asio::post(loop, std::move(work)); }

struct Timer::Pending {
  Pending(Loop& loop, Duration delay, std::function<void()> what)
      : timer(loop, delay), work(std::move(what)) {}

  boost::asio::steady_timer timer;
  std::function<void()> work;
};

void Timer::set(Duration delay, std::function<void()> work) {
  pending_ = std::make_shared<Pending>(loop_, delay, std::move(work));
  pending_->timer.async_wait([this, weak = std::weak_ptr(pending_)](boost::system::error_code /*error*/) {
    const std::shared_ptr<Pending> pending = weak.lock();
    if (!pending) return;
    pending_.reset();
    pending->work();
  });
}

}  // namespace pg_automerge::server
