#include "automerge/history/change_finder.h"

#include "automerge/format/change_table.h"

namespace automerge {

ChangeFinder::ChangeFinder(const Timeline& timeline) : entries_(timeline.size()), starts_(1) {
  for (const uint32_t count : timeline.seqs()) starts_.push_back(starts_.back() + count);
  ChangeCursor changes(timeline.document().changes, timeline.document().actors.count);
  for (const Timeline::Stint& stint : timeline.stints()) {
    for (uint32_t i = 0; i < stint.count; ++i) {
      poll_interrupts();
      const uint32_t row = stint.first_row + i;
      entries_[starts_[stint.actor] + stint.first_seq - 1 + i] = {changes.max_op_at(row), row,
                                                                  static_cast<int64_t>(changes.time.at(row))};
    }
  }
}

const ChangeFinder::Entry& ChangeFinder::find(OpId id) const {
  expect(id.actor + 1 < starts_.size(), "operation belongs to no change");
  const auto end = entries_.begin() + starts_[id.actor + 1];
  const auto found = std::partition_point(entries_.begin() + starts_[id.actor], end,
                                          [=](const Entry& entry) { return entry.max_op < id.counter; });
  expect(found != end && found->max_op >= id.counter, "operation belongs to no change");
  return *found;
}

}  // namespace automerge
