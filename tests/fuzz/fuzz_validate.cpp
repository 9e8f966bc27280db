// Any bytes as the input of a new document.
#include "target.h"

void automerge::testing::fuzz(ByteView input, TestHost& test_host) {
  const std::optional<std::string> stored = try_load(input);
  require(test_host.peak <= kOptions.memory_limit, "memory stays within the limit");
  if (!stored || input.empty()) return;
  require(!try_load(input, {.memory_limit = test_host.peak - 1}), "the estimate is not below the peak");
  require_loads_unchanged(*stored);
}
