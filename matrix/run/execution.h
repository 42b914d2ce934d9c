// Carries out a planned run, here or on Slurm, and stores each result as it comes.

#ifndef MATRIX_RUN_EXECUTION_H_
#define MATRIX_RUN_EXECUTION_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "matrix/run/stored_run.h"
#include "matrix/runner/selection.h"
#include "matrix/slurm/slurm.h"

namespace gauntlet::matrix {

struct ExecutionOptions {
  RunnerOptions runner;
  std::optional<ShardNumber> shard;   // only this part of the plan
  bool resume = false;                // go on with the commit's last run
  std::optional<SlurmOptions> slurm;  // its name, and a folder that is not given, are chosen here
  std::function<void(const std::string&)> say = [](const std::string&) {};  // lines for a person
};

struct Execution {
  StoredRun run;
  // OK if every job has delivered. It is Cancelled after an interrupt.
  absl::Status status;
  // False if `status` came before any result, as a failed build does.
  bool has_results = false;
  // Says why, if no machine could run any cell, or no Slurm node could run a cell that must run.
  std::string undone;
};

// Stores `run`, or finds the stored one that it resumes or is a part of, and runs the jobs that are
// left for this process.
absl::StatusOr<Execution> Execute(Keeper& keeper, const Matrix& matrix, Run run,
                                  const ExecutionOptions& options);

// Runs again what failed in the latest run of the commit, as more attempts within that run. If the
// tree or the matrix file has changed since, they are an ad hoc run of their own. `request` can
// narrow them by tier, suite and settings.
absl::StatusOr<Execution> RerunFailures(Keeper& keeper, const Matrix& matrix,
                                        const RunRequest& request, const Revision& revision,
                                        const Origin& origin, const ExecutionOptions& options);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUN_EXECUTION_H_
