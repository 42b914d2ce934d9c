// Compares the rules of two matrix files, so that a change cannot weaken those that judge it.

#ifndef MATRIX_GATE_RULE_CHANGES_H_
#define MATRIX_GATE_RULE_CHANGES_H_

#include <string>
#include <vector>

#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

struct RuleChanges {
  std::vector<std::string> weakenings;  // a sentence for each
  // The head's matrix, but with the base's waivers, limits and scope of flakes wherever those are
  // stricter.
  Matrix held;
};

// Conditions are compared by the cells that they hold for, so rewording one changes nothing. `tier`
// is the one being judged.
RuleChanges CompareRules(const Matrix& base, const Matrix& head, const std::string& tier);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_RULE_CHANGES_H_
