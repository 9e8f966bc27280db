#pragma once

#include "server/wire/frames.h"

namespace pg_automerge::server {

enum class CloseCode : uint16_t {
  kStopping = 1001,
  kMalformed = 1002,
  kOverLimit = 1008,
  kTryLater = 1013,
  kBadToken = 4401,
  kBadRole = 4403,
};

// A client's WebSocket. No call here calls the client back before it returns.
class Link {
 public:
  virtual ~Link() = default;

  virtual void send(Frame frame) = 0;
  [[nodiscard]] virtual size_t queued_bytes() const = 0;
  // Reads on, if the client wants input again.
  virtual void resume() = 0;
  // Sends what is queued first, unless that takes long.
  virtual void close(CloseCode code) = 0;
};

}  // namespace pg_automerge::server
