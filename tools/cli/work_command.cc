#include "matrix/base/status.h"
#include "matrix/diagnose/against.h"
#include "matrix/remote/worker.h"
#include "matrix/slurm/task.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

class WorkCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {{{"ORDER", &order_path_, "A bundle's plan.json, which its run script fills in", "",
           /*required=*/true},
          {"--out", &options_.out, "The result file, or a folder for it", "PATH"},
          {"--all", &options_.all, "Also the cells for the CPU and for absent GPUs"},
          {"--require-gpu", &options_.require_gpu,
           "Fail if there is no GPU, rather than take the CPU's cells"},
          SetFlag(&options_.settings),
          {"--suite", &options_.suites, "Only this suite; may be repeated", "NAME"},
          {"--resume", &options_.resume, "Keep what the result file holds, and run the rest"},
          {"--failed", &options_.failed, "Run again just what failed in the result file"},
          {"--test", &runner_.options.tests, "Only the tests that match, ad hoc; may be repeated",
           "PATTERN"},
          {"--arg", &runner_.options.arguments, "Add this to each command; the run is then ad hoc",
           "ARG"},
          {"--no-base", &no_base_, "Do not run or time the base, if the bundle has it"}},
         runner_.Flags(),
         {JsonFlag(&json_)}});
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_RETURN_IF_ERROR(runner_.Check());
    const bool is_ad_hoc = !runner_.options.arguments.empty() || !runner_.options.tests.empty();
    if (options_.failed && (options_.resume || is_ad_hoc))
      return matrix::Invalid(
          "--failed takes its tests from the result file, and so goes with none of --resume, "
          "--test and --arg");
    ABSL_ASSIGN_OR_RETURN(matrix::WorkOrder order, matrix::ReadWorkOrder(order_path_));
    options_.runner = runner_.options;
    options_.say = Say;
    ABSL_ASSIGN_OR_RETURN(options_.shard, ParseShard(runner_.shard));
    matrix::CatchInterrupts();
    if (order.task) {
      // Slurm's record of a task says whether it did its work, and not whether the tests passed.
      ABSL_RETURN_IF_ERROR(DoTask(order, options_.out));
      return Verdict::kGreen;
    }
    ABSL_RETURN_IF_ERROR(runner_.ExportLabels().status());
    ABSL_ASSIGN_OR_RETURN(matrix::WorkDone done, Work(order, options_));
    ABSL_RETURN_IF_ERROR(KeepCellsWithMatches(runner_.options.tests, done.cells));
    std::vector<std::string> of_base;  // said below the grid
    absl::Status compared;
    if (order.base && (no_base_ || is_ad_hoc || options_.failed)) {
      of_base.emplace_back(
          "The base is neither run nor timed with --no-base, --test, --arg or --failed.");
    } else if (order.base && done.undone.empty()) {
      compared = CompareWithBundledBase(order, done,
                                        [&](const std::string& line) { of_base.push_back(line); });
    }
    const Verdict verdict = PrintRun(done.run, done.cells, json_);
    for (const std::string& line : of_base) Say(line);
    Say("Results are in " + done.file.string() + "; `gauntlet ingest` takes them.");
    ABSL_RETURN_IF_ERROR(compared);
    if (!done.undone.empty()) return matrix::Unavailable(done.undone);
    return verdict;
  }

 private:
  std::string order_path_;
  matrix::WorkerOptions options_;
  RunnerFlags runner_;
  bool no_base_ = false;
  bool json_ = false;
};

const Registration<WorkCommand> kWork(
    {.name = "work",
     .group = "Matrix",
     .summary = "Run a bundle's cells for this machine's GPU, into one result file",
     .example = "gauntlet-bundle/run --jobs-per-gpu 8 --out results/"});

}  // namespace
}  // namespace gauntlet::cli
