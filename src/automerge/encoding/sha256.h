#pragma once

#include <array>
#include <compare>
#include <span>

#include "automerge/support/bytes.h"

namespace automerge {

// Unaligned and without padding, so that a list of hashes can be read where it is stored.
struct Hash {
  std::array<char, 32> bytes;

  [[nodiscard]] ByteView view() const { return {bytes.data(), bytes.size()}; }
  bool operator==(const Hash& other) const { return view() == other.view(); }
  std::strong_ordering operator<=>(const Hash& other) const { return view() <=> other.view(); }
};

using Hashes = std::span<const Hash>;

Hash sha256(ByteView bytes);

}  // namespace automerge
