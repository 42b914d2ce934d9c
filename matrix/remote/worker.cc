#include "matrix/remote/worker.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>

#include "absl/strings/strip.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/remote/relocation.h"
#include "matrix/result/attempts.h"
#include "matrix/result/result_file.h"
#include "matrix/result/rules.h"
#include "matrix/result/summary.h"
#include "matrix/spec/matrix_file.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// A bundle's libraries are for its own binaries. Any other command, such as Python, must load the
// machine's.
void SetBundleLibrariesAside() {
  const char* libraries = getenv(kBundleLibrariesVariable);
  const char* path = getenv("LD_LIBRARY_PATH");
  if (libraries == nullptr || path == nullptr) return;
  const std::string rest(absl::StripPrefix(absl::StripPrefix(path, libraries), ":"));
  rest.empty() ? unsetenv("LD_LIBRARY_PATH") : setenv("LD_LIBRARY_PATH", rest.c_str(), 1);
}

// Keeps the jobs that can run here. A machine with GPUs leaves the CPU's cells to other machines,
// unless those cells need something that it has.
absl::Status KeepJobsOfMachine(const Matrix& matrix, const Machine& machine,
                               const WorkerOptions& options, std::vector<Job>& jobs) {
  std::map<std::string, int> passed_over;  // by reason
  std::erase_if(jobs, [&](const Job& job) {
    const Demands demands = DemandsOf(**matrix.FindSuite(job.suite), job.cell);
    if (!demands.model.empty() && !machine.Has(demands.model)) return true;
    if (ValueOf(job.cell, kGpuAxis) == "cpu" && !machine.gpus.empty() && demands.needs.empty())
      return true;
    const std::string shortfall = machine.Shortfall(demands);
    if (!shortfall.empty()) ++passed_over[shortfall];
    return !shortfall.empty();
  });
  for (const auto& [reason, count] : passed_over)
    options.say(absl::StrCat("Leaving ", Count(count, "job"), " to another runner: ", reason));
  if (!jobs.empty()) return absl::OkStatus();
  return Unavailable("the plan has no cell for this machine: ",
                     passed_over.empty() ? machine.Inventory() : passed_over.begin()->first);
}

absl::StatusOr<std::vector<Job>> ChooseJobs(const Matrix& matrix, const Machine& machine,
                                            const WorkerOptions& options, std::vector<Job> jobs) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Axis> settings,
                        ParseSettings(options.settings, matrix.axes));
  std::vector<std::string> suites;
  for (const std::string& name : options.suites) {
    ABSL_ASSIGN_OR_RETURN(const Suite* suite, matrix.FindSuite(name));
    suites.push_back(suite->name);
  }
  for (const Job& job : jobs) ABSL_RETURN_IF_ERROR(matrix.FindSuite(job.suite).status());
  std::erase_if(jobs, [&](const Job& job) { return !IsAskedFor(job, suites, settings); });
  if (jobs.empty()) return Invalid("the plan has no cell with these settings");
  if (!options.all && FindAxis(settings, kGpuAxis) == nullptr) {
    ABSL_RETURN_IF_ERROR(KeepJobsOfMachine(matrix, machine, options, jobs));
  }
  return ShardOf(std::move(jobs), options.shard);
}

std::vector<PlannedCell> CellsOf(std::span<const Job> jobs) {
  std::vector<PlannedCell> cells;
  std::map<std::string, std::set<Cell>> seen;
  for (const Job& job : jobs) {
    if (seen[job.suite].insert(job.cell).second) cells.push_back(job);
  }
  return cells;
}

Path ResultPath(const Machine& machine, const WorkerOptions& options) {
  if (!IsFolder(options.out) && !options.out.ends_with('/')) return options.out;
  return Path(options.out) /
         absl::StrCat(
             "results-", machine.gpus.empty() ? "cpu" : machine.gpus[0].model, "-", machine.host,
             options.shard.count > 1 ? absl::StrCat("-", options.shard.index + 1) : "", ".jsonl");
}

// Returns the jobs that the file holds. A file of the same run is added to, and no other is ever
// overwritten.
absl::StatusOr<std::vector<JobResult>> OpenResultFile(const Path& file, const Run& run) {
  std::vector<JobResult> held;
  if (!IsFile(file) || std::filesystem::is_empty(file)) {
    ABSL_RETURN_IF_ERROR(WriteFileAndFolder(file, HeaderLine(run)));
    return held;
  }
  bool is_in_own_run = true;  // and not in one of its comparisons with the base
  const auto on_run = [&](const Run& other) {
    is_in_own_run = other.id == run.id;
    return is_in_own_run || other.parent == run.id
               ? absl::OkStatus()
               : Invalid(file.string(), " holds the results of another run; move it or give --out");
  };
  const absl::Status status = ReadResultFile(file, on_run, [&](JobResult job) {
    job.artifacts.clear();
    if (is_in_own_run) held.push_back(std::move(job));
    return absl::OkStatus();
  });
  // A killed worker leaves half a line.
  ABSL_RETURN_IF_ERROR(absl::IsDataLoss(status) ? AppendToFile(file, "\n") : status);
  if (!is_in_own_run) {
    ABSL_RETURN_IF_ERROR(AppendToFile(file, HeaderLine(run)));
  }
  return held;
}

