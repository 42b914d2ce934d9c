#include "matrix/slurm/task.h"

#include <algorithm>
#include <csignal>
#include <iostream>

#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/result/result_file.h"
#include "matrix/result/rules.h"
#include "matrix/slurm/task_folder.h"
#include "matrix/spec/matrix_file.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// Under gang scheduling every attempt is suspended, so reruns must end for a real failure to show.
constexpr int kMostRerunsAfterSuspension = 2;

volatile std::sig_atomic_t was_suspended = 0;

void WatchForSuspension() {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  // Slurm sends SIGSTOP only seconds after this, and the tests' time must stop when they do.
  action.sa_handler = [](int) { raise(SIGSTOP); };
  sigaction(SIGTSTP, &action, nullptr);
  action.sa_handler = [](int) { was_suspended = 1; };
  sigaction(SIGCONT, &action, nullptr);
}

bool WentWrong(const JobResult& result) {
  return std::ranges::any_of(result.cases, [](const CaseResult& test) {
    return test.status == Status::kFailed || test.status == Status::kFlaky ||
           test.status == Status::kMissing;
  });
}

// Slurm signals a task's processes one by one, so a test may die of it before this process hears.
bool IsBeingEnded(const JobResult& result) {
  const bool was_signalled = std::ranges::any_of(
      result.exit_codes, [](int code) { return code == 128 + SIGTERM || code == 128 + SIGKILL; });
  for (const double end = Now() + (was_signalled ? 3 : 0.3); Now() < end && !Interrupted();)
    Process::Wait({}, 0.05);
  return Interrupted();
}

absl::StatusOr<std::set<JobKey>> FinishedJobs(const SlurmTask& task, const Path& results) {
  std::set<JobKey> finished;
  ABSL_RETURN_IF_ERROR(TaskFolder(results.parent_path())
                           .ReadNews({.wants =
                                          [&](const std::string& name) {
                                            return name == task.name || task.earlier.contains(name);
                                          },
                                      .on_report = [](const std::string&, const NodeReport&) {},
                                      .on_result =
                                          [&](const JobResult& result) {
                                            finished.insert(JobKey::Of(result));
                                            return absl::OkStatus();
                                          }}));
  return finished;
}

NodeReport Inspect(const Matrix& matrix, const WorkOrder& order) {
  const SlurmTask& task = *order.task;
  NodeReport report{task.cluster, task.gpu_type, task.gpus, Machine::Probed()};
  report.machine.labels.insert(task.labels.begin(), task.labels.end());
  for (size_t place = 0; place < order.jobs.size(); ++place) {
    const Job& job = order.jobs[place];
    const Evidence evidence = report.machine.BestEvidence(**matrix.FindSuite(job.suite), job.cell);
    if (evidence == Evidence::kNone || (evidence != Evidence::kRan && !task.is_without_its_gpu))
      report.declined.insert(place);
  }
  return report;
}

absl::StatusOr<JobResult> RunUndisturbed(const Matrix& matrix, const WorkOrder& order,
                                         const Machine& machine, const Job& job) {
  const RunnerOptions options{.jobs = 1,
                              .retries = order.retries,
                              .arguments = order.arguments,
                              .tests = order.tests,
                              .durations = order.run.durations};
  for (int reruns = 0;; ++reruns) {
    was_suspended = 0;
    JobResult result;
    ABSL_RETURN_IF_ERROR(
        RunJobs(matrix, order.launches, machine, {&job, 1}, options, [&](JobResult finished) {
          result = std::move(finished);
          return absl::OkStatus();
        }));
    if (WentWrong(result) && IsBeingEnded(result)) return absl::CancelledError("interrupted");
    // The test may have a time limit of its own, which went on while it was stopped.
    if (WentWrong(result) && was_suspended != 0 && reruns < kMostRerunsAfterSuspension) continue;
    if (reruns > 0)
      result.notes.emplace_back("it was run again, since it failed while Slurm suspended it");
    return result;
  }
}

}  // namespace

absl::Status DoTask(const WorkOrder& order, const Path& results) {
  WatchForSuspension();
  ABSL_ASSIGN_OR_RETURN(const Matrix matrix,
                        ParseMatrix(order.run.matrix_text, order.run.matrix_path));
  for (const Job& job : order.jobs) {
    ABSL_RETURN_IF_ERROR(matrix.FindSuite(job.suite).status());
    // Otherwise each of its tests would fail to start.
    const Launch& launch = order.launches.at(job.suite);
    for (const Path& path : {launch.directory, launch.program}) {
      if (std::error_code ignored; !path.empty() && !std::filesystem::exists(path, ignored))
        return Unavailable("this node does not see ", path.string());
    }
  }
  const std::string files = results / absl::StrCat(order.task->name, ".", NewRunId());
  const NodeReport report = Inspect(matrix, order);
  ABSL_RETURN_IF_ERROR(WriteFile(files + ".node", report.Text()));
  ABSL_ASSIGN_OR_RETURN(const std::set<JobKey> finished, FinishedJobs(*order.task, results));
  ABSL_RETURN_IF_ERROR(WriteFile(files + ".jsonl", HeaderLine(order.run)));
  for (size_t place = 0; place < order.jobs.size(); ++place) {
    const Job& job = order.jobs[place];
    if (report.declined.contains(place) || finished.contains(JobKey::Of(job))) continue;
    std::cerr << "running " + job.Title() + "\n";
    ABSL_ASSIGN_OR_RETURN(const JobResult result,
                          RunUndisturbed(matrix, order, report.machine, job));
    ABSL_RETURN_IF_ERROR(AppendToFile(files + ".jsonl", JobLine(result)));
  }
  return absl::OkStatus();
}

}  // namespace gauntlet::matrix
