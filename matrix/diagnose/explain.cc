#include "matrix/diagnose/explain.h"

#include <algorithm>
#include <random>

namespace gauntlet::matrix {
namespace {

using Doubt = Explanation::Doubt;

constexpr int kMostRefinements = 4;
constexpr size_t kMostExplanations = 32;

bool Matches(const Row& cause, const Row& row) {
  for (size_t axis = 0; axis < cause.size(); ++axis) {
    if (cause[axis] != kFree && cause[axis] != row[axis]) return false;
  }
  return true;
}

class Explainer {
 public:
  Explainer(Solver& solver, const Oracle& oracle) : solver_(solver), oracle_(oracle) {}

  std::vector<Explanation> ExplainAll(const std::map<Cell, Trial>& known) {
    for (const auto& [cell, trial] : known) {
      const std::optional<Row> row = solver_.RowOf(cell);
      if (row && std::ranges::count(*row, kFree) == 0) Record(*row, trial);
    }
    std::vector<Explanation> explanations;
    const std::vector<Row> given = failing_;
    while (explanations.size() < kMostExplanations) {
      if (!FirstUnexplained()) LookBehindCauses(given);
      const std::optional<Row> failure = FirstUnexplained();
      if (!failure) break;
      explanations.push_back(ExplainOne(*failure));
      // What a flaky test did in other cells is no evidence either.
      if (explanations.back().doubt == Doubt::kFlaky) break;
    }
    return explanations;
  }

 private:
  void Record(const Row& row, Trial trial) {
    if (!seen_.emplace(row, trial).second) return;
    if (trial == Trial::kFails) failing_.push_back(row);
    if (trial == Trial::kPasses) passing_.push_back(row);
  }

  bool IsExplained(const Row& row) const {
    return std::ranges::any_of(causes_, [&](const Row& cause) { return Matches(cause, row); });
  }

  std::optional<Row> FirstUnexplained() const {
    const auto found =
        std::ranges::find_if(failing_, [&](const Row& row) { return !IsExplained(row); });
    return found == failing_.end() ? std::nullopt : std::optional(*found);
  }

  // `row` with one setting of each known cause changed. `choice` picks which, modulo their number.
  Row WithoutCauses(Row row, size_t choice) {
    for (const Row& cause : causes_) {
      std::vector<int> axes;
      for (int axis = 0; axis < solver_.size(); ++axis) {
        if (cause[axis] != kFree) axes.push_back(axis);
      }
      for (size_t i = 0; i < axes.size() && Matches(cause, row); ++i) {
        const int axis = axes[(choice + i) % axes.size()];
        row = With(row, axis, (row[axis] + 1) % solver_.ValuesOf(axis)).value_or(row);
      }
    }
    return row;
  }

  // One cause can hide another in the same cell, so failing cells are tried without those known.
  void LookBehindCauses(const std::vector<Row>& failures) {
    for (size_t choice = 0; choice < 3; ++choice) {
      for (const Row& failure : failures) {
        if (looks_behind_ >= 2 * solver_.size()) return;
        const Row row = WithoutCauses(failure, choice);
        if (seen_.contains(row) || IsExplained(row)) continue;
        ++looks_behind_;
        if (Try(row) == Trial::kFails) return;
      }
    }
  }

  // Tries a few other cells that have `cause`, and more while nothing has passed at all.
  void Challenge(const Row& failure, const Row& cause) {
    Try(Opposite(failure, cause));
    for (int tries = 0; tries < 2 || (passing_.empty() && tries < 2 * solver_.size()); ++tries) {
      Row row;
      for (int axis = 0; axis < solver_.size(); ++axis)
        row.push_back(static_cast<int>(random_() % solver_.ValuesOf(axis)));
      Try(solver_.Complete(cause, row).value_or(failure));
    }
  }

  // A cell with a known cause in it fails anyway, and so tells nothing of another.
  Trial Try(const Row& row) {
    if (!seen_.contains(row))
      Record(row,
             IsExplained(row) ? Trial::kUnknown : oracle_(solver_.CellOf(row), /*afresh=*/false));
    return IsExplained(row) ? Trial::kUnknown : seen_.at(row);
  }

  bool Contradicts(const Row& row) {
    const Trial again = oracle_(solver_.CellOf(row), /*afresh=*/true);
    return again != Trial::kUnknown && again != seen_.at(row);
  }

  // `row` with one setting changed, and whatever else the constraints then demand.
  std::optional<Row> With(const Row& row, int axis, int value) {
    Row fixed(row.size(), kFree);
    fixed[axis] = value;
    return solver_.Complete(fixed, row);
  }

