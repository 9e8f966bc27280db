#include "automerge/sync/session.h"

namespace automerge::sync {
namespace {

constexpr uint8_t kStateVersion = 1;

}  // namespace

Session::Session(ByteView state) {
  if (state.empty()) return;
  Reader in(state);
  expect(in.byte() == kStateVersion, "it was not made by these functions");
  peer_ = Peer::decode(in);
  waiting_.append(in.blob());
  expect(in.done(), "bytes follow its end");
}

void Session::take(const Peer::Received& received, const std::function<Stored(ByteView changes)>& store) {
  constexpr size_t kMostWaiting = 16 << 20;
  if (received.changes.empty()) return;
  const bool had_waiting = !waiting_.empty();
  if (had_waiting) waiting_.append(received.changes.view());
  Stored stored = store(had_waiting ? waiting_.view() : received.changes.view());
  if (stored.waiting.size() > kMostWaiting) {
    throw Error(Fault::kTooLarge, "too many automerge changes wait for their dependencies",
                "A peer may have 16 MB of them.");
  }
  waiting_ = std::move(stored.waiting);
  stored.is_whole ? peer_.note_stored(received.heads) : peer_.note_gap();
}

std::optional<Bytes> Session::generate(Replica& replica) {
  const Hashes heads = replica.heads();
  if (!peer_.is_due(heads)) return peer_.remind();
  std::optional<Bytes> message = peer_.acknowledgement(heads);
  if (!message) message = answer(peer_.question(), replica);
  peer_.note_sent(heads);
  return message;
}

Bytes Session::encode() const {
  Bytes out;
  out.push_back(kStateVersion);
  peer_.encode(out);
  append_blob(out, waiting_.view());
  return out;
}

}  // namespace automerge::sync
