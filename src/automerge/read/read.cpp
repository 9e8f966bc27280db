#include "automerge/read/read.h"

#include "automerge/read/path.h"
#include "automerge/read/spans.h"
#include "automerge/read/tree.h"

namespace automerge {
namespace {

// A read hops from column to column, and in a scan of small documents each hop would wait for memory.
void prefetch(ByteView stored) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kMostFetched = 2048;
  for (size_t offset = 0; offset < std::min(stored.size(), kMostFetched); offset += kCacheLine) {
    __builtin_prefetch(stored.data() + offset);
  }
}

// Gives build(state, op) for the operation at a path, if there is one.
template <class Result, class Build>
std::optional<Result> read_at(ByteView stored, Path path, Version version, Build build) {
  prefetch(stored);
  const Document document = Document::parse_stored(stored);
  const std::optional<Clock> clock = clock_at(document, version);
  StateReader state(document, clock ? &*clock : nullptr);
  const std::optional<VisibleOp> op = follow(state, path);
  if (!op) return std::nullopt;
  return build(state, *op);
}

}  // namespace

std::optional<Value> read_value(Arena& arena, ByteView stored, Path path, Version version) {
  return read_at<Value>(stored, path, version,
                        [&](StateReader& state, const VisibleOp& op) { return read_tree(arena, state, op); });
}

std::optional<Spans> read_spans(Arena& arena, ByteView stored, Path path, Version version) {
  return read_at<Spans>(stored, path, version, [&](StateReader& state, const VisibleOp& op) {
    const Kind kind = kind_of(op);
    return Spans{kind, kind == Kind::kText ? build_spans(arena, state, op.id) : Value()};
  });
}

}  // namespace automerge
