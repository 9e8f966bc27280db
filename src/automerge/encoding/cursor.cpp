#include "automerge/encoding/cursor.h"

namespace automerge {

Row DeltaCursor::find(RowRange rows, uint64_t low, uint64_t high) {
  const auto may_match = [=](uint64_t total, int64_t step, Row length) {
    const uint64_t first = total + static_cast<uint64_t>(step);
    const uint64_t last = total + static_cast<uint64_t>(step) * length;
    return std::max(first, last) >= low && std::min(first, last) <= high;
  };
  for (Row row = rows.begin; row < rows.end;) {
    poll_interrupts();
    const uint64_t value = at(row);
    if (value >= low && value <= high) return row;

    // If the run heads for the range, go to where it gets there.
    const uint64_t distance = value < low ? low - value : value - high;
    const uint64_t speed = item() < 0 ? -static_cast<uint64_t>(item()) : static_cast<uint64_t>(item());
    if (speed != 0 && (value < low) == (item() > 0) && (distance - 1) / speed < stop() - row - 1) {
      row += (distance - 1) / speed + 1;
    } else if (stop() < rows.end) {
      advance_until(rows.end - 1, may_match);
      row = start();
    } else {
      break;
    }
  }
  return rows.end;
}

Row GroupCursor::owner_of(Row entry, Row limit) {
  if (total_before(stop()) <= entry && stop() < limit) {
    advance_until(limit - 1,
                  [=](uint64_t total, uint64_t size, Row length) { return total + size * length > entry; });
  }
  const Row offset = entry - total_before(start());
  const Row rows_in = item() <= 1 ? offset : offset / item();
  expect(item() != 0 && rows_in < std::min(stop(), limit) - start(), "group entry belongs to no row");
  return start() + rows_in;
}

}  // namespace automerge
