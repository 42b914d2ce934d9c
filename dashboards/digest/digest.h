// A summary of the store's latest runs. The pages and the Prometheus metrics both show it.

#ifndef DASHBOARDS_DIGEST_DIGEST_H_
#define DASHBOARDS_DIGEST_DIGEST_H_

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "matrix/base/clock.h"
#include "matrix/history/timeline.h"

namespace gauntlet::dashboards {

inline constexpr size_t kMostNotableTests = 2000;
inline constexpr double kQuietSeconds = 1.5 * matrix::kSecondsPerDay;

// A series without its history.
struct Benchmark {
  struct Regression {
    int first_bad = 0;  // a run
    double before = 0;
    double after = 0;
    bool recent = false;  // the step is among the last few results; it takes a few to confirm one
  };

  const matrix::Track* track = nullptr;
  int64_t test = 0;
  std::string metric;
  std::string device;
  int run = 0;  // of `value`
  double value = 0;
  std::optional<Regression> regression;
};

// A cell whose latest run proves less than an earlier run did.
struct Loss {
  const matrix::Track* track = nullptr;
  std::string what;
};

struct TierDigest {
  matrix::Timeline timeline;
  std::vector<matrix::TestHistory> notable;
  std::vector<const matrix::TestHistory*> broke;
  std::vector<const matrix::TestHistory*> still_failing;
  std::vector<const matrix::TestHistory*> fixed;
  std::vector<Loss> losses;
  std::vector<Benchmark> benchmarks;
};

// A GPU model on which something has run.
struct Runner {
  double last_ran = 0;
  std::string device;
  std::string driver;
  bool quiet = false;
};

struct Digest {
  matrix::Line line;
  double now = 0;
  std::deque<TierDigest> tiers;  // a deque, since each points into itself
  std::map<std::string, Runner> runners;
};

// Summarizes the main line, or `ref` if that is not empty. Call inside Database::Read.
void MakeDigest(matrix::Database& store, const std::string& ref, double now, Digest& digest);

}  // namespace gauntlet::dashboards

#endif  // DASHBOARDS_DIGEST_DIGEST_H_
