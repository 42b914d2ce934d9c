#include <iostream>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/gate/bisect.h"
#include "matrix/history/timeline.h"
#include "matrix/result/json.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/store/store.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

using matrix::Invalid;

class BisectCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"MATRIX", &matrix_path_, "The matrix file; the nearest by default"},
            {"--good", &request_.good,
             "A commit at which all was well; by default the last that the store knows", "SHA"},
            {"--bad", &request_.bad, "One at which it is not; git's HEAD by default", "SHA"},
            {"--suite", &request_.suite, "The suite, if there are several", "NAME"},
            {"--set", &settings_,
             "The cell; by default one that fails in the store, else the defaults", "AXIS=VALUE"},
            {"--test", &request_.test, "Only the tests that match", "PATTERN"},
            {"--metric", &request_.metric, "Look for a slowdown in this metric, such as latency_ms",
             "NAME"},
            StoreFlag(&store_),
            JsonFlag(&json_)};
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_ASSIGN_OR_RETURN(const matrix::Matrix matrix, matrix::LoadMatrix(matrix_path_));
    const matrix::Repository repository(FolderOf(matrix));
    ABSL_RETURN_IF_ERROR(
        Resolve(repository, "--bad", request_.bad = request_.bad.empty() ? "HEAD" : request_.bad));
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Axis> settings,
                          ParseSettings(settings_, matrix.axes));
    for (const matrix::Axis& setting : settings) {
      if (setting.values.size() > 1)
        return Invalid("--set ", setting.name, ": bisect follows one cell, so give one value");
      request_.cell[setting.name] = setting.values[0];
    }
    ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForReading(store_));
    ABSL_RETURN_IF_ERROR(store->Read([&] {
      FillFromHistory(*store);
      return absl::OkStatus();
    }));
    if (request_.good.empty())
      return Invalid("the store knows no commit at which this was well; give --good");
    ABSL_RETURN_IF_ERROR(Resolve(repository, "--good", request_.good));
    if (request_.suite.empty() && matrix.suites.size() != 1)
      return Invalid("the matrix has several suites; give --suite");
    if (request_.suite.empty()) request_.suite = matrix.suites[0].name;
    ABSL_RETURN_IF_ERROR(matrix.FindSuite(request_.suite).status());

    const auto say = [](const std::string& line) { std::cerr << matrix::Printable(line) << "\n"; };
    say(absl::StrCat("Bisecting ", request_.suite, " ", matrix::CellText(request_.cell), " from ",
                     matrix::ShortName(request_.good), " to ", matrix::ShortName(request_.bad)));
    matrix::CatchInterrupts();
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> suspects, Bisect(matrix, request_, say));
    if (json_) {
      std::cout << matrix::Dump({{"first_bad", suspects.size() == 1 ? matrix::Json(suspects[0])
                                                                    : matrix::Json()},
                                 {"suspects", suspects},
                                 {"suite", request_.suite},
                                 {"cell", matrix::ToJson(request_.cell)}})
                << "\n";
      return Verdict::kGreen;
    }
    std::cout << (suspects.size() == 1
                      ? "The first bad commit is\n"
                      : "Some commits could not be tried. The first bad one is among\n");
    for (const std::string& commit : suspects)
      std::cout << "  " << commit << " " << repository.Describe(commit).subject << "\n";
    return Verdict::kGreen;
  }

 private:
  static absl::Status Resolve(const matrix::Repository& repository, std::string_view flag,
                              std::string& name) {
    const std::optional<std::string> hash = repository.Resolve(name);
    if (!hash)
      return Invalid(flag, " ", name,
                     ": not a commit of the git repository that holds the matrix file");
    name = *hash;
    return absl::OkStatus();
  }

  // Takes the first stored failure or slowdown that fits what was asked for.
  void FillFromHistory(matrix::Database& store) {
    const std::optional<matrix::RunInfo> run = LatestRun(store, request_.bad, "");
    const std::vector<std::string> names = TimelineNames(AllRuns(store));
    if (names.empty()) return;
    const matrix::Timeline timeline = LoadTimeline(store, run ? run->tier : names[0]);
    const auto take = [&](const matrix::Track& track, const std::string& test,
                          std::optional<int> good) {
      const matrix::CellResult& cell = track.latest;
      if ((!request_.suite.empty() && request_.suite != cell.suite) ||
          !matrix::Contains(cell.cell, request_.cell) ||
          !matrix::Expectation{.test = request_.test}.Matches(cell.suite, test, cell.cell)) {
        return false;
      }
      request_.suite = cell.suite;
      request_.cell = cell.cell;
      request_.test = test;
      if (request_.good.empty() && good) request_.good = timeline.runs[*good].revision.commit;
      return true;
    };
    if (request_.metric.empty()) {
      for (const matrix::TestHistory& test : TroubledTests(store, timeline, 2000)) {
        if (test.first_bad && take(*test.track, test.id, test.last_good)) return;
      }
      return;
    }
    for (const auto& [identity, track] : timeline.tracks) {
      for (const matrix::Series& series : SeriesOf(store, timeline, track)) {
        const matrix::ChangePoint* change =
            series.metric == request_.metric ? series.Regression() : nullptr;
        if (change != nullptr &&
            take(track, TestIdAt(store, series.test), series.values[change->index - 1].run))
          return;
      }
    }
  }

  std::string matrix_path_;
  matrix::BisectRequest request_;
  std::vector<std::string> settings_;
  std::string store_;
  bool json_ = false;
};

const Registration<BisectCommand> kRegistration(
    {.name = "bisect",
     .group = "Verdicts",
     .summary = "Find the commit at which a cell first failed or slowed",
     .example = "gauntlet bisect --good v1.2 --suite models --set gpu=h100 --metric latency_ms"});

}  // namespace
}  // namespace gauntlet::cli
