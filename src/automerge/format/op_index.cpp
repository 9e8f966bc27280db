#include "automerge/format/op_index.h"

#include <numeric>
#include <tuple>

#include "automerge/support/error.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// Runs lie in the table's order, so going through them by counter misses the cache.
constexpr size_t kLookAhead = 8;

uint32_t counter_of(uint64_t entry) { return static_cast<uint32_t>(entry >> 32); }

}  // namespace

OpIndex::OpIndex(const OpRuns& runs, uint32_t actor_count)
    : runs_(runs), entries_(runs.size()), remaining_(actor_count) {
  expect(runs.size() <= UINT32_MAX, "too many operations");
  Vector<size_t> next(actor_count);
  for (const OpRun& op : runs) {
    poll_interrupts();
    ++next[op.id.actor];
    untaken_ += op.count();
  }
  size_t start = 0;
  for (uint32_t actor = 0; actor < actor_count; ++actor) {
    remaining_[actor] = std::span(entries_).subspan(start, next[actor]);
    next[actor] = std::exchange(start, start + next[actor]);
  }
  uint64_t index = 0;
  for (const OpRun& op : runs) {
    poll_interrupts();
    entries_[next[op.id.actor]++] = uint64_t{op.id.counter} << 32 | index++;
  }
  for (const std::span<uint64_t> entries : remaining_) {
    sort_by_high_half(entries);
    sort_within_operations(entries);
  }
}

// Puts each operation's row before its links, and those in order.
void OpIndex::sort_within_operations(std::span<uint64_t> entries) const {
  const auto rank = [this](uint64_t entry) { return run(entry).is_link() ? run(entry).pred : OpId(); };
  for (size_t begin = 0, end = 1; begin < entries.size(); begin = end++) {
    while (end < entries.size() && counter_of(entries[end]) == counter_of(entries[begin])) ++end;
    if (end - begin == 1) continue;
    sort(entries.subspan(begin, end - begin),
         [&](uint64_t left, uint64_t right) { return rank(left) < rank(right); });
  }
}

OpIndex::Slice OpIndex::take(uint32_t actor, uint32_t floor, uint32_t max_op) {
  std::span<uint64_t>& entries = remaining_[actor];
  while (!entries.empty() && run(entries.front()).last_counter() <= floor) entries = entries.subspan(1);
  size_t count = 0;
  for (; max_op > floor && count < entries.size() && counter_of(entries[count]) <= max_op; ++count) {
    if (count + kLookAhead < entries.size()) __builtin_prefetch(&run(entries[count + kLookAhead]));
    const OpRun& op = run(entries[count]);
    expect(op.last_counter() > floor, "operation counters of a change repeat or leave a hole");
    untaken_ -= std::min(op.last_counter(), max_op) - std::max(op.id.counter - 1, floor);
  }
  const uint32_t start_op = count == 0 ? max_op + 1 : std::max(counter_of(entries.front()), floor + 1);
  const Slice slice(runs_, entries.first(count), start_op, max_op);
  // The last run may reach into the next change.
  if (count != 0) entries = entries.subspan(count - 1);
  return slice;
}

bool OpIndex::all_taken() const { return untaken_ == 0; }

}  // namespace automerge
