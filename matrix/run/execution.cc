#include "matrix/run/execution.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/os/git.h"
#include "matrix/run/planning.h"

namespace gauntlet::matrix {
namespace {

// Parts are cut from the whole stored plan, so that each process cuts alike.
absl::StatusOr<std::vector<Job>> Share(const StoredRun& run, const ExecutionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<CellResult> cells, run.Cells(Cases::kNone));
  return ShardOf(JobsOf(std::vector<PlannedCell>(cells.begin(), cells.end())),
                 options.shard.value_or(ShardNumber()));
}

absl::StatusOr<std::vector<Job>> UnfinishedShare(const StoredRun& run,
                                                 const ExecutionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Job> jobs, Share(run, options));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Job> unfinished, run.UnfinishedJobs());
  std::set<std::string> titles;
  for (const Job& job : unfinished) titles.insert(job.Title());
  std::erase_if(jobs, [&](const Job& job) { return !titles.contains(job.Title()); });
  return jobs;
}

absl::StatusOr<bool> HasAnyResult(const StoredRun& run) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<CellResult> cells, run.Cells(Cases::kNone));
  return std::ranges::any_of(cells, [](const CellResult& cell) { return cell.counts.Total() > 0; });
}

absl::StatusOr<StoredRun> StartOrResume(Keeper& keeper, const Run& run,
                                        const ExecutionOptions& options) {
  if (options.resume) {
    ABSL_ASSIGN_OR_RETURN(std::optional<StoredRun> earlier, StoredRun::FindToResume(keeper, run));
    if (earlier) return *std::move(earlier);
    options.say(absl::StrCat("There is no run of ", ShortName(run.revision),
                             " to resume, so this one is new."));
  }
  if (!options.shard) return StoredRun::Add(keeper, run);
  // A rotating or budgeted plan changes once its first part has run, so later parts would not join
  // it. Instead, take a stored run that still lacks this part, with its plan.
  if (const std::optional<StoredRun> earlier =
          StoredRun::FindToResume(keeper, run).value_or(std::nullopt)) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Job> unfinished, UnfinishedShare(*earlier, options));
    if (!unfinished.empty()) return *earlier;
  }
  return StoredRun::Join(keeper, run);
}

// The nodes must see the checkout anyway, and the store is better off on a local disk.
Path DefaultTaskFolder(Keeper& keeper, const Matrix& matrix, const std::string& name) {
  const Path beside_store = keeper.Folder() / "slurm";
  const Path checkout = Repository(FolderOf(matrix)).Root().value_or(FolderOf(matrix));
  const bool is_writable = access(checkout.c_str(), W_OK) == 0;
  return IsFolder(beside_store / name) || !is_writable ? beside_store
                                                       : checkout / ".gauntlet/slurm";
}

absl::Status RunOnCluster(Keeper& keeper, const Matrix& matrix, const WorkOrder& order,
                          const ExecutionOptions& options, const JobSink& sink,
                          bool adds_to_results, std::string& undone) {
  SlurmOptions slurm = *options.slurm;
  slurm.resume = options.resume;
  slurm.name = order.run.id;
  if (options.shard)
    absl::StrAppend(&slurm.name, "-", options.shard->index + 1, "of", options.shard->count);
  if (slurm.folder.empty()) slurm.folder = DefaultTaskFolder(keeper, matrix, slurm.name);
  std::set<std::pair<std::string, Cell>> must_run;
  for (const Job& job : order.jobs) {
    if (job.must_run) must_run.emplace(job.suite, job.cell);
  }
  std::vector<std::string> reasons;
  std::vector<std::string> required_reasons;
  ABSL_RETURN_IF_ERROR(RunOnSlurm(matrix, order, slurm, [&](JobResult result) {
    if (result.best_evidence == Evidence::kNone) {
      reasons.push_back(result.notes.at(0));
      if (must_run.contains({result.suite, result.cell}))
        required_reasons.push_back(reasons.back());
    }
    return sink(std::move(result));
  }));
  if (!required_reasons.empty()) {
    undone = absl::StrCat("no result for ", Count(std::ssize(required_reasons), "job"),
                          " under the tier's must_run: ", required_reasons[0]);
  } else if (!reasons.empty() && reasons.size() == order.jobs.size() && !adds_to_results) {
    undone = "nothing ran: " + reasons[0];
  }
  return absl::OkStatus();
}

