#include "automerge/history/timeline.h"

#include <numeric>
#include <tuple>

#include "automerge/format/change_table.h"
#include "automerge/support/sort.h"

namespace automerge {

Timeline::Timeline(const Document& document, Vector<ByteView> actors)
    : document_(document), actors_(std::move(actors)), seqs_(actors_.size()) {
  UintCursor column(document.changes[kChangeActor]);
  while (!column.seek(size_).null()) {
    poll_interrupts();
    expect(column.item() < actors_.size(), "change names an actor that is not listed");
    expect(column.stop() < UINT32_MAX, "column has too many rows");
    const auto actor = static_cast<uint32_t>(column.item());
    const auto count = static_cast<uint32_t>(column.stop() - size_);
    stints_.push_back({actor, seqs_[actor] + 1, size_, count});
    seqs_[actor] += count;
    size_ += count;
  }
}

ChangeId Timeline::id_at(uint32_t row) const {
  const Stint& stint = *std::partition_point(stints_.begin(), stints_.end(), [=](const Stint& other) {
    return other.first_row + other.count <= row;
  });
  return {stint.actor, stint.first_seq + row - stint.first_row};
}

ChangeRows Timeline::rows_of(std::span<const ChangeId> ids) const {
  ChangeRows rows(ids.size());
  if (ids.empty()) return rows;
  Vector<uint32_t> order = row_range(0, static_cast<uint32_t>(ids.size()));
  sort(order, [&](uint32_t left, uint32_t right) {
    return std::tie(ids[left].actor, ids[left].seq) < std::tie(ids[right].actor, ids[right].seq);
  });
  Vector<size_t> next(actors_.size(), order.size());
  for (size_t i = order.size(); i-- != 0;) next[ids[order[i]].actor] = i;

  for (const Stint& stint : stints_) {
    for (size_t& i = next[stint.actor]; i < order.size(); ++i) {
      const ChangeId id = ids[order[i]];
      if (id.actor != stint.actor || id.seq - stint.first_seq >= stint.count) break;
      rows[order[i]] = stint.first_row + id.seq - stint.first_seq;
    }
  }
  return rows;
}

ChangeRows Timeline::rows_after(const Clock& seqs) const {
  ChangeRows rows;
  for (const Stint& stint : stints_) {
    const uint32_t covered = std::max(seqs[stint.actor] + 1, stint.first_seq) - stint.first_seq;
    for (uint32_t i = covered; i < stint.count; ++i) {
      poll_interrupts();
      rows.push_back(stint.first_row + i);
    }
  }
  return rows;
}

Clock Timeline::counters_at(const Clock& seqs) const {
  Clock counters(actors_.size());
  ChangeCursor changes(document_.changes, document_.actors.count);
  for (const Stint& stint : stints_) {
    const uint32_t offset = seqs[stint.actor] - stint.first_seq;
    if (offset < stint.count) counters[stint.actor] = changes.max_op_at(stint.first_row + offset);
  }
  return counters;
}

Clock Timeline::seqs_for(Actors others) const {
  Clock seqs;
  seqs.reserve(others.size());
  for (const ByteView other : others) {
    poll_interrupts();
    const std::optional<uint32_t> actor = find_actor(actors_, other);
    seqs.push_back(actor ? seqs_[*actor] : 0);
  }
  return seqs;
}

bool Timeline::covers(const Timeline& other) const {
  const Clock seqs = seqs_for(other.actors_);
  return std::equal(seqs.begin(), seqs.end(), other.seqs_.begin(), std::greater_equal<>());
}

ChangeRows row_range(uint32_t begin, uint32_t end) {
  ChangeRows rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  return rows;
}

}  // namespace automerge
