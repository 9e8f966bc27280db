#include "automerge/encoding/sha256.h"

// The EVP interface allocates for each digest, which costs more than hashing a keystroke does.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

namespace automerge {

Hash sha256(ByteView bytes) {
  constexpr size_t kBytesPerPoll = size_t{1} << 20;
  SHA256_CTX context;
  SHA256_Init(&context);
  for (size_t offset = 0; offset < bytes.size(); offset += kBytesPerPoll) {
    poll_interrupts();
    SHA256_Update(&context, bytes.data() + offset, std::min(kBytesPerPoll, bytes.size() - offset));
  }
  Hash hash;
  SHA256_Final(reinterpret_cast<unsigned char*>(hash.bytes.data()), &context);
  return hash;
}

}  // namespace automerge
