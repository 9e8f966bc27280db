// The concurrent values that a read hides behind the winner.
#pragma once

#include <functional>

#include "automerge/read/read.h"
#include "automerge/support/forecast.h"

namespace automerge {

// Its views last until the callback that received it returns.
struct ConflictValue {
  Path path;  // inside a text, an index counts characters
  uint32_t counter;
  ByteView actor;
  Value value;
  bool winner;
};

// Reports each value of each key or element that has several, ascending by operation id, so the winner comes
// last. Objects that are deleted or that lost a conflict are not searched.
void for_each_conflict(ByteView stored, const std::function<void(const ConflictValue&)>& report,
                       const ForecastCallback& approve = {});

}  // namespace automerge
