#pragma once

#include <stdexcept>

#include "server/support/base.h"

namespace pg_automerge::server {

// Whom a client's transactions run as.
struct Identity {
  std::string role;
  std::string claims;  // a JSON object
  Hash key;            // of those two
  Hash user;           // of the role and `sub`, which outlast a token
  Time expires_at;
};

// Its message is for the client, and never quotes the token.
struct BadLogin : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace pg_automerge::server
