// Numbers the combinations of values that a plan is to cover.

#ifndef MATRIX_EXPAND_TUPLES_H_
#define MATRIX_EXPAND_TUPLES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/expand/solver.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

inline constexpr int kMaxTuples = 20'000'000;

class Tuples {
 public:
  struct Term {
    int axis;
    int stride;
  };
  // An axis's part in one set of axes.
  struct Membership {
    int set;
    int stride;
  };

  // The tuples of every set of `strength` axes, and of each group at its own strength. Fails past
  // kMaxTuples.
  static absl::StatusOr<Tuples> Of(const Solver& solver, int strength,
                                   std::span<const Group> groups = {});

  int size() const { return first_tuple_.back(); }
  int sets() const { return static_cast<int>(first_tuple_.size()) - 1; }
  int FirstOf(int set) const { return first_tuple_[set]; }
  int SetOf(int tuple) const;
  std::span<const Term> TermsOf(int set) const {
    return {terms_.begin() + first_term_[set], terms_.begin() + first_term_[set + 1]};
  }
  std::span<const Membership> SetsWith(int axis) const { return memberships_[axis]; }

  // The tuple that `row` has in `set`.
  int At(int set, const Row& row) const {
    int tuple = first_tuple_[set];
    for (const Term& term : TermsOf(set)) tuple += row[term.axis] * term.stride;
    return tuple;
  }

  // The tuple's values, with every other axis free.
  Row RowOf(int tuple) const;

 private:
  void AddSets(const Solver& solver, std::span<const int> pool, size_t wanted,
               std::vector<int>& chosen);

  std::vector<int> first_tuple_ = {0};
  std::vector<int> first_term_ = {0};
  std::vector<Term> terms_;
  std::vector<std::vector<Membership>> memberships_;
};

struct Coverage {
  int64_t covered = 0;
  int64_t possible = 0;  // those that the constraints allow
};

// How many combinations of `strength` values the cells have between them.
absl::StatusOr<Coverage> MeasureCoverage(Solver& solver, int strength, std::span<const Cell> cells);

}  // namespace gauntlet::matrix

#endif  // MATRIX_EXPAND_TUPLES_H_
