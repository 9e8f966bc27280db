// A document holds an actor, an author or a key once, and a listing may repeat it in every row. So a listing
// says how much it is about to report, and the caller may refuse by throwing.
#pragma once

#include <cstdint>
#include <functional>

namespace automerge {

// Lower bounds, summed over all rows.
struct Forecast {
  uint64_t rows = 0;
  uint64_t id_bytes = 0;    // actors, authors and hashes
  uint64_t text_bytes = 0;  // keys and messages
};

// May be empty.
using ForecastCallback = std::function<void(const Forecast&)>;

}  // namespace automerge
