#include "matrix/base/status.h"
#include "matrix/client/location.h"
#include "matrix/diagnose/against.h"
#include "matrix/os/git.h"
#include "matrix/run/execution.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

class RunCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {plan_.Flags(),
         {CommitFlag(&commit_),
          {"--on", &on_, "Where to run", "local|slurm"},
          {"--resume", &resume_, "Go on with this commit's last run, doing only what is missing"},
          {"--failed", &failed_,
           "Run again just what failed in this commit's last run, within that run"},
          {"--test", &runner_.options.tests, "Only the tests that match, ad hoc; may be repeated",
           "PATTERN"},
          {"--arg", &runner_.options.arguments,
           "Add this to each command, as in --arg=--gtest_filter=Ops.*", "ARG"}},
         runner_.Flags(),
         {{"--task-time", &task_time_, "On Slurm, pack short cells into tasks of about this length",
           "TIME"},
          {"--queue-timeout", &queue_timeout_,
           "On Slurm, give up when no task has run for this long", "TIME"},
          {"--task-folder", &task_folder_,
           "On Slurm, a folder that the nodes see; by default .gauntlet/slurm in the checkout",
           "DIR"},
          JsonFlag(&json_)}});
  }

  absl::StatusOr<Verdict> Run() override {
    if (on_ != "local" && on_ != "slurm")
      return matrix::Invalid("--on is local or slurm, not '", on_, "'");
    ABSL_ASSIGN_OR_RETURN(const matrix::ExecutionOptions options, Options());
    ABSL_ASSIGN_OR_RETURN(const matrix::Matrix matrix, plan_.LoadRunnable());
    ABSL_ASSIGN_OR_RETURN(const matrix::RunRequest request, plan_.Request(matrix));
    ABSL_ASSIGN_OR_RETURN(RunPlace place, plan_.Place(matrix, commit_));
    ABSL_ASSIGN_OR_RETURN(matrix::ExcerptRequest needs, plan_.Needs(matrix, place));
    needs.commits = needs.outlines;
    needs.to_run = true;
    ABSL_ASSIGN_OR_RETURN(
        const auto keeper,
        OpenKeeper(plan_.store, needs,
                   resume_ || failed_ ? matrix::Keeping::kResume : matrix::Keeping::kReadBack,
                   Say));
    place.origin.confined = keeper->Confines();
    const absl::StatusOr<Verdict> verdict = RunAndPrint(*keeper, matrix, request, place, options);
    const absl::Status finished = keeper->Finish();
    if (finished.ok()) return verdict;
    if (!verdict.ok()) Say(std::string(verdict.status().message()));
    return finished;
  }

 private:
  absl::StatusOr<Verdict> RunAndPrint(matrix::Keeper& keeper, const matrix::Matrix& matrix,
                                      const matrix::RunRequest& request, const RunPlace& place,
                                      const matrix::ExecutionOptions& options) const {
    ABSL_ASSIGN_OR_RETURN(const matrix::Execution execution,
                          Start(keeper, matrix, request, place, options));
    absl::Status status = execution.status;
    if (status.ok() && !plan_.against.empty())
      status = CompareWithBase(keeper, matrix, execution.run, place.base, Say);
    if (absl::IsCancelled(status)) {
      return absl::CancelledError(
          "interrupted; what has finished is stored, and --resume does the rest");
    }
    if (!execution.has_results) return status;
    absl::StatusOr<Verdict> verdict = Print(execution.run);
    ABSL_RETURN_IF_ERROR(status);
    if (verdict.ok() && *verdict == Verdict::kGreen && !execution.undone.empty())
      return matrix::Unavailable(execution.undone);
    return verdict;
  }

  absl::StatusOr<matrix::Execution> Start(matrix::Keeper& keeper, const matrix::Matrix& matrix,
                                          const matrix::RunRequest& request, const RunPlace& place,
                                          const matrix::ExecutionOptions& options) const {
    if (failed_) {
      matrix::CatchInterrupts();
      return RerunFailures(keeper, matrix, request, place.revision, place.origin, options);
    }
    ABSL_ASSIGN_OR_RETURN(const matrix::Selection selection,
                          plan_.Select(keeper.database(), matrix, place, request));
    matrix::Run run = MakeRun(matrix, request, selection, place.revision);
    run.origin = place.origin;
    matrix::CatchInterrupts();
    return Execute(keeper, matrix, std::move(run), options);
  }

  absl::StatusOr<matrix::ExecutionOptions> Options() const {
    ABSL_RETURN_IF_ERROR(runner_.Check());
    const bool narrows_tests = !runner_.options.tests.empty();
    if (failed_ && (resume_ || narrows_tests || !runner_.options.arguments.empty() ||
                    !plan_.strength.empty() || !plan_.budget.empty()))
      return matrix::Invalid(
          "--failed takes its tests from the stored run, and so goes with none of --resume, "
          "--test, --arg, --strength and --budget");
    matrix::ExecutionOptions options{.runner = runner_.options, .resume = resume_, .say = Say};
    if (!runner_.shard.empty()) {
      ABSL_ASSIGN_OR_RETURN(options.shard, ParseShard(runner_.shard));
    }
    matrix::SlurmOptions slurm;
    ABSL_ASSIGN_OR_RETURN(slurm.task_seconds, ParseDurationFlag("--task-time", task_time_));
    ABSL_ASSIGN_OR_RETURN(slurm.patience_seconds,
                          ParseDurationFlag("--queue-timeout", queue_timeout_));
    ABSL_ASSIGN_OR_RETURN(slurm.labels, runner_.ExportLabels());
    slurm.folder = task_folder_;
    if (on_ == "slurm") options.slurm = slurm;
    if (options.slurm && (runner_.options.jobs > 0 || runner_.options.jobs_per_gpu > 1))
      Say("--jobs and --jobs-per-gpu are ignored on Slurm, where a task runs one cell at a time.");
    if (!options.slurm && !(task_folder_ + queue_timeout_).empty())
      Say("--task-folder and --queue-timeout are ignored without --on slurm.");
    return options;
  }

  absl::StatusOr<Verdict> Print(const matrix::StoredRun& run) const {
    ABSL_ASSIGN_OR_RETURN(std::vector<matrix::CellResult> cells, run.Cells(matrix::Cases::kNone));
    int64_t cases = 0;
    for (const matrix::CellResult& cell : cells) cases += cell.counts.Total();
    // A small run's grid also shows errors, latencies and reasons.
    ABSL_ASSIGN_OR_RETURN(
        cells, run.Cells(json_ || cases <= 20'000 ? matrix::Cases::kAll : matrix::Cases::kBrief));
    ABSL_RETURN_IF_ERROR(KeepCellsWithMatches(runner_.options.tests, cells));
    return PrintRun(run.header(), cells, json_);
  }

  PlanFlags plan_;
  RunnerFlags runner_;
  std::string commit_;
  std::string on_ = "local";
  bool resume_ = false;
  bool failed_ = false;
  std::string task_time_ = "5m";
  std::string queue_timeout_;
  std::string task_folder_;
  bool json_ = false;
};

const Registration<RunCommand> kRun(
    {.name = "run",
     .group = "Matrix",
     .summary = "Plan a tier, run it, store the results and print the grid",
     .example = "gauntlet run --tier pr --set gpu=cpu,h100"});

}  // namespace
}  // namespace gauntlet::cli
