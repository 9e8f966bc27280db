#pragma once

#include "server/auth/identity.h"
#include "server/auth/keys.h"

namespace pg_automerge::server {

// The parts of a request to upgrade that say who sends it. An absent one is empty.
struct Credentials {
  ByteView query;
  ByteView authorization;
  ByteView cookies;
  ByteView origin;
  ByteView host;
};

struct BadOrigin : BadLogin {
  using BadLogin::BadLogin;
};

// Decides who a client is. Whether its role may be used is for the database to say.
class Gate {
 public:
  // Throws if nobody could ever log in.
  explicit Gate(const Options& options);

  // Throws, and keeps the old keys, if the new ones are of no use.
  void reload() { keys_ = Keys(options_); }

  // Throws BadLogin.
  [[nodiscard]] Identity admit(const Credentials& credentials) const;

 private:
  void check_origin(const Credentials& credentials, bool has_cookie) const;

  const Options& options_;
  Keys keys_;
};

}  // namespace pg_automerge::server
