#pragma once

#include <cjose/cjose.h>

#include "server/support/base.h"

namespace pg_automerge::server {

// Turns bytes into text that only the holders of a key can read or make: a JWE, with AES-GCM.
class Cipher {
 public:
  explicit Cipher(const Hash& key);

  [[nodiscard]] std::string seal(ByteView bytes) const;
  [[nodiscard]] std::optional<std::string> open(ByteView text) const;

 private:
  Owned<cjose_jwk_t, cjose_jwk_release> key_;
  Owned<cjose_header_t, cjose_header_release> header_;
  std::string prefix_;  // with which all that it seals starts
};

}  // namespace pg_automerge::server
