// What a tier's history comes to: failures with their first bad commits, regressions and flakes.

#ifndef MATRIX_HISTORY_TRENDS_H_
#define MATRIX_HISTORY_TRENDS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "matrix/history/timeline.h"

namespace gauntlet::matrix {

struct Trend {
  std::string suite;
  Cell cell;
  std::string test;
  std::string summary;  // for a person
  int64_t test_row = 0;
};

struct FailureTrend : Trend {
  std::string first_bad;  // commits
  std::optional<std::string> last_good;
  std::string headline;
};

struct RegressionTrend : Trend {
  std::string metric;
  std::string device;
  ChangePoint change;
  std::string first_bad;
  std::string last_good;
};

struct FlakeTrend : Trend {
  int flakes = 0;
  int trials = 0;
  Interval rate;
};

struct Trends {
  std::string tier;
  int runs = 0;
  int dirty_runs = 0;  // left out
  std::vector<FailureTrend> failures;
  std::vector<RegressionTrend> regressions;
  std::vector<FlakeTrend> flakes;  // the most surely flaky first
};

// How many of a tier's recent runs its history leaves out, for their uncommitted changes. `line` is
// newest first.
int CountDirtyRuns(std::span<const RunInfo> line, const std::string& tier);

// Call this inside Database::Read.
Trends FindTrends(Database& store, const Timeline& timeline);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_TRENDS_H_
