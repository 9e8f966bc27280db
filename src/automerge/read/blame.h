// Which change wrote a value.
#pragma once

#include <functional>

#include "automerge/read/read.h"
#include "automerge/support/forecast.h"

namespace automerge {

// Its views last until the callback that received it returns.
struct Blame {
  struct Run {
    uint64_t start;  // in characters
    ByteView text;
  };

  std::optional<Run> run;  // only in a text
  ByteView actor;
  std::optional<ByteView> author;
  Hash hash;
  int64_t time;
};

// Reports the longest runs of a text that one change inserted, in order, or else the one change that set the
// value. The root and a path that leads nowhere have none.
void for_each_blame(ByteView stored, Path path, const std::function<void(const Blame&)>& report,
                    const ForecastCallback& approve = {});

}  // namespace automerge
