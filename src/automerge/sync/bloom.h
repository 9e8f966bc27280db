// The filter by which a peer says which changes it has:
//
//   entries | bits per entry | probes | bits
//
// No bytes at all are an empty filter.
#pragma once

#include "automerge/encoding/sha256.h"

namespace automerge::sync {

class BloomFilter {
 public:
  // Points into `encoded`.
  explicit BloomFilter(ByteView encoded);

  static Bytes encode(Hashes hashes);

  [[nodiscard]] bool may_contain(const Hash& hash) const;

 private:
  ByteView bits_;
  uint64_t probes_ = 0;
};

}  // namespace automerge::sync
