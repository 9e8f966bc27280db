#include "server/wire/frames.h"

#include <cbor.h>

namespace pg_automerge::server {
namespace {

class Writer {
 public:
  Writer& map(size_t members) { return add(cbor_encode_map_start, members); }
  Writer& array(size_t items) { return add(cbor_encode_array_start, items); }
  Writer& number(uint64_t value) { return add(cbor_encode_uint, value); }
  Writer& boolean(bool value) { return add(cbor_encode_bool, value); }
  Writer& member(ByteView key, ByteView value) { return text(key).text(value); }

  Writer& text(ByteView value) {
    add(cbor_encode_string_start, value.size()).bytes_.append(value);
    return *this;
  }

  Frame finish() { return {std::move(bytes_)}; }

  Frame finish_with(SharedBytes data) {
    text("data").add(cbor_encode_bytestring_start, data->size());
    return {std::move(bytes_), std::move(data)};
  }

 private:
  Writer& add(auto encode, auto value) {
    std::array<unsigned char, 9> buffer{};
    bytes_.append(reinterpret_cast<const char*>(buffer.data()), encode(value, buffer.data(), buffer.size()));
    return *this;
  }

  std::string bytes_;
};

Writer start(ByteView type, const Route& route, size_t further_members) {
  Writer out;
  out.map(3 + further_members).member("type", type);
  out.member("senderId", route.sender_id).member("targetId", route.target_id);
  return out;
}

}  // namespace

Frame peer_frame(const Route& route, ByteView storage_id) {
  Writer out = start("peer", route, 2);
  out.text("peerMetadata").map(2).member("storageId", storage_id).text("isEphemeral").boolean(false);
  return out.member("selectedProtocolVersion", "1").finish();
}

Frame error_frame(const Route& route, ByteView message) {
  return start("error", route, 1).member("message", message).finish();
}

Frame pong_frame(const Route& route) { return start("pong", route, 0).finish(); }

Frame sync_frame(const Route& route, ByteView document_id, SharedBytes message) {
  return start("sync", route, 2).member("documentId", document_id).finish_with(std::move(message));
}

Frame unavailable_frame(const Route& route, ByteView document_id) {
  return start("doc-unavailable", route, 1).member("documentId", document_id).finish();
}

Frame ephemeral_frame(const Route& route, ByteView document_id, ByteView session_id, uint64_t count,
                      SharedBytes data) {
  Writer out = start("ephemeral", route, 4);
  out.member("documentId", document_id).member("sessionId", session_id).text("count").number(count);
  return out.finish_with(std::move(data));
}

Bytes refusal_data(ByteView sqlstate, ByteView message, Hashes heads) {
  Writer out;
  out.map(4).member("type", "refused").member("code", sqlstate).member("message", message);
  out.text("heads").array(heads.size());
  for (const Hash& head : heads) out.text(automerge::to_hex(head.view()));
  return Bytes(out.finish().head);
}

}  // namespace pg_automerge::server
