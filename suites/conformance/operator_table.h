// The page docs/operators.md.

#ifndef SUITES_CONFORMANCE_OPERATOR_TABLE_H_
#define SUITES_CONFORMANCE_OPERATOR_TABLE_H_

#include <map>
#include <string>
#include <vector>

#include "suites/conformance/node_tests.h"

namespace gauntlet::conformance {

// From the outcomes of each operator's tests.
std::string OperatorTable(const std::map<std::string, std::vector<Outcome>>& outcomes);

}  // namespace gauntlet::conformance

#endif  // SUITES_CONFORMANCE_OPERATOR_TABLE_H_
