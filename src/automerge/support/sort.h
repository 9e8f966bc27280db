// Sorting that can be interrupted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "automerge/support/host.h"

namespace automerge {

template <class Items, class Less = std::less<>>
void sort(Items&& items, Less less = {}) {
  const auto polling_less = [&](const auto& left, const auto& right) {
    poll_interrupts();
    return less(left, right);
  };
  if (!std::is_sorted(items.begin(), items.end(), polling_less)) {
    std::sort(items.begin(), items.end(), polling_less);
  }
}

template <class T>
void sort_distinct(Vector<T>& items) {
  sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

// Sorts words whose low halves ascend already, so only the high halves need radix passes.
void sort_by_high_half(std::span<uint64_t> words);

}  // namespace automerge
