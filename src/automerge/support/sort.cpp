#include "automerge/support/sort.h"

#include <array>
#include <numeric>

namespace automerge {

void sort_by_high_half(std::span<uint64_t> words) {
  constexpr size_t kWorthRadix = 256;
  constexpr unsigned kDigitBits = 11;
  constexpr uint64_t kDigitMask = (1U << kDigitBits) - 1;
  if (words.size() < kWorthRadix || std::is_sorted(words.begin(), words.end())) {
    sort(words);
    return;
  }

  uint64_t varying_bits = 0;
  for (const uint64_t word : words) varying_bits |= word ^ words[0];

  Vector<uint64_t> scratch(words.size());
  std::span<uint64_t> from = words;
  std::span<uint64_t> to = scratch;
  for (unsigned shift = 32; shift < 64 && (varying_bits >> shift) != 0; shift += kDigitBits) {
    std::array<uint32_t, kDigitMask + 1> starts{};
    for (const uint64_t word : from) ++starts[(word >> shift) & kDigitMask];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const uint64_t word : from) {
      poll_interrupts();
      to[starts[(word >> shift) & kDigitMask]++] = word;
    }
    std::swap(from, to);
  }
  if (from.data() != words.data()) std::copy(from.begin(), from.end(), words.begin());
}

}  // namespace automerge
