// Makes an attempt's result from what its driver found and from the reports that it left.

#ifndef MATRIX_RUNNER_JOB_RESULT_H_
#define MATRIX_RUNNER_JOB_RESULT_H_

#include "matrix/adapters/test_driver.h"
#include "matrix/runner/job.h"

namespace gauntlet::matrix {

// Checks the cases against the exit status, the probe and the matrix's refusals. It applies no
// waiver, and the caller sets the start time. `directory` is where the processes started.
// `may_write_no_report` is for a test rule of unknown framework, which Bazel too would judge by its
// exit status.
JobResult ResultOf(const Matrix& matrix, const Job& job, const Placement& placement,
                   const Path& directory, bool may_write_no_report, DriverFindings findings);

// Whether the suite's command or variables have this text, in any letter case.
bool Mentions(const Suite& suite, std::string_view placeholder);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_JOB_RESULT_H_
