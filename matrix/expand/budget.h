// Fits plans to the time that there is, by what earlier runs took.

#ifndef MATRIX_EXPAND_BUDGET_H_
#define MATRIX_EXPAND_BUDGET_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/expand/planner.h"

namespace gauntlet::matrix {

// The latest result of a cell.
struct PastCell {
  std::string suite;
  Cell cell;
  double seconds = 0;
  double finished = 0;
  bool failed = false;
  bool ran = false;  // on its own device
};

class Past {
 public:
  static constexpr double kAssumedSeconds = 60;

  Past(std::span<const Axis> axes, std::span<const PastCell> cells);

  const PastCell* Find(const std::string& suite, const Cell& cell) const;
  std::vector<const PastCell*> Of(const std::string& suite) const;

  // Its last duration; else the mean of its suite's on that GPU, or on any; else kAssumedSeconds.
  double Estimate(const std::string& suite, const Cell& cell) const;

 private:
  std::vector<Axis> axes_;
  std::map<std::string, std::map<std::string, PastCell>> cells_;
  std::map<std::pair<std::string, std::string>, std::pair<double, int>>
      totals_;  // by suite and GPU
};

struct BudgetOutcome {
  struct LeftOut {
    auto operator<=>(const LeftOut&) const = default;

    std::string suite;
    Cell cell;
  };

  double seconds = 0;  // of what was kept
  int guessed = 0;     // kept cells that have no stored duration
  std::vector<LeftOut> left_out;
};

// Keeps cells in this order until the budget is spent:
// 1. Pinned cells.
// 2. Cells that failed last time, even if the plan lacked them.
// 3. Cells that add most pairs of values per second. Pairs that have never run count most.
absl::StatusOr<BudgetOutcome> FitToBudget(double seconds, const Past& past,
                                          std::vector<SuitePlan>& plans);

// Spreads items over `bins` so that the fullest is small. Returns each item's bin.
std::vector<int> Balance(std::span<const double> seconds, int bins);

}  // namespace gauntlet::matrix

#endif  // MATRIX_EXPAND_BUDGET_H_
