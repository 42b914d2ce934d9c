// Keeps the tests of a worktree from running the code of the user's checkout, which would compare a
// commit with itself.

#ifndef MATRIX_RUNNER_ISOLATION_H_
#define MATRIX_RUNNER_ISOLATION_H_

#include <span>

#include "absl/status/statusor.h"
#include "matrix/os/git.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

class Isolation {
 public:
  // A folder of the head, and the one that stands for it.
  struct Mirror {
    Path origin;
    Path own;
  };

  // The first is the user's checkout. A bundle has the head's files too.
  static absl::StatusOr<Isolation> Make(std::span<const Mirror> mirrors);

  // For the front of PYTHONPATH: see sitecustomize.py.
  const Path& python_path() const { return folder_.path(); }

  // Points the absolute paths in a suite at the worktree, where that has the same file.
  void Redirect(Suite& suite) const;

  // FailedPrecondition if a test, since the last call, needed something that is built or installed
  // only in the user's checkout.
  absl::Status CheckNothingWasBorrowed() const;

 private:
  Isolation(Mirror checkout, TemporaryFolder folder)
      : checkout_(std::move(checkout)), folder_(std::move(folder)) {}

  std::string Redirected(const std::string& text) const;

  Mirror checkout_;
  TemporaryFolder folder_;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_ISOLATION_H_
