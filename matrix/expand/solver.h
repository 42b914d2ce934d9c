// Finds cells that satisfy conditions, by propagation and search, never by listing cells.

#ifndef MATRIX_EXPAND_SOLVER_H_
#define MATRIX_EXPAND_SOLVER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "matrix/spec/cell.h"
#include "matrix/spec/expression.h"

namespace gauntlet::matrix {

// For each axis, the index of its value.
using Row = std::vector<int>;
inline constexpr int kFree = -1;

class Solver {
 public:
  // A cell is allowed where each of `required` may hold.
  Solver(std::vector<Axis> axes, std::span<const Expression> required);

  const std::vector<Axis>& axes() const { return axes_; }
  int size() const { return static_cast<int>(axes_.size()); }
  int ValuesOf(int axis) const { return static_cast<int>(axes_[axis].values.size()); }
  bool Constrains(int axis) const { return !touching_[axis].empty(); }

  Cell CellOf(const Row& row) const;
  // Axes that the cell lacks are kFree. Nothing if it has a value that its axis does not.
  std::optional<Row> RowOf(const Cell& cell) const;
  // Each axis at its default, or else at its first value. It may not be allowed.
  Row Defaults() const;

  // Whether a row that was allowed still is, now that `axis` has changed.
  bool AllowsChange(const Row& row, int axis) const;

  // An allowed row with the values of `fixed`, that departs from `preferred` only where it must.
  std::optional<Row> Complete(const Row& fixed, const Row& preferred);

  // The allowed row that has the cell's values, with the axes that it lacks near their defaults.
  std::optional<Row> AllowedRowOf(const Cell& cell);
  // Visits the allowed rows in order, the last axis changing fastest, until `visit` says false.
  void Enumerate(const std::function<bool(const Row&)>& visit);

  // Conditions can be too hard to solve in time. Once the solver has given up, it finds no row.
  bool gave_up() const;

 private:
  // Negations are pushed into the leaves.
  struct Node {
    Expression::Kind kind = Expression::Kind::kAnd;
    int axis = 0;
    std::vector<uint64_t> values;
    std::vector<Node> operands;
  };
  // A bit for each value that each axis can still take.
  using Domains = std::vector<uint64_t>;

  Node Compile(const Expression& expression, bool negated) const;
  void AddConstraint(Node node);
  void Watch(const Node& node, int constraint);
  static bool Holds(const Node& node, const Row& row);
  Truth Evaluate(const Node& node, const Domains& domains) const;
  bool Require(const Node& node, Domains& domains, bool& narrowed) const;
  int UndecidedAxis(const Node& node, const Domains& domains, const Row& row) const;
  bool Possible(const Domains& domains, int axis, int value) const;
  void Assign(Domains& domains, int axis, int value) const;
  bool Search(Domains domains, std::vector<int> open, const Row& preferred, Row& found);
  bool EnumerateFrom(int axis, Row& fixed, Row witness,
                     const std::function<bool(const Row&)>& visit);

  std::vector<Axis> axes_;
  std::vector<int> first_word_;  // of each axis in Domains, and the end
  Domains everything_;
  std::vector<Node> constraints_;
  std::vector<int64_t> conflicts_;  // by constraint: the search tries the troublesome ones first
  int64_t wasted_effort_ = 0;
  std::vector<std::vector<int>> touching_;  // by axis: its constraints
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_EXPAND_SOLVER_H_
