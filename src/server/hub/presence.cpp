#include "server/hub/presence.h"

namespace pg_automerge::server {

void Presence::encode(Bytes& out) const {
  automerge::append_blob(out, sender_id);
  automerge::append_blob(out, session_id);
  automerge::append_unsigned(out, count);
  out.append(user.view());
  out.push_back(is_relayed ? 1 : 0);
  automerge::append_blob(out, data->view());
}

Presence Presence::decode(automerge::Reader& in) {
  Presence presence{std::string(in.blob()), std::string(in.blob()), in.exact_unsigned()};
  in.take(sizeof(Hash)).copy(presence.user.bytes.data(), sizeof(Hash));
  presence.is_relayed = in.byte() != 0;
  presence.data = share(Bytes(in.blob()));
  return presence;
}

bool Speakers::is_news(const Presence& presence) const {
  const auto found = by_sender_and_session_.find({presence.sender_id, presence.session_id});
  if (found == by_sender_and_session_.end()) return true;
  const Speaker& speaker = found->second;
  return speaker.user == presence.user ? presence.count > speaker.count
                                       : speaker.is_relayed && !presence.is_relayed;
}

void Speakers::note(const Presence& presence) {
  by_sender_and_session_[{presence.sender_id, presence.session_id}] = {presence.count, presence.user,
                                                                       presence.is_relayed, Clock::now()};
}

void Speakers::forget_silent() {
  std::erase_if(by_sender_and_session_,
                [since = Clock::now() - 1min](const auto& entry) { return entry.second.heard_at < since; });
}

}  // namespace pg_automerge::server
