// The whole protocol, for a caller that has the document at hand and keeps a peer's state as bytes:
//
//   version (1) | the peer | the changes that wait for their dependencies
#pragma once

#include <functional>

#include "automerge/sync/peer.h"

namespace automerge::sync {

class Session {
 public:
  // No bytes are a new peer. Malformed ones are Fault::kCorrupt.
  explicit Session(ByteView state);

  struct Stored {
    bool is_whole;  // no change lacks its dependencies
    Bytes waiting;  // those that do, unless the caller keeps them. They come again with the next.
  };

  // Receiving is these two in turn. A malformed message is Fault::kCorrupt.
  Peer::Received read(ByteView message) { return peer_.receive(message); }
  void take(const Peer::Received& received, const std::function<Stored(ByteView changes)>& store);

  // Nothing if the peer is owed no message.
  std::optional<Bytes> generate(Replica& replica);

  [[nodiscard]] Bytes encode() const;

 private:
  Peer peer_;
  Bytes waiting_;
};

}  // namespace automerge::sync
