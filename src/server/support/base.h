// The names that every part of the sync server uses. It runs on one thread.
#pragma once

#include <cassert>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "automerge/sync/message.h"

namespace boost::asio {
class io_context;
}

namespace pg_automerge::server {

using automerge::Bytes;
using automerge::ByteView;
using automerge::Hash;
using automerge::Hashes;
using automerge::sync::Heads;
using namespace std::chrono_literals;

using Loop = boost::asio::io_context;
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;
using SharedBytes = std::shared_ptr<const Bytes>;

inline SharedBytes share(Bytes bytes) { return std::make_shared<const Bytes>(std::move(bytes)); }

// Owns what a C library has made.
template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};
template <class T, auto kRelease>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;

}  // namespace pg_automerge::server
