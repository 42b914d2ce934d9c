#include "matrix/expand/tuples.h"

#include <algorithm>
#include <numeric>

#include "matrix/base/status.h"

namespace gauntlet::matrix {
namespace {

// The sum, over every choice of `strength` axes, of the product of their sizes.
double CountTuples(const Solver& solver, std::span<const int> pool, size_t strength) {
  std::vector<double> sums(strength + 1);
  sums[0] = 1;
  for (const int axis : pool) {
    for (size_t k = strength; k > 0; --k) sums[k] += sums[k - 1] * solver.ValuesOf(axis);
  }
  return sums[strength];
}

}  // namespace

absl::StatusOr<Tuples> Tuples::Of(const Solver& solver, int strength,
                                  std::span<const Group> groups) {
  Tuples tuples;
  tuples.memberships_.resize(solver.size());
  std::vector<Group> all = {{NamesOf(solver.axes()), strength}};
  all.insert(all.end(), groups.begin(), groups.end());
  for (const Group& group : all) {
    std::vector<int> pool;
    for (int axis = 0; axis < solver.size(); ++axis) {
      if (std::ranges::count(group.axes, solver.axes()[axis].name) > 0) pool.push_back(axis);
    }
    const size_t wanted = std::min<size_t>(group.strength, pool.size());
    if (&group != all.data() && std::cmp_less_equal(wanted, strength)) continue;
    const double count = tuples.size() + CountTuples(solver, pool, wanted);
    if (count > kMaxTuples) {
      return Invalid("strength ", wanted, " means ", count, " combinations; the limit is ",
                     kMaxTuples);
    }
    std::vector<int> chosen;
    tuples.AddSets(solver, pool, wanted, chosen);
  }
  return tuples;
}

void Tuples::AddSets(const Solver& solver, std::span<const int> pool, size_t wanted,
                     std::vector<int>& chosen) {
  if (wanted == 0) {
    int stride = 1;
    for (const int axis : chosen) {
      terms_.push_back({axis, stride});
      memberships_[axis].push_back({sets(), stride});
      stride *= solver.ValuesOf(axis);
    }
    first_tuple_.push_back(size() + stride);
    first_term_.push_back(static_cast<int>(terms_.size()));
    return;
  }
  for (size_t i = 0; i + wanted <= pool.size(); ++i) {
    chosen.push_back(pool[i]);
    AddSets(solver, pool.subspan(i + 1), wanted - 1, chosen);
    chosen.pop_back();
  }
}

int Tuples::SetOf(int tuple) const {
  return static_cast<int>(std::ranges::upper_bound(first_tuple_, tuple) - first_tuple_.begin()) - 1;
}

Row Tuples::RowOf(int tuple) const {
  Row row(memberships_.size(), kFree);
  const int set = SetOf(tuple);
  int rest = tuple - first_tuple_[set];
  const std::span<const Term> terms = TermsOf(set);
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    row[term->axis] = rest / term->stride;
    rest %= term->stride;
  }
  return row;
}

absl::StatusOr<Coverage> MeasureCoverage(Solver& solver, int strength,
                                         std::span<const Cell> cells) {
  ABSL_ASSIGN_OR_RETURN(const Tuples tuples, Tuples::Of(solver, strength));
  const Row defaults = solver.Defaults();
  std::vector<bool> covered(tuples.size());
  for (const Cell& cell : cells) {
    const std::optional<Row> row = solver.AllowedRowOf(cell);
    for (int set = 0; row && set < tuples.sets(); ++set) covered[tuples.At(set, *row)] = true;
  }
  Coverage coverage;
  for (int tuple = 0; tuple < tuples.size(); ++tuple) {
    coverage.covered += covered[tuple];
    coverage.possible += covered[tuple] || solver.Complete(tuples.RowOf(tuple), defaults);
  }
  return coverage;
}

}  // namespace gauntlet::matrix
