#include "automerge/read/value.h"

#include <array>

namespace automerge {

const char* describe(Kind kind) {
  static constexpr std::array kDescriptions = {"null",
                                               "a boolean",
                                               "an unsigned integer",
                                               "an integer",
                                               "a float",
                                               "a string scalar",
                                               "bytes",
                                               "a counter",
                                               "a timestamp",
                                               "a value of an unknown type",
                                               "a text object",
                                               "a list",
                                               "a map",
                                               "a table"};
  return kDescriptions.at(static_cast<size_t>(kind));
}

}  // namespace automerge
