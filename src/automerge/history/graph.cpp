#include "automerge/history/graph.h"

#include "automerge/format/change_table.h"

namespace automerge {

void DependencyGraph::widen(uint32_t row) {
  constexpr uint64_t kMinimumRows = 512;
  constexpr uint64_t kGrowth = 4;
  first_ =
      end_ - static_cast<uint32_t>(std::min<uint64_t>(end_, std::max(kMinimumRows, kGrowth * (end_ - row))));
  ChangeCursor changes(timeline_.document().changes, timeline_.document().actors.count);
  deps_.clear();
  offsets_.assign(1, 0);
  for (uint32_t next = first_; next < end_; ++next) {
    poll_interrupts();
    changes.append_dep_rows(next, deps_);
    offsets_.push_back(deps_.size());
  }
}

// Colours the history from its end, and stops when all that is left to reach is an ancestor.
Clock seqs_through(const Timeline& timeline, std::span<const uint32_t> heads,
                   std::span<const uint32_t> rows) {
  if (rows.empty()) return Clock(timeline.actors().size());

  enum Colour : uint8_t { kUnreached, kLater, kAncestor };
  Vector<Colour> colours(timeline.size(), kUnreached);
  size_t later_left = 0;
  const auto reach = [&](uint32_t row, Colour colour) {
    if (colour <= colours[row]) return;
    later_left += size_t{colour == kLater} - size_t{colours[row] == kLater};
    colours[row] = colour;
  };
  for (const uint32_t row : heads) reach(row, kLater);
  for (const uint32_t row : rows) reach(row, kAncestor);

  Clock seqs = timeline.seqs();
  Vector<uint8_t> settled(seqs.size());
  DependencyGraph graph(timeline, timeline.size());
  auto stint = timeline.stints().end();
  for (uint32_t row = timeline.size(); later_left != 0 && row-- != 0;) {
    poll_interrupts();
    if (stint == timeline.stints().end() || row < stint->first_row) --stint;
    const Colour colour = colours[row];
    expect(colour != kUnreached, "change is not an ancestor of any head");
    if (colour == kAncestor) {
      settled[stint->actor] = 1;
    } else {
      --later_left;
      if (settled[stint->actor] == 0) --seqs[stint->actor];
    }
    for (const uint32_t dep : graph.deps(row)) reach(dep, colour);
  }
  return seqs;
}

}  // namespace automerge
