#include "server/database/cipher.h"

namespace pg_automerge::server {
namespace {

using Jwe = Owned<cjose_jwe_t, cjose_jwe_release>;

// In characters, with the dot after the nonce and the one before the tag.
constexpr size_t kNonceSize = 17;
constexpr size_t kTagSize = 23;

}  // namespace

Cipher::Cipher(const Hash& key)
    : key_(cjose_jwk_create_oct_spec(reinterpret_cast<const uint8_t*>(key.bytes.data()), key.bytes.size(),
                                     nullptr)),
      header_(cjose_header_new(nullptr)) {
  cjose_header_set(header_.get(), CJOSE_HDR_ALG, CJOSE_HDR_ALG_DIR, nullptr);
  cjose_header_set(header_.get(), CJOSE_HDR_ENC, CJOSE_HDR_ENC_A256GCM, nullptr);
  const std::string sample = seal("sample");
  prefix_ = sample.substr(0, sample.find("..") + 2);
}

std::string Cipher::seal(ByteView bytes) const {
  const Jwe jwe(cjose_jwe_encrypt(key_.get(), header_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                  bytes.size(), nullptr));
  const Owned<char, free> text(jwe ? cjose_jwe_export(jwe.get(), nullptr) : nullptr);
  if (!text) throw std::runtime_error("could not encrypt");
  return text.get();
}

std::optional<std::string> Cipher::open(ByteView text) const {
  // Any role can send a notification. It must not choose the algorithm, nor the sizes that cjose relies on.
  if (!text.starts_with(prefix_) || text.size() <= prefix_.size() + kNonceSize + kTagSize ||
      text.find_first_of(".=", prefix_.size()) != prefix_.size() + kNonceSize - 1 ||
      text.find_last_of(".=") != text.size() - kTagSize) {
    return std::nullopt;
  }
  const Jwe jwe(cjose_jwe_import(text.data(), text.size(), nullptr));
  size_t size = 0;
  const Owned<uint8_t, free> bytes(jwe ? cjose_jwe_decrypt(jwe.get(), key_.get(), &size, nullptr) : nullptr);
  if (!bytes) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(bytes.get()), size);
}

}  // namespace pg_automerge::server
