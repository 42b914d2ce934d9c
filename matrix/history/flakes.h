// Where some tests have flaked on the main line.

#ifndef MATRIX_HISTORY_FLAKES_H_
#define MATRIX_HISTORY_FLAKES_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// A test in one cell.
struct Flakiness {
  int64_t identity = 0;
  Cell cell;
  int times = 0;
  // The rows of the cells that prove it flaky: it passed on retry, or both passed and failed in one
  // commit. A lone failure between two passing commits is no proof, as it may be a bug that was
  // fixed at once.
  std::vector<int64_t> proofs;
};

// A suite, and a test's row.
using SuiteTest = std::pair<std::string, int64_t>;

// Looks at the last 200 runs of each tier, but for those of `except_commit` and of changed trees.
// Call this inside Database::Read.
std::map<SuiteTest, std::vector<Flakiness>> FindFlakes(Database& store,
                                                       const std::set<SuiteTest>& tests,
                                                       const std::string& except_commit);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_FLAKES_H_