  // As unlike `row` as can be while keeping `cause` and holding no known one. Values that have
  // passed most often are preferred.
  Row Opposite(const Row& row, const Row& cause) {
    Row other = row;
    for (int axis = 0; axis < solver_.size(); ++axis) {
      std::vector<std::pair<std::ptrdiff_t, int>> ranked;
      for (int value = 0; value < solver_.ValuesOf(axis); ++value) {
        if (cause[axis] != kFree || value == row[axis]) continue;
        ranked.emplace_back(
            -std::ranges::count(passing_, value, [&](const Row& passing) { return passing[axis]; }),
            value);
      }
      std::ranges::sort(ranked);
      for (const auto& entry : ranked) {
        const std::optional<Row> changed = With(other, axis, entry.second);
        if (!changed || !Matches(cause, *changed) || IsExplained(*changed)) continue;
        other = *changed;
        break;
      }
    }
    return other;
  }

  // Moves the failing row towards `target` one setting at a time, as long as it still fails. That
  // leaves only one cause in it.
  Row WalkTowards(Row failure, const Row& target) {
    for (int pass = 0; pass < 3; ++pass) {
      const Row start = failure;
      for (int axis = 0; axis < solver_.size(); ++axis) {
        if (failure[axis] == target[axis]) continue;
        const std::optional<Row> changed = With(failure, axis, target[axis]);
        if (changed && Try(*changed) == Trial::kFails) failure = *changed;
      }
      if (failure == start) break;
    }
    return failure;
  }

  // The settings of `failure` that a single change turns into a pass. `proofs` gets those passes.
  Row NeededSettings(const Row& failure, std::vector<Row>& proofs,
                     std::vector<std::string>& untried) {
    Row cause(failure.size(), kFree);
    for (int axis = 0; axis < solver_.size(); ++axis) {
      for (int value = 0; value < solver_.ValuesOf(axis); ++value) {
        const std::optional<Row> changed =
            value == failure[axis] ? std::nullopt : With(failure, axis, value);
        if (!changed || IsExplained(*changed)) continue;
        const Trial trial = Try(*changed);
        const Axis& named = solver_.axes()[axis];
        if (trial == Trial::kUnknown) untried.push_back(named.name + "=" + named.values[value]);
        Row alone = failure;
        alone[axis] = value;
        if (trial != Trial::kPasses || *changed != alone || cause[axis] != kFree) continue;
        cause[axis] = failure[axis];
        proofs.push_back(alone);
      }
    }
    return cause;
  }

  // Adds settings of `failure` until no passing cell has them all, each time the one that rules
  // out most.
  Row RuleOutPasses(const Row& failure, Row cause) const {
    while (true) {
      std::vector<int> ruled_out(failure.size());
      for (const Row& passing : passing_) {
        for (size_t axis = 0; Matches(cause, passing) && axis < failure.size(); ++axis)
          ruled_out[axis] += passing[axis] != failure[axis];
      }
      const auto best = std::ranges::max_element(ruled_out);
      if (best == ruled_out.end() || *best == 0) return cause;
      cause[best - ruled_out.begin()] = failure[best - ruled_out.begin()];
    }
  }

  Explanation Conclude(const Row& failure, const Row& cause, Doubt doubt,
                       std::vector<std::string> untried = {}) {
    causes_.push_back(RuleOutPasses(failure, cause));
    return {solver_.CellOf(causes_.back()), solver_.CellOf(failure), doubt, std::move(untried)};
  }

  Explanation ExplainOne(const Row& original) {
    const Row nothing(original.size(), kFree);
    const Explanation flaky{.example = solver_.CellOf(original), .doubt = Doubt::kFlaky};
    const Trial again = oracle_(solver_.CellOf(original), /*afresh=*/true);
    if (again == Trial::kPasses) return flaky;
    if (again == Trial::kUnknown) return Conclude(original, nothing, Doubt::kCannotRerun);

    Row failure = original;
    Row target = Opposite(failure, nothing);
    Row cause;
    std::vector<Row> proofs;
    std::vector<std::string> untried;
    for (int round = 0; round < kMostRefinements; ++round) {
      failure = WalkTowards(failure, target);
      proofs = {failure};
      untried.clear();
      cause = NeededSettings(failure, proofs, untried);
      Challenge(failure, cause);
      // A pass that has the supposed cause in it shows that something more is needed.
      const auto counterexample =
          std::ranges::find_if(passing_, [&](const Row& row) { return Matches(cause, row); });
      if (counterexample == passing_.end() || *counterexample == target) break;
      target = *counterexample;
    }
    if (std::ranges::any_of(proofs, [&](const Row& row) { return Contradicts(row); })) return flaky;
    return Conclude(failure, cause, Doubt::kNone, std::move(untried));
  }

  Solver& solver_;
  const Oracle& oracle_;
  std::map<Row, Trial> seen_;
  std::vector<Row> failing_;
  std::vector<Row> passing_;
  std::vector<Row> causes_;
  int looks_behind_ = 0;
  std::mt19937 random_{1};
};

}  // namespace

std::vector<Explanation> Explain(Solver& solver, const std::map<Cell, Trial>& known,
                                 const Oracle& oracle) {
  return Explainer(solver, oracle).ExplainAll(known);
}

}  // namespace gauntlet::matrix
