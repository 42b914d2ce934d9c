#include <algorithm>
#include <iostream>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/gate/against.h"
#include "matrix/run/slurm.h"
#include "matrix/store/store.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

using matrix::Job;
using matrix::StoredRun;

class RunCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {plan_.Flags(),
         {CommitFlag(&commit_),
          {"--on", &on_, "Where to run", "local|slurm"},
          {"--resume", &resume_, "Go on with this commit's last run, doing only what is missing"},
          {"--arg", &runner_.options.arguments,
           "Add this to each command, as in --arg=--gtest_filter=Ops.*", "ARG"}},
         runner_.Flags(),
         {{"--task-time", &task_time_, "On Slurm, pack short cells into tasks of about this length",
           "TIME"},
          {"--queue-timeout", &queue_timeout_,
           "On Slurm, give up when no task has run for this long", "TIME"},
          JsonFlag(&json_)}});
  }

  absl::StatusOr<Verdict> Run() override {
    if (on_ != "local" && on_ != "slurm")
      return matrix::Invalid("--on is local or slurm, not '", on_, "'");
    ABSL_RETURN_IF_ERROR(runner_.Check());
    ABSL_ASSIGN_OR_RETURN(slurm_.task_seconds, ParseDurationFlag("--task-time", task_time_));
    ABSL_ASSIGN_OR_RETURN(slurm_.patience_seconds,
                          ParseDurationFlag("--queue-timeout", queue_timeout_));
    ABSL_ASSIGN_OR_RETURN(matrix_, plan_.LoadRunnable());
    ABSL_ASSIGN_OR_RETURN(matrix::RunRequest request, plan_.Request(matrix_));
    ABSL_ASSIGN_OR_RETURN(store_, matrix::OpenStoreForWriting(plan_.store));
    ABSL_ASSIGN_OR_RETURN(const StoredRun run, StartOrResume(request));
    matrix::CatchInterrupts();
    absl::Status status = Execute(run);
    if (status.ok() && !plan_.against.empty())
      status = CompareWithBase(*store_, matrix_, run, plan_.against);
    if (absl::IsCancelled(status)) {
      return absl::CancelledError(
          "interrupted; what has finished is stored, and --resume does the rest");
    }
    if (!started_) return status;
    absl::StatusOr<Verdict> verdict = PrintRun(run, json_);
    ABSL_RETURN_IF_ERROR(status);
    return verdict;
  }

 private:
  absl::StatusOr<StoredRun> StartOrResume(const matrix::RunRequest& request) {
    ABSL_ASSIGN_OR_RETURN(const matrix::Selection selection,
                          plan_.Select(*store_, matrix_, request));
    matrix::Run run = MakeRun(matrix_, request, selection,
                              matrix::Repository(FolderOf(matrix_)).Describe(commit_));
    if (!runner_.options.arguments.empty()) run.kind = matrix::RunKind::kAdHoc;
    if (resume_) {
      ABSL_ASSIGN_OR_RETURN(std::optional<StoredRun> earlier,
                            StoredRun::FindToResume(*store_, run));
      if (earlier) return *std::move(earlier);
      std::cerr << "There is no run of " << ShortName(run.revision)
                << " to resume, so this one is new.\n";
    }

    if (runner_.shard.empty()) return StoredRun::Add(*store_, run);
    // A rotating or budgeted plan has changed since the first part began, so that part's run is
    // taken.
    if (const std::optional<StoredRun> begun =
            StoredRun::FindToResume(*store_, run).value_or(std::nullopt)) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<Job> unfinished, UnfinishedShare(*begun));
      if (!unfinished.empty()) return *begun;
    }
    return StoredRun::Add(*store_, run, true);
  }

  // Shards are cut from the whole stored plan, so that each process cuts alike.
  absl::StatusOr<std::vector<Job>> Share(const StoredRun& run) const {
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::CellResult> cells,
                          run.Cells(matrix::Cases::kNone));
    return runner_.Shard(JobsOf(std::vector<matrix::PlannedCell>(cells.begin(), cells.end())));
  }

  absl::StatusOr<std::vector<Job>> UnfinishedShare(const StoredRun& run) const {
    ABSL_ASSIGN_OR_RETURN(std::vector<Job> jobs, Share(run));
    ABSL_ASSIGN_OR_RETURN(const std::vector<Job> unfinished, run.UnfinishedJobs());
    std::set<std::string> titles;
    for (const Job& job : unfinished) titles.insert(job.Title());
    std::erase_if(jobs, [&](const Job& job) { return !titles.contains(job.Title()); });
    return jobs;
  }

  absl::Status Execute(const StoredRun& run) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Job> jobs, resume_ ? UnfinishedShare(run) : Share(run));
    ABSL_ASSIGN_OR_RETURN(const matrix::Launches launches, BuildSuites(matrix_, SuitesOf(jobs)));
    const matrix::Run& header = run.header();
    std::cerr << "Running " << matrix::Count(std::ssize(jobs), "job") << " of "
              << ShortName(header.revision)
              << (header.kind == matrix::RunKind::kTier ? ", tier " + header.tier : ", ad hoc")
              << "\n";
    const matrix::JobSink sink = [&](matrix::JobResult result) {
      started_ = true;
      return run.Keep(std::move(result));
    };
    started_ = jobs.empty();
    if (on_ == "local")
      return RunJobs(matrix_, launches, matrix::Machine::Probed(), jobs, runner_.options, sink);
    slurm_.folder = matrix::Path(plan_.store).parent_path() / "slurm" / header.id;
    return RunOnSlurm(matrix_,
                      {header, launches, jobs, runner_.options.retries, runner_.options.arguments},
                      slurm_, sink);
  }

  PlanFlags plan_;
  RunnerFlags runner_;
  std::string commit_;
  std::string on_ = "local";
  bool resume_ = false;
  std::string task_time_ = "5m";
  std::string queue_timeout_;
  bool json_ = false;

  matrix::Matrix matrix_;
  std::unique_ptr<matrix::Database> store_;
  matrix::SlurmOptions slurm_;
  bool started_ = false;
};

const Registration<RunCommand> kRegistration(
    {.name = "run",
     .group = "Matrix",
     .summary = "Plan a tier, run it, store the results and print the grid",
     .example = "gauntlet run --tier pr --set gpu=cpu,h100"});

}  // namespace
}  // namespace gauntlet::cli
