// The rules that a scheduled batch must keep, but for those about the places of its operations (place.h).
#pragma once

#include <functional>

#include "automerge/merge/budget.h"
#include "automerge/merge/incoming.h"

namespace automerge {

// What the checks need of the document that a batch goes into.
struct BatchBase {
  uint32_t change_count;
  Actors actors;        // sorted, with each actor of the batch and each that it names and the document has
  Clock last_counters;  // by actor; checking moves them on
  std::function<uint32_t(uint32_t row)> max_op_at;
  bool was_stored;  // see check_author()
};

struct CheckedChange {
  const IncomingChange& incoming;
  const ParsedChange& parsed;
  uint32_t actor;
  uint32_t max_op;
  std::span<const uint32_t> dep_rows;
};

// What a change adds to the memory that applying it needs.
Workload measure_change(const IncomingChange& change);

// Refuses a batch that is too much for the budget. It must come before check_batch(), which expands the runs.
void charge_batch(const Batch& batch, Budget budget);

// Checks each change, adds its operations to `runs`, and reports it. A fault is Fault::kInvalidInput or
// Fault::kConflict.
void check_batch(const Batch& batch, BatchBase& base, OpRuns& runs,
                 const std::function<void(const CheckedChange&)>& report);

}  // namespace automerge
