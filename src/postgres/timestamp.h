#pragma once

#include "automerge/read/value.h"
#include "postgres/server.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace pg_automerge {

// The calendar repeats, which takes std::chrono beyond its own range of years.
inline constexpr int kYearsPerCycle = 400;
inline constexpr std::chrono::days kCalendarCycle{146097};

// The server counts from this many seconds after 1970.
inline constexpr std::chrono::seconds kServerEpoch{int64_t{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} *
                                                   SECS_PER_DAY};

// Nothing if the time is beyond timestamptz.
template <class Duration>
std::optional<Datum> timestamp_from_unix(Duration since_1970) {
  using std::chrono::microseconds;
  if (since_1970 < floor<Duration>(microseconds(MIN_TIMESTAMP)) + kServerEpoch ||
      since_1970 >= floor<Duration>(microseconds(END_TIMESTAMP)) + kServerEpoch) {
    return std::nullopt;
  }
  return TimestampTzGetDatum(microseconds(since_1970 - kServerEpoch).count());
}

// A change's time, read as Unix seconds. Nothing if it is 0 or beyond timestamptz.
inline std::optional<Datum> change_time(int64_t seconds) {
  return seconds != 0 ? timestamp_from_unix(std::chrono::seconds(seconds)) : std::nullopt;
}

// Rounds down to a millisecond.
template <class Duration>
automerge::Value timestamp_value(Duration since_2000) {
  return automerge::Value::of_integer(automerge::Kind::kTimestamp,
                                      (floor<std::chrono::milliseconds>(since_2000) + kServerEpoch).count());
}

}  // namespace pg_automerge
