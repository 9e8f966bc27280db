#include "server/auth/keys.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "server/auth/identity.h"

namespace pg_automerge::server {
namespace {

using Jws = Owned<cjose_jws_t, cjose_jws_release>;

std::string header_field(const Jws& jws, const char* name) {
  const char* value = cjose_header_get(cjose_jws_get_protected(jws.get()), name, nullptr);
  return value != nullptr ? value : "";
}

}  // namespace

Keys::Keys(const Options& options) {
  // Whoever has one token can search for a shorter secret at home.
  constexpr size_t kShortestSecret = 32;
  if (const std::string& secret = options.jwt_secret; !secret.empty()) {
    if (secret.size() < kShortestSecret)
      throw std::runtime_error("PG_AUTOMERGE_SYNC_JWT_SECRET must have at least 32 bytes");
    keys_.push_back({"HS256"});
    keys_.back().jwk.reset(
        cjose_jwk_create_oct_spec(reinterpret_cast<const uint8_t*>(secret.data()), secret.size(), nullptr));
  }
  if (options.jwks.empty()) return;
  try {
    add_set(options.jwks);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error("--jwks " + options.jwks +
                             R"(: it must be JSON in UTF-8, as in {"keys": [...]}: )" + error.what());
  } catch (const std::exception& error) {
    throw std::runtime_error("--jwks " + options.jwks + ": " + error.what());
  }
}

void Keys::add_set(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category());
  const nlohmann::json set = nlohmann::json::parse(file);
  const size_t count_before = keys_.size();
  for (const nlohmann::json& entry : set.is_array() ? set : set.value("keys", nlohmann::json::array({set}))) {
    const std::string type = entry.value("kty", "");
    const std::string algorithm = type == "RSA" ? "RS256" : entry.value("crv", "") == "P-256" ? "ES256" : "";
    if (algorithm.empty() || entry.value("alg", algorithm) != algorithm || entry.value("use", "sig") != "sig")
      continue;
    const std::string text = entry.dump();
    keys_.push_back({algorithm, entry.value("kid", "")});
    keys_.back().jwk.reset(cjose_jwk_import(text.data(), text.size(), nullptr));
    if (!keys_.back().jwk) throw std::runtime_error("a key is malformed");
  }
  if (keys_.size() == count_before) throw std::runtime_error("it has no key for RS256 or ES256");
}

std::string Keys::verify(ByteView token) const {
  // cjose compares a whole MAC, however short the token's is.
  constexpr size_t kShortestSignature = 43;
  const size_t last_dot = token.rfind('.');
  if (last_dot == ByteView::npos || token.size() - last_dot <= kShortestSignature)
    throw BadLogin("the token is not a signed JWT");

  for (const Key& key : keys_) {
    const Jws jws(cjose_jws_import(token.data(), token.size(), nullptr));
    if (!jws) throw BadLogin("the token is not a signed JWT");
    const std::string id = header_field(jws, CJOSE_HDR_KID);
    if (header_field(jws, CJOSE_HDR_ALG) != key.algorithm || (!id.empty() && !key.id.empty() && id != key.id))
      continue;
    uint8_t* payload = nullptr;
    size_t size = 0;
    if (cjose_jws_verify(jws.get(), key.jwk.get(), nullptr) &&
        cjose_jws_get_plaintext(jws.get(), &payload, &size, nullptr)) {
      return {reinterpret_cast<const char*>(payload), size};
    }
  }
  throw BadLogin("the token's signature is not valid");
}

}  // namespace pg_automerge::server
