#include "server/support/options.h"

#include <CLI/CLI.hpp>

namespace pg_automerge::server {

Options parse_options(int count, char** arguments) {
  Options options;
  CLI::App app(
      "Serves a live table, or pg_automerge's built-in store, to automerge-repo clients.\n"
      "PG_AUTOMERGE_SYNC_JWT_SECRET is the key for HS256 tokens.",
      "pg_automerge_sync");
  app.set_version_flag("--version", PG_AUTOMERGE_VERSION);
  app.option_defaults()->always_capture_default();
  app.add_option("connection,--database", options.database,
                 "A connection string; default: libpq's variables");
  app.add_option("--table", options.table, "A live table; default: the built-in store");
  app.add_option("--listen", options.listen, "HOST:PORT");
  CLI::Option* certificate =
      app.add_option("--tls-cert", options.tls_certificate, "A certificate chain, in PEM");
  certificate->needs(app.add_option("--tls-key", options.tls_key, "Its private key")->needs(certificate));
  app.add_option("--log-level", options.log_level)->check(CLI::IsMember({"debug", "info", "warn", "error"}));

  app.add_option("--jwks", options.jwks, "A file with the keys for RS256 and ES256 tokens");
  app.add_option("--audience", options.audience, "What a token's aud must be");
  app.add_option("--issuer", options.issuer, "What a token's iss must be");
  app.add_option("--anon-role", options.anon_role, "The role of a client without a token");
  app.add_option("--cookie", options.cookie, "The cookie that may hold the token");
  app.add_option("--allow-origin", options.allowed_origins,
                 "A page that may connect with a cookie or no token")
      ->allow_extra_args(false);
  app.add_flag("--viewer-presence", options.viewer_presence,
               "Relay the presence of clients that may only read");

  const auto up_to = [](int most) { return CLI::Range(1, most); };
  constexpr int kLargest = 1'000'000'000;
  constexpr int kDay = 86'400;
  app.add_option("--pool", options.pool, "Database connections for clients' work")->check(up_to(1000));
  app.add_option("--fold-after", options.fold_after_seconds,
                 "Seconds until an idle log is folded; 0 is never")
      ->check(CLI::Range(0, kDay));
  app.add_option("--timeout", options.timeout_seconds, "Seconds to join, or to answer a ping")
      ->check(up_to(kDay));
  app.add_option("--max-message-bytes", options.max_message_bytes)->check(up_to(kLargest / 2));
  app.add_option("--max-documents", options.max_documents, "For each connection")->check(up_to(kLargest));
  app.add_option("--max-rate", options.max_rate, "Messages a second from a connection")
      ->check(up_to(kLargest));
  app.add_option("--max-queued-bytes", options.max_queued_bytes, "Output that waits for a connection")
      ->check(up_to(kLargest));
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  // Not an option, since any user of the system could read that.
  if (const char* secret = std::getenv("PG_AUTOMERGE_SYNC_JWT_SECRET")) options.jwt_secret = secret;
  return options;
}

}  // namespace pg_automerge::server
