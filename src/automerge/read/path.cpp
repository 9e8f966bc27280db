#include "automerge/read/path.h"

#include "automerge/encoding/utf8.h"
#include "automerge/history/history.h"
#include "automerge/read/tree.h"

namespace automerge {
namespace {

std::optional<VisibleOp> find_key(StateReader& state, RowRange rows, ByteView key) {
  const bool may_stand_for_nul = key.contains(kNulReplacement);
  Arena shown_keys;
  std::optional<VisibleOp> found;
  // NUL sorts before its replacement, so no match comes after the key itself.
  state.for_each_key(rows, [&](ByteView stored, RowRange slot) {
    const int order = stored.compare(key);
    if (order == 0 || (may_stand_for_nul && replace_nuls(shown_keys, stored) == key)) {
      if (const std::span<const VisibleOp> ops = state.visible(slot); !ops.empty()) found = ops.back();
    }
    return order < 0;
  });
  return found;
}

std::optional<VisibleOp> find_index(StateReader& state, RowRange rows, int64_t index) {
  if (index < 0) {
    StateReader(state).for_each_item(rows, [&](const VisibleOp& /*op*/, Row count) {
      index += static_cast<int64_t>(count);
      return true;
    });
    if (index < 0) return std::nullopt;
  }
  std::optional<VisibleOp> found;
  auto left = static_cast<Row>(index);
  state.for_each_item(rows, [&](const VisibleOp& op, Row count) {
    if (left < count) found = nth_value(op, count, left);
    left -= count;
    return !found;
  });
  return found;
}

}  // namespace

std::optional<Clock> clock_at(const Document& document, Version version) {
  if (!version ||
      std::equal(version->begin(), version->end(), document.heads.begin(), document.heads.end())) {
    return std::nullopt;
  }
  History history(document);
  return history.timeline().counters_at(history.seqs_at(*version));
}

std::optional<VisibleOp> follow(StateReader& state, Path path) {
  std::optional<VisibleOp> op = VisibleOp{Action::kMakeMap, ValueType::kNull, {}, {}, 0, {}};
  for (const PathStep& step : path) {
    const Kind kind = kind_of(*op);
    if (kind == Kind::kList && step.index) {
      op = find_index(state, state.rows_of(op->id), *step.index);
    } else if ((kind == Kind::kMap || kind == Kind::kTable) && step.key) {
      op = find_key(state, state.rows_of(op->id), *step.key);
    } else {
      op.reset();
    }
    if (!op) break;
  }
  return op;
}

}  // namespace automerge
