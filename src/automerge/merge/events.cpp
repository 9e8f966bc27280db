#include "automerge/merge/events.h"

#include <tuple>

#include "automerge/support/error.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

enum Role { kInserts, kUpdates, kLinks };

Role role_of(const OpRun& run) { return run.insert ? kInserts : run.is_link() ? kLinks : kUpdates; }

ByteView key_of(const OpRun& run) { return run.in_map() ? run.name() : ByteView(); }

auto order_in_slot(const Event& event, const OpRun& run) {
  const OpId pred = run.is_link() ? run.pred.plus(run.step() * event.offset) : OpId();
  return std::tuple(role_of(run), pred, run.id.plus(event.offset));
}

}  // namespace

Vector<Event> make_events(const OpRuns& runs) {
  expect(runs.size() <= UINT32_MAX, "too many operations");
  size_t count = 0;
  for (const OpRun& run : runs) count += run.is_link() ? run.count() : 1;
  Vector<Event> events;
  events.reserve(count);
  uint32_t index = 0;
  for (const OpRun& run : runs) {
    for (uint32_t offset = 0; offset < (run.is_link() ? run.count() : 1); ++offset) {
      poll_interrupts();
      events.push_back({run.object, run.key.plus(run.step() * offset), index, offset});
    }
    ++index;
  }

  sort(events, [&](const Event& left, const Event& right) {
    if (left.object != right.object) return left.object < right.object;
    if (left.element != right.element) return left.element.by_actor() < right.element.by_actor();
    const OpRun& left_run = runs[left.run];
    const OpRun& right_run = runs[right.run];
    if (const int order = key_of(left_run).compare(key_of(right_run)); order != 0) return order < 0;
    return order_in_slot(left, left_run) < order_in_slot(right, right_run);
  });
  return events;
}

Slot first_slot(Events events, const OpRuns& runs) {
  const Event first = events.front();
  const ByteView key = key_of(runs[first.run]);
  const auto take = [&](Role role) {
    size_t count = 0;
    while (count < events.size() && events[count].element == first.element &&
           role_of(runs[events[count].run]) == role && key_of(runs[events[count].run]) == key) {
      poll_interrupts();
      ++count;
    }
    return std::exchange(events, events.subspan(count)).first(count);
  };
  return {take(kInserts), take(kUpdates), take(kLinks)};
}

}  // namespace automerge
