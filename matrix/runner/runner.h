// Runs jobs on this machine, several at a time, each in processes of its own.

#ifndef MATRIX_RUNNER_RUNNER_H_
#define MATRIX_RUNNER_RUNNER_H_

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "matrix/runner/job.h"

namespace gauntlet::matrix {

struct RunnerOptions {
  int jobs = 0;  // at once; 0 for as many as there are cores, or places on the GPUs if more
  int jobs_per_gpu = 1;
  int retries = -1;                    // in place of each suite's, unless negative
  std::vector<std::string> arguments;  // added to each command
  std::vector<std::string> tests;      // if not empty: only those that match one of these patterns
  std::map<std::string, TestDurations> durations;  // the run's, by suite
  bool quiet = false;
  Path python_path;  // goes before each suite's PYTHONPATH
};

using JobSink = std::function<absl::Status(JobResult)>;

// Gives each job's result to `sink` as it ends, with waivers applied. A job that the machine cannot
// run gives a result that says so. An interrupt ends all processes, and is Cancelled.
absl::Status RunJobs(const Matrix& matrix, const Launches& launches, const Machine& machine,
                     std::span<const Job> jobs, const RunnerOptions& options, const JobSink& sink);

// Why the machine can run none of the jobs. Empty if it can run some, or if all that it lacks is
// their GPUs, as is usual on a laptop.
std::string WhyNothingRuns(const Matrix& matrix, const Machine& machine, std::span<const Job> jobs);

// The result of a job that did not run.
JobResult NotRun(const Job& job, std::string why);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_RUNNER_H_