// Merges the attempts at each job.
std::vector<JobResult> OnePerJob(std::vector<JobResult> results) {
  std::map<std::tuple<std::string, Cell, int>, std::vector<JobResult>> attempts;
  for (JobResult& result : results)
    attempts[{result.suite, result.cell, result.shard}].push_back(std::move(result));
  results.clear();
  for (auto& entry : attempts) results.push_back(MergeAttempts(std::move(entry.second)));
  return results;
}

bool IsOfJob(const JobResult& result, const Job& job) {
  return job.shard == result.shard && job.suite == result.suite && job.cell == result.cell;
}

const JobResult* ResultOfJob(std::span<const JobResult> results, const Job& job) {
  const auto found =
      std::ranges::find_if(results, [&](const JobResult& result) { return IsOfJob(result, job); });
  return found == results.end() ? nullptr : &*found;
}

// One result for each of the jobs that has run.
std::vector<JobResult> FinishedOf(std::vector<JobResult> held, std::span<const Job> jobs) {
  std::erase_if(held, [&](const JobResult& result) {
    return result.best_evidence == Evidence::kNone ||
           std::ranges::none_of(jobs, [&](const Job& job) { return IsOfJob(result, job); });
  });
  return OnePerJob(std::move(held));
}

// The jobs in which a test failed or never ran, narrowed to those tests.
std::vector<Job> FailedOf(std::span<const JobResult> results, std::span<const Job> jobs) {
  const auto is_red = [](const CaseResult& test) {
    return test.status == Status::kFailed || test.status == Status::kMissing;
  };
  std::vector<Job> failed;
  for (const Job& job : jobs) {
    const JobResult* result = ResultOfJob(results, job);
    if (result != nullptr && std::ranges::any_of(result->cases, is_red))
      failed.emplace_back(job).only = TestsToRepeat(result->cases);
  }
  return failed;
}

}  // namespace

absl::StatusOr<WorkDone> Work(WorkOrder order, WorkerOptions options) {
  ABSL_ASSIGN_OR_RETURN(const Matrix matrix,
                        ParseMatrix(order.run.matrix_text, order.run.matrix_path));
  RunnerOptions& runner = options.runner;
  if (NoteTestsAndArguments(runner, order.run)) order.run.id = NewRunId();
  runner.arguments.insert(runner.arguments.begin(), order.arguments.begin(), order.arguments.end());
  if (runner.tests.empty()) runner.tests = order.tests;
  runner.durations = order.run.durations;
  if (runner.retries < 0) runner.retries = order.retries;
  SetBundleLibrariesAside();
  ABSL_RETURN_IF_ERROR(Relocate(order.tree));
  const Machine machine = Machine::Probed();
  if (options.require_gpu && machine.gpus.empty()) return Unavailable(machine.Inventory());
  ABSL_ASSIGN_OR_RETURN(std::vector<Job> jobs,
                        ChooseJobs(matrix, machine, options, std::move(order.jobs)));
  const std::vector<PlannedCell> share = CellsOf(jobs);

  const Path file = ResultPath(machine, options);
  if (options.failed && !IsFile(file))
    return Invalid("--failed: there are no results in ", file.string(), "; give the same --out");
  ABSL_ASSIGN_OR_RETURN(std::vector<JobResult> held, OpenResultFile(file, order.run));
  int round = 0;
  for (const JobResult& earlier : held) round = std::max(round, earlier.round + 1);
  std::vector<JobResult> results;
  if (options.resume || options.failed) results = FinishedOf(std::move(held), jobs);
  const std::string undone = results.empty() ? WhyNothingRuns(matrix, machine, jobs) : "";
  if (options.failed) {
    jobs = FailedOf(results, jobs);
    if (jobs.empty())
      options.say("Nothing failed in " + file.string() + ", so nothing is run again.");
  } else {
    std::erase_if(jobs, [&](const Job& job) { return ResultOfJob(results, job) != nullptr; });
  }
  const JobSink sink = [&](JobResult result) {
    result.round = round;
    const std::string line = JobLine(result);
    result.artifacts.clear();
    results.push_back(std::move(result));
    return AppendToFile(file, line);
  };
  ABSL_RETURN_IF_ERROR(RunJobs(matrix, order.launches, machine, jobs, runner, sink));
  return WorkDone{.run = std::move(order.run),
                  .cells = Summarize(share, OnePerJob(std::move(results))),
                  .file = file,
                  .undone = undone};
}

}  // namespace gauntlet::matrix
