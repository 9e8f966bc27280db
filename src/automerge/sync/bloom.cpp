#include "automerge/sync/bloom.h"

#include "automerge/encoding/leb128.h"

namespace automerge::sync {
namespace {

// The bits that stand for a hash.
class Probes {
 public:
  Probes(const Hash& hash, uint64_t bit_count) : bit_count_(bit_count) {
    static_assert(std::endian::native == std::endian::little);
    std::array<uint32_t, 3> words{};
    std::memcpy(words.data(), hash.bytes.data(), sizeof words);
    bit_ = words[0] % bit_count;
    step_ = words[1] % bit_count;
    growth_ = words[2] % bit_count;
  }

  uint64_t next() {
    const uint64_t bit = std::exchange(bit_, (bit_ + step_) % bit_count_);
    step_ = (step_ + growth_) % bit_count_;
    return bit;
  }

 private:
  uint64_t bit_count_;
  uint64_t bit_;
  uint64_t step_;
  uint64_t growth_;
};

}  // namespace

BloomFilter::BloomFilter(ByteView encoded) {
  constexpr uint64_t kMostProbes = 64;
  if (encoded.empty()) return;
  Reader in(encoded);
  const uint64_t entries = in.exact_unsigned();
  const uint64_t bits_per_entry = in.exact_unsigned();
  probes_ = in.exact_unsigned();
  expect(entries <= UINT32_MAX && bits_per_entry <= UINT32_MAX && probes_ <= kMostProbes,
         "Bloom filter is too large");
  bits_ = in.take((entries * bits_per_entry + 7) / 8);
}

Bytes BloomFilter::encode(Hashes hashes) {
  constexpr uint64_t kBitsPerEntry = 10;
  constexpr uint64_t kProbes = 7;
  Bytes out;
  if (hashes.empty()) return out;
  for (const uint64_t number : {uint64_t{hashes.size()}, kBitsPerEntry, kProbes})
    append_unsigned(out, number);
  const size_t size = (hashes.size() * kBitsPerEntry + 7) / 8;
  char* bits = out.prepare(size);
  out.commit(std::fill_n(bits, size, 0));
  for (const Hash& hash : hashes) {
    poll_interrupts();
    Probes probes(hash, size * 8);
    for (uint64_t i = 0; i < kProbes; ++i) {
      const uint64_t bit = probes.next();
      bits[bit / 8] |= static_cast<char>(1 << bit % 8);
    }
  }
  return out;
}

bool BloomFilter::may_contain(const Hash& hash) const {
  if (bits_.empty() || probes_ == 0) return false;
  Probes probes(hash, bits_.size() * 8);
  for (uint64_t i = 0; i < probes_; ++i) {
    const uint64_t bit = probes.next();
    if ((bits_[bit / 8] >> bit % 8 & 1) == 0) return false;
  }
  return true;
}

}  // namespace automerge::sync
