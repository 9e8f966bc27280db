// A first chunk that is a valid document, and any bytes to save to it: all at once, and chunk by chunk.
#include "../engine/summary_model.h"
#include "automerge/format/chunk.h"
#include "target.h"

namespace automerge::testing {

void fuzz(ByteView input, TestHost& /*test_host*/) {
  const auto take_chunk = [](Reader& in) {
    ByteView chunk;
    accepts([&] { chunk = blame_input([&] { return read_chunk(in).bytes; }); });
    return chunk;
  };
  Reader in(input);
  const std::optional<std::string> stored = try_load(take_chunk(in));
  if (!stored) return;

  SummaryModel at_once(*stored, kOptions);
  at_once.save(in.rest());
  at_once.check_log_folds();

  constexpr size_t kMostSaves = 24;
  SummaryModel in_turn(*stored, kOptions);
  for (size_t count = 0; count < kMostSaves && !in.done(); ++count) {
    const ByteView chunk = take_chunk(in);
    if (chunk.empty()) break;
    in_turn.save(chunk);
  }
  in_turn.check_log_folds();
}

}  // namespace automerge::testing
