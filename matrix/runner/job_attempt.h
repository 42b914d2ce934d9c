#ifndef MATRIX_RUNNER_JOB_ATTEMPT_H_
#define MATRIX_RUNNER_JOB_ATTEMPT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "matrix/adapters/recognition.h"
#include "matrix/adapters/test_driver.h"
#include "matrix/base/clock.h"
#include "matrix/runner/artifacts.h"
#include "matrix/runner/runner.h"

namespace gauntlet::matrix {

// One try of a job, from its first process to its result. What it is given must outlive it.
class JobAttempt {
 public:
  JobAttempt(const Matrix& matrix, const Launch& launch, Job job, Placement placement,
             const RunnerOptions& options)
      : matrix_(matrix),
        suite_(**matrix.FindSuite(job.suite)),
        launch_(launch),
        job_(std::move(job)),
        placement_(std::move(placement)),
        options_(options) {}

  absl::Status Start(Recognizer& recognizer);

  // The one to wait for. There is one until Advance has returned true.
  Process* process() const { return process_.get(); }

  // Takes in what has happened, and starts the next process if need be. True once it is over.
  absl::StatusOr<bool> Advance();

  // "unit gpu=l4: 120/900 tests, at test_a::test_b"
  std::string Activity() const;

  // A process that timed out may be stuck in the driver, and may still write to its scratch folder.
  bool has_timed_out() const { return has_timed_out_; }

  JobResult Finish(ArtifactBudget& budget);

 private:
  absl::StatusOr<bool> StartNextProcess();

  const Matrix& matrix_;
  const Suite& suite_;
  const Launch& launch_;
  const Job job_;
  const Placement placement_;
  const RunnerOptions& options_;
  const double started_ = Now();
  std::unique_ptr<TestDriver> driver_;
  std::unique_ptr<Process> process_;  // feeds driver_, and so must end before it
  bool has_timed_out_ = false;
  bool may_write_no_report_ = false;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_JOB_ATTEMPT_H_
