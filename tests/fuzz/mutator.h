#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace automerge::testing {

// Damages a series of chunks, at the level of bytes or of operations, and then repairs what would give the
// damage away at once: lengths, checksums, the hashes that later changes depend on, and a save's heads.
std::string mutate(std::string_view input, uint32_t seed);

}  // namespace automerge::testing
