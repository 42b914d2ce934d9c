// Finds the smallest settings behind a test's failures, by running it again with others.

#ifndef MATRIX_DIAGNOSE_EXPLAIN_H_
#define MATRIX_DIAGNOSE_EXPLAIN_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "matrix/expand/solver.h"

namespace gauntlet::matrix {

// kUnknown: the cell cannot be run here, or the reruns are used up.
enum class Trial { kPasses, kFails, kUnknown };

// With `afresh`, must run the cell even if it has before.
using Oracle = std::function<Trial(const Cell& cell, bool afresh)>;

struct Explanation {
  enum class Doubt {
    kNone,
    kFlaky,        // one cell both passed and failed, so `when` means nothing
    kCannotRerun,  // `when` only fits the results that there are
  };

  Cell when;
  Cell example;  // a failing cell
  Doubt doubt = Doubt::kNone;
  std::vector<std::string> untried;  // settings such as "gpu=l4" that might change the answer
};

// `known` holds a run's results by cell. Together the explanations cover every failing cell that
// was seen, and no passing one. Each takes about as many reruns as the axes have values.
std::vector<Explanation> Explain(Solver& solver, const std::map<Cell, Trial>& known,
                                 const Oracle& oracle);

}  // namespace gauntlet::matrix

#endif  // MATRIX_DIAGNOSE_EXPLAIN_H_