absl::Status RunAndStore(Keeper& keeper, const Matrix& matrix, const std::vector<Job>& jobs,
                         const ExecutionOptions& options, Execution& execution) {
  const StoredRun& run = execution.run;
  ABSL_ASSIGN_OR_RETURN(const Launches launches, BuildSuites(matrix, SuitesOf(jobs)));
  const Run& header = run.header();
  options.say(absl::StrCat("Running ", Count(std::ssize(jobs), "job"), " of ",
                           ShortName(header.revision),
                           header.kind == RunKind::kTier ? ", tier " + header.tier : ", ad hoc"));
  const JobSink sink = [&](JobResult result) {
    execution.has_results = true;
    return run.Keep(std::move(result));
  };
  execution.has_results = jobs.empty();
  RunnerOptions runner = options.runner;
  runner.durations = header.durations;
  bool adds_to_results = false;
  if (options.resume) {
    ABSL_ASSIGN_OR_RETURN(adds_to_results, HasAnyResult(run));
  }
  if (!options.slurm) {
    const Machine machine = Machine::Probed();
    if (!adds_to_results) execution.undone = WhyNothingRuns(matrix, machine, jobs);
    return RunJobs(matrix, launches, machine, jobs, runner, sink);
  }
  const WorkOrder order{.run = header,
                        .launches = launches,
                        .jobs = jobs,
                        .retries = options.runner.retries,
                        .arguments = options.runner.arguments,
                        .tests = options.runner.tests};
  return RunOnCluster(keeper, matrix, order, options, sink, adds_to_results, execution.undone);
}

// A separate run needs a result from each shard of a cell. So every shard runs, with its share of
// the chosen tests.
std::vector<Job> AsWholeCells(std::span<const Job> failed, const Matrix& matrix, Run& run) {
  std::vector<Job> jobs;
  for (const Job& job : failed) {
    const auto is_same_cell = [&](const PlannedCell& other) {
      return other.suite == job.suite && other.cell == job.cell;
    };
    if (std::ranges::any_of(run.plan, is_same_cell) || !matrix.FindSuite(job.suite).ok()) continue;
    std::set<std::string> tests;
    bool whole = false;
    for (const Job& other : failed) {
      if (!is_same_cell(other)) continue;
      whole |= other.only.empty();
      tests.insert(other.only.begin(), other.only.end());
    }
    for (Job& shard : JobsOf({&run.plan.emplace_back(job), 1})) {
      if (!whole) shard.only = tests;
      jobs.push_back(std::move(shard));
    }
  }
  return jobs;
}

}  // namespace

absl::StatusOr<Execution> Execute(Keeper& keeper, const Matrix& matrix, Run run,
                                  const ExecutionOptions& options) {
  NoteTestsAndArguments(options.runner, run);
  ABSL_RETURN_IF_ERROR(AddTestDurations(
      keeper.database(), options.shard ? Joining::kMayJoin : Joining::kOnItsOwn, run));
  ABSL_ASSIGN_OR_RETURN(StoredRun stored, StartOrResume(keeper, run, options));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Job> jobs,
                        options.resume ? UnfinishedShare(stored, options) : Share(stored, options));
  Execution execution{.run = std::move(stored)};
  execution.status = RunAndStore(keeper, matrix, jobs, options, execution);
  return execution;
}

absl::StatusOr<Execution> RerunFailures(Keeper& keeper, const Matrix& matrix,
                                        const RunRequest& request, const Revision& revision,
                                        const Origin& origin, const ExecutionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(request.tier));
  ABSL_ASSIGN_OR_RETURN(
      std::optional<StoredRun> stored,
      StoredRun::FindLatest(keeper, revision.commit, request.tier.empty() ? "" : tier->name,
                            origin.Change()));
  if (!stored)
    return Invalid("--failed: ", keeper.Name(), " has no run of ", ShortName(revision.commit));
  ABSL_ASSIGN_OR_RETURN(std::vector<Job> jobs, stored->FailedJobs());
  std::erase_if(jobs, [&](const Job& job) {
    return !IsAskedFor(job, request.plan.suites, request.plan.settings);
  });
  jobs = ShardOf(std::move(jobs), options.shard.value_or(ShardNumber()));
  if (jobs.empty()) {
    options.say("Nothing failed in the run " + stored->header().id + ", so nothing is run again.");
    ABSL_ASSIGN_OR_RETURN(const bool has_any, HasAnyResult(*stored));
    ABSL_ASSIGN_OR_RETURN(jobs, stored->UnfinishedJobs());
    return Execution{.run = *std::move(stored),
                     .has_results = true,
                     .undone = has_any ? "" : WhyNothingRuns(matrix, Machine::Probed(), jobs)};
  }
  if (stored->header().revision.changes != revision.changes ||
      stored->header().matrix_text != matrix.text) {
    options.say(
        "The tree or the matrix file has changed since those tests failed, so this run is ad hoc.");
    Run run = EmptyRun(matrix, *tier, RunKind::kAdHoc, revision);
    run.own_commands = true;
    run.origin = origin;
    jobs = AsWholeCells(jobs, matrix, run);
    ABSL_ASSIGN_OR_RETURN(stored, StoredRun::Add(keeper, run));
  }
  Execution execution{.run = *std::move(stored)};
  execution.status = RunAndStore(keeper, matrix, jobs, options, execution);
  return execution;
}

}  // namespace gauntlet::matrix
