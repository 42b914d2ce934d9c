// The solver allows exactly the cells for which a condition holds.

#include "matrix/base/status.h"
#include "matrix/expand/solver.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  const std::vector<matrix::Axis> axes = {
      {"gpu", {"cpu", "l4", "h100"}}, {"on", {"on", "off"}}, {"n", {"1.10", "2:4", "a b"}}};
  ABSL_ASSIGN_OR_RETURN(const matrix::Expression condition, matrix::ParseExpression(input, axes));
  ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Cell> cells, matrix::Product(axes));
  matrix::Solver solver(axes, {&condition, 1});
  for (const matrix::Cell& cell : cells) {
    Demand(solver.Complete(solver.RowOf(cell).value(), solver.Defaults()).has_value() ==
               condition.Holds(cell),
           "the solver disagrees");
  }
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
