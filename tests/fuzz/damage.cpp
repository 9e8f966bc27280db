// damage SEED COUNT < input: prints COUNT damaged copies of the input, a line of hex each.
#include <iostream>
#include <iterator>

#include "automerge/support/bytes.h"
#include "mutator.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string input(std::istreambuf_iterator<char>(std::cin), {});
  const auto count = static_cast<uint32_t>(std::stoul(argv[2]));
  const auto first = static_cast<uint32_t>(std::stoul(argv[1])) * count;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    std::cout << automerge::to_hex(automerge::testing::mutate(input, seed)) << '\n';
  }
}
