#pragma once

#include <map>

#include "automerge/encoding/leb128.h"
#include "server/support/base.h"

namespace pg_automerge::server {

// An ephemeral message.
struct Presence {
  std::string sender_id;
  std::string session_id;
  uint64_t count;
  Hash user;        // whose connection it came by
  bool is_relayed;  // its sender is not that connection's own peer
  SharedBytes data;

  // For other instances.
  void encode(Bytes& out) const;
  static Presence decode(automerge::Reader& in);
};

// Who has spoken about a document of late. Each client sends back all that it hears, under the first sender's
// id, and could also silence that sender with a high count. So a sender belongs to one user at a time.
class Speakers {
 public:
  [[nodiscard]] bool is_news(const Presence& presence) const;
  void note(const Presence& presence);
  void forget_silent();

 private:
  struct Speaker {
    uint64_t count;
    Hash user;
    bool is_relayed;
    Time heard_at;
  };

  std::map<std::pair<std::string, std::string>, Speaker> by_sender_and_session_;
};

}  // namespace pg_automerge::server
