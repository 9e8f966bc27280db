// A batch's operations, sorted by the place in the document that they act on.
#pragma once

#include <span>

#include "automerge/format/op.h"

namespace automerge {

struct Event {
  OpId object;
  OpId element;  // none in a map, or at the head of a sequence
  uint32_t run;
  uint32_t offset;  // within a run of links; a run of rows is one event
};

using Events = std::span<const Event>;

// The events of one key or element.
struct Slot {
  Events inserts;  // ascending by id
  Events updates;  // ascending by id
  Events links;    // ascending by predecessor, then by id

  [[nodiscard]] size_t size() const { return inserts.size() + updates.size() + links.size(); }
};

// Sorts by object, then by key or by element (in by_actor order), then as a Slot lists them.
Vector<Event> make_events(const OpRuns& runs);

// The slot of the first event.
Slot first_slot(Events events, const OpRuns& runs);

}  // namespace automerge
