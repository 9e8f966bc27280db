// UBSan reads its options from /proc/self/environ, which the server has overwritten with its process title.
#include <cstdlib>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __ubsan_default_options() {
  const char* options = std::getenv("UBSAN_OPTIONS");
  return options == nullptr ? "" : options;
}
