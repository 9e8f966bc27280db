#pragma once

#include "postgres/server.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_automerge {

// The calendar repeats, which takes std::chrono beyond its own range of years.
inline constexpr int kYearsPerCycle = 400;
inline constexpr std::chrono::days kCalendarCycle{146097};

// A change's time, read as Unix seconds. Nothing if it is 0 or beyond timestamptz.
inline std::optional<Datum> change_time(int64_t seconds) {
  constexpr int64_t kEpoch = int64_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY;
  if (seconds == 0 || seconds < MIN_TIMESTAMP / USECS_PER_SEC + kEpoch ||
      seconds >= END_TIMESTAMP / USECS_PER_SEC + kEpoch) {
    return std::nullopt;
  }
  return TimestampTzGetDatum((seconds - kEpoch) * USECS_PER_SEC);
}

}  // namespace pg_automerge
