// A first chunk that is a valid document, and any bytes to merge into it.
#include "target.h"

namespace automerge::testing {
namespace {

void check_union(StoredValue& document, ByteView rest) {
  const std::optional<std::string> stored = try_load(rest);
  if (!stored) return;
  ValueInMemory other(*stored);
  accepts([&] {
    Union result = merge_documents(document, other, kOptions);
    require(contains(document, other) == (result.is == Union::Is::kFirst), "contains agrees with merge");
    if (result.is == Union::Is::kNew) require_loads_unchanged(sealed(std::move(result.merged)));
  });
}

}  // namespace

void fuzz(ByteView input, TestHost& /*test_host*/) {
  Reader in(input);
  const std::optional<std::string> stored = take_document(in);
  if (!stored) return;
  ValueInMemory document(*stored);
  check_union(document, in.rest());

  // Without verification, so that the checks on each arriving change stand alone.
  PartialMerge result;
  if (!accepts([&] { result = merge_partial(document, in.rest(), {false, kOptions.memory_limit}); })) return;
  const bool complete = result.pending.empty();
  require(accepts([&] { merge_input(document, in.rest(), kOptions); }) == complete,
          "merge agrees with partial");
  if (!result.merged) return;

  const std::string merged = sealed(std::move(*result.merged));
  require_loads_unchanged(merged);
  ValueInMemory after(merged);
  require(contains(after, document), "nothing is lost");
}

}  // namespace automerge::testing
