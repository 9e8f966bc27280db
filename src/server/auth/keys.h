#pragma once

#include <cjose/cjose.h>

#include "server/support/options.h"

namespace pg_automerge::server {

// The keys that sign tokens. Each serves one algorithm, whatever a token asks for.
class Keys {
 public:
  // Reads the secret and the JWKS file, and throws if either is of no use.
  explicit Keys(const Options& options);

  [[nodiscard]] bool empty() const { return keys_.empty(); }

  // The payload of a token that one of them has signed. Otherwise BadLogin.
  [[nodiscard]] std::string verify(ByteView token) const;

 private:
  struct Key {
    std::string algorithm;
    std::string id;
    Owned<cjose_jwk_t, cjose_jwk_release> jwk;
  };

  void add_set(const std::string& path);

  std::vector<Key> keys_;
};

}  // namespace pg_automerge::server
