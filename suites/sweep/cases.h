// The operators and sizes of the sweep. The sizes are those of well-known networks.

#ifndef SUITES_SWEEP_CASES_H_
#define SUITES_SWEEP_CASES_H_

#include <vector>

#include "suites/sweep/sweep_case.h"

namespace gauntlet::sweep {

std::vector<Case> AllCases();

}  // namespace gauntlet::sweep

#endif  // SUITES_SWEEP_CASES_H_
