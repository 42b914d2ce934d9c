// Times are seconds since 1970, and are shown in UTC.

#ifndef MATRIX_BASE_CLOCK_H_
#define MATRIX_BASE_CLOCK_H_

#include <string>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace gauntlet::matrix {

inline constexpr double kSecondsPerDay = 86400;

inline double Now() { return absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()); }

inline std::string FormatTime(double time, const char* format = "%Y-%m-%dT%H:%M:%SZ") {
  return absl::FormatTime(format, absl::UnixEpoch() + absl::Seconds(time), absl::UTCTimeZone());
}

// "2027-03-01". Such dates sort as text.
inline std::string DateOf(double time) { return FormatTime(time, "%Y-%m-%d"); }

}  // namespace gauntlet::matrix

#endif  // MATRIX_BASE_CLOCK_H_
