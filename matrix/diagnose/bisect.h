#ifndef MATRIX_DIAGNOSE_BISECT_H_
#define MATRIX_DIAGNOSE_BISECT_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/diagnose/explain.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

// The last of `count` commits fails, and the parent of the first passes. Returns the first failing
// commit, or several candidates if its neighbours could not be tried.
absl::StatusOr<std::vector<int>> FindFirstBad(
    int count, const std::function<absl::StatusOr<Trial>(int)>& trial);

struct BisectRequest {
  std::string good;  // hashes
  std::string bad;
  std::string suite;
  Cell cell;
  std::string test = "*";
  std::string metric;  // empty to look for a failure
};

// Checks both ends, then searches the first-parent line between them in a temporary worktree.
absl::StatusOr<std::vector<std::string>> Bisect(const Matrix& matrix, const BisectRequest& request,
                                                const std::function<void(const std::string&)>& say);

}  // namespace gauntlet::matrix

#endif  // MATRIX_DIAGNOSE_BISECT_H_
