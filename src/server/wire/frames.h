// What the server sends.
#pragma once

#include "server/support/base.h"

namespace pg_automerge::server {

// One WebSocket message. Its data comes last, so that many clients can share those bytes.
struct Frame {
  std::string head;
  SharedBytes data;  // may be null

  [[nodiscard]] size_t size() const { return head.size() + (data ? data->size() : 0); }
};

struct Route {
  ByteView sender_id;
  ByteView target_id;
};

Frame peer_frame(const Route& route, ByteView storage_id);
Frame error_frame(const Route& route, ByteView message);
Frame pong_frame(const Route& route);
Frame sync_frame(const Route& route, ByteView document_id, SharedBytes message);
Frame unavailable_frame(const Route& route, ByteView document_id);
Frame ephemeral_frame(const Route& route, ByteView document_id, ByteView session_id, uint64_t count,
                      SharedBytes data);

// The data of an ephemeral frame.
Bytes refusal_data(ByteView sqlstate, ByteView message, Hashes heads);

}  // namespace pg_automerge::server
