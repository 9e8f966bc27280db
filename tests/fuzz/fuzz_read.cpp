// Every read of whatever is accepted. None may fail.
#include "target.h"

void automerge::testing::fuzz(ByteView input, TestHost& /*test_host*/) {
  if (const std::optional<std::string> stored = try_load(input, {.memory_limit = 1 << 20})) {
    read_everything(*stored, [](const std::function<void()>& work) { work(); });
  }
}
