// docs/sync-server.md says what each means.
#pragma once

#include "server/support/base.h"

namespace pg_automerge::server {

struct Options {
  std::string database;
  std::string table;
  std::string listen = "127.0.0.1:3030";
  std::string tls_certificate;
  std::string tls_key;
  std::string log_level = "info";

  std::string jwt_secret;
  std::string jwks;
  std::string audience;
  std::string issuer;
  std::string anon_role;
  std::string cookie = "token";
  std::vector<std::string> allowed_origins;
  bool viewer_presence = false;

  size_t pool = 4;
  uint32_t fold_after_seconds = 10;
  uint32_t timeout_seconds = 30;
  size_t max_message_bytes = size_t{64} << 20;
  size_t max_documents = 10'000;
  size_t max_rate = 5'000;
  size_t max_queued_bytes = size_t{4} << 20;

  [[nodiscard]] Duration timeout() const { return std::chrono::seconds(timeout_seconds); }
};

// Ends the program, after a message, if the options are wrong or ask for help.
Options parse_options(int count, char** arguments);

}  // namespace pg_automerge::server
