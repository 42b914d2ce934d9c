// Decides which metrics got worse between a base and a head.

#ifndef MATRIX_GATE_SPEED_H_
#define MATRIX_GATE_SPEED_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/history/metrics.h"
#include "matrix/spec/cell.h"

namespace gauntlet::matrix {

struct Comparison {
  std::string suite;
  Cell cell;
  std::string test;
  std::string metric;
  // For a timing: one value per process, the two sides having run in turn on one device.
  std::vector<double> base;
  std::vector<double> head;
};

// Whether each side has at least three values. With fewer, no slowdown is significant.
bool CanBeTested(const Comparison& timing);

// The chance that a report of unchanged timings raises any alarm.
inline constexpr double kFalseAlarmRate = 0.025;

// The indices of the metrics that are worse by more than their limit. For a timing, that must also
// be significant by Welch's test on logarithms, with Holm's correction over all the timings.
std::vector<size_t> FindRegressions(std::span<const Comparison> comparisons, const Limits& limits);

// Picks which comparison of one timing to judge, from a list with the latest first. A significant
// slowdown stands until a later comparison is within the limit. A later one that is merely noisy,
// or too short to test, does not clear it. From [+9% but noisy, +10% significant, +1%, +30%] it
// picks the second.
size_t DecisiveComparison(std::span<const Comparison> latest_first, const Limits& limits);

inline constexpr int kLeastTimingRounds = 4;

// Whether more rounds could yet show a regression. Stopping early can only lower false alarms.
bool LooksSlower(const Comparison& comparison, const Limits& limits);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_SPEED_H_
