#include <algorithm>
#include <iostream>

#include "absl/strings/str_join.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/gate/explain_run.h"
#include "matrix/result/json.h"
#include "matrix/run/stored_run.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/store/store.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

using matrix::SharedCause;
using Doubt = matrix::Explanation::Doubt;

std::string Sentence(const SharedCause& cause, bool only) {
  if (cause.doubt == Doubt::kFlaky)
    return "is flaky, or no longer fails: one cell both passed and failed, so no setting can be "
           "blamed";
  const std::string when = absl::StrJoin(cause.when, " and ", absl::PairFormatter("="));
  if (cause.doubt == Doubt::kCannotRerun) {
    return absl::StrCat("cannot be run again here; the results that there are suggest ",
                        when.empty() ? "no setting" : when);
  }
  if (when.empty()) return "fails whatever the settings";
  return absl::StrCat("fails ", only && cause.untried.empty() ? "exactly " : "", "when ", when);
}

class ExplainCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"MATRIX", &matrix_path_, "The matrix file; by default the one that the run used"},
            CommitFlag(&commit_),
            {"--tier", &tier_, "The tier whose latest run to explain", "T"},
            {"--test", &test_, "Only the tests that match", "PATTERN"},
            {"--max-reruns", &most_reruns_, "Stop running cells after this many", "N"},
            StoreFlag(&store_path_),
            JsonFlag(&json_)};
  }

  absl::StatusOr<Verdict> Run() override {
    if (!matrix::IsFile(store_path_))
      return matrix::Invalid("there is no store ", store_path_, "; `gauntlet run` makes one");
    ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForWriting(store_path_));
    ABSL_RETURN_IF_ERROR(store->Read([&] { return LoadRun(*store); }));
    // A run that was made on another machine names a file that is not here.
    if (matrix_path_.empty() && matrix::IsFile(run_.matrix_path)) matrix_path_ = run_.matrix_path;
    ABSL_ASSIGN_OR_RETURN(const matrix::Matrix matrix, matrix::LoadMatrix(matrix_path_));
    matrix::CatchInterrupts();
    matrix::Checkout checkout(matrix);
    const matrix::Repository repository(FolderOf(matrix));
    if (repository.Resolve(run_.revision.commit) &&
        repository.Resolve("HEAD") != run_.revision.commit) {
      ABSL_RETURN_IF_ERROR(checkout.MoveTo(run_.revision.commit));
    }
    ABSL_ASSIGN_OR_RETURN(matrix::RunExplanation outcome,
                          ExplainRun(checkout, cells_, most_reruns_));
    json_ ? PrintJson(outcome) : PrintText(outcome);
    if (!outcome.results.empty()) {
      matrix::Run reruns =
          EmptyRun(matrix, matrix.tiers.front(), matrix::RunKind::kAdHoc, run_.revision);
      reruns.parent = run_.id;
      ABSL_RETURN_IF_ERROR(
          StoreFinishedRun(*store, std::move(reruns), std::move(outcome.results)).status());
    }
    return Verdict::kGreen;
  }

 private:
  absl::Status LoadRun(matrix::Database& store) {
    const std::string commit = ResolveCommit(store, matrix::Repository("."), commit_);
    std::optional<matrix::RunInfo> run = LatestRun(store, commit, tier_);
    for (const matrix::RunInfo& other : RunsOfCommit(store, commit)) {
      if (!run && tier_.empty() && other.kind == matrix::RunKind::kAdHoc && !other.tier.empty() &&
          other.parent.empty())
        run = other;
    }
    if (!run)
      return matrix::Invalid(store_path_, " has no run of ", matrix::ShortName(commit),
                             tier_.empty() ? "" : " in the tier " + tier_);
    run_ = LoadHeader(store, run->row);
    cells_ = CellsOfRun(store, run->row, matrix::Cases::kNotable);
    const matrix::Expectation wanted{.test = test_};
    for (matrix::CellResult& cell : cells_) {
      for (matrix::CaseResult& test : cell.cases) {
        if (!wanted.Matches(cell.suite, test.id(), cell.cell))
          test.status = matrix::Status::kSkipped;
      }
    }
    return absl::OkStatus();
  }

  static bool IsOnlyCause(const matrix::RunExplanation& outcome, const SharedCause& cause) {
    return std::ranges::none_of(outcome.causes, [&](const SharedCause& other) {
      return &other != &cause && other.suite == cause.suite &&
             std::ranges::find_first_of(other.tests, cause.tests) != other.tests.end();
    });
  }

  void PrintText(const matrix::RunExplanation& outcome) const {
    std::string text;
    for (const SharedCause& cause : outcome.causes) {
      absl::StrAppend(
          &text, cause.suite, " ", cause.tests[0],
          cause.tests.size() > 1 ? absl::StrCat(" (and ", cause.tests.size() - 1, " more)") : "",
          " ", Sentence(cause, IsOnlyCause(outcome, cause)), "\n  ", cause.message, "\n");
      if (!cause.untried.empty())
        absl::StrAppend(&text, "  could not be tried here: ", absl::StrJoin(cause.untried, ", "),
                        "\n");
      absl::StrAppend(&text, "  repeat: ", run_.RepeatCommand(cause.suite, cause.example), "\n\n");
    }
    if (outcome.causes.empty())
      absl::StrAppend(&text, "Nothing failed in the run of ", ShortName(run_.revision), ". ");
    absl::StrAppend(&text, matrix::Count(outcome.reruns, "rerun"),
                    outcome.out_of_reruns ? ", which is all that --max-reruns allows" : "", ".\n");
    std::cout << matrix::Printable(text);
  }

  void PrintJson(const matrix::RunExplanation& outcome) const {
    matrix::Json json = {{"causes", matrix::Json::array()},
                         {"flaky", matrix::Json::array()},
                         {"reruns", outcome.reruns},
                         {"out_of_reruns", outcome.out_of_reruns}};
    for (const SharedCause& cause : outcome.causes) {
      matrix::Json entry = {{"suite", cause.suite},
                            {"tests", cause.tests},
                            {"message", cause.message},
                            {"summary", Sentence(cause, IsOnlyCause(outcome, cause))},
                            {"example", matrix::ToJson(cause.example)},
                            {"repeat", run_.RepeatCommand(cause.suite, cause.example)}};
      if (cause.doubt != Doubt::kFlaky) {
        entry.update({{"when", matrix::ToJson(cause.when)},
                      {"untried", cause.untried},
                      {"certain", cause.doubt == Doubt::kNone && cause.untried.empty()}});
      }
      json[cause.doubt == Doubt::kFlaky ? "flaky" : "causes"].push_back(std::move(entry));
    }
    std::cout << matrix::Dump(json) << "\n";
  }

  std::string matrix_path_;
  std::string commit_;
  std::string tier_;
  std::string test_ = "*";
  int most_reruns_ = 500;
  std::string store_path_;
  bool json_ = false;

  matrix::Run run_;
  std::vector<matrix::CellResult> cells_;
};

const Registration<ExplainCommand> kRegistration(
    {.name = "explain",
     .group = "Verdicts",
     .summary = "Find the smallest axis settings behind each failure",
     .example = "gauntlet explain --commit HEAD --test '*attention*'"});

}  // namespace
}  // namespace gauntlet::cli
