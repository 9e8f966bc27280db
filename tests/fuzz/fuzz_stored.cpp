// A stored value that was damaged on disk, in its chunk or in its known hashes. Anything may fail, but
// cleanly. Such a value can describe endless work, so a hang here is a loop that cannot be cancelled.
#include "automerge/format/chunk.h"
#include "target.h"

namespace automerge::testing {
namespace {

void attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error&) {
  } catch (const std::bad_alloc&) {
  }
}

void merge_both_ways(ByteView damaged, ByteView sound) {
  ValueInMemory first(damaged);
  ValueInMemory second(sound);
  attempt([&] { merge_input(first, canonical_bytes(sound), kOptions); });
  attempt([&] { merge_documents(first, second, kOptions); });
  attempt([&] { merge_documents(second, first, kOptions); });
}

}  // namespace

// The input is the stored value. If later chunks follow it, they are merged into it instead.
void fuzz(ByteView input, TestHost& test_host) {
  test_host.memory_limit = 8 << 20;
  test_host.cancel_at = 100000;
  const size_t split = std::min(input.find(kMagic, 1), input.size());
  const std::string stored(input.substr(0, split));
  try {
    ValueInMemory document(stored);
    attempt([&] { merge_partial(document, input.substr(split), kOptions); });
    attempt([&] {
      if (const std::optional<std::string> sound = try_load(input.substr(split)))
        merge_both_ways(stored, *sound);
    });
    read_everything(stored, attempt);
  } catch (const Cancelled&) {
  }
}

}  // namespace automerge::testing
