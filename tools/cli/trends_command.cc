#include <algorithm>
#include <iostream>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/client/location.h"
#include "matrix/history/trends.h"
#include "matrix/os/origin.h"
#include "tools/cli/command.h"
#include "tools/cli/json_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

constexpr size_t kMostShown = 20;

template <typename Trend>
void PrintSection(std::string_view title, const std::vector<Trend>& trends) {
  std::cout << "\n"
            << title << ": " << (trends.empty() ? "none" : absl::StrCat(trends.size())) << "\n";
  for (const Trend& trend : std::span(trends).first(std::min(trends.size(), kMostShown))) {
    std::cout << matrix::Printable(absl::StrCat("  ", trend.suite, " ", trend.test, " [",
                                                matrix::CellText(trend.cell), "]\n    ",
                                                trend.summary, "\n"));
  }
  if (trends.size() > kMostShown)
    std::cout << "  and " << trends.size() - kMostShown << " more: see --json\n";
}

class TrendsCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--tier", &tier_, "The tier; by default nightly, or else the one that ran last", "T"},
            HistoryRefFlag(&ref_),
            StoreFlag(&store_),
            JsonFlag(&json_)};
  }

  absl::StatusOr<Verdict> Run() override {
    ref_ = matrix::BranchName(ref_);
    ABSL_ASSIGN_OR_RETURN(
        const auto store,
        matrix::StoreView::Open(
            store_, {.history = matrix::ExcerptRequest::History::kTrouble, .ref = ref_}));
    matrix::Trends trends;
    ABSL_RETURN_IF_ERROR(store->Read([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(CheckLineHasRuns(*store, store_, ref_));
      const std::vector<matrix::RunInfo> line = RunsOfLine(*store, LineOf(*store, ref_));
      const std::vector<std::string> names = TimelineNames(line);
      if (names.empty()) return matrix::Invalid(store_, " has no runs");
      std::optional<int> index = tier_.empty() ? 0 : matrix::FindName(tier_, names);
      // The tier may have run only with uncommitted changes.
      if (!index && std::ranges::count(line, tier_, &matrix::RunInfo::tier) > 0)
        index = matrix::FindName(matrix::kAdHocTimeline, names);
      if (!index) return matrix::Invalid(store_, ": ", matrix::Unknown("tier", tier_, names));
      trends = FindTrends(*store, LoadTimeline(*store, line, names[*index]));
      trends.dirty_runs = CountDirtyRuns(line, trends.tier);
      return absl::OkStatus();
    }));
    if (json_) {
      std::cout << TrendsJson(trends);
      return Verdict::kGreen;
    }
    std::cout << "The last " << matrix::Count(trends.runs, "run") << " of the tier "
              << matrix::Printable(trends.tier) << "\n";
    if (trends.dirty_runs > 0) {
      std::cout << "Left out: " << matrix::Count(trends.dirty_runs, "run")
                << " with uncommitted changes. Commit before a run, or see them with --tier '"
                << matrix::kAdHocTimeline << "'.\n";
    }
    if (trends.tier == matrix::kAdHocTimeline)
      std::cout << "Runs with uncommitted changes count as ad hoc, whatever their tier.\n";
    PrintSection("Failing", trends.failures);
    PrintSection("Regressed", trends.regressions);
    PrintSection("Flaky", trends.flakes);
    return Verdict::kGreen;
  }

 private:
  std::string tier_;
  std::string ref_;
  std::string store_;
  bool json_ = false;
};

const Registration<TrendsCommand> kTrends(
    {.name = "trends",
     .group = "Verdicts",
     .summary = "First bad commits, change points and flake rates of a tier's history",
     .example = "gauntlet trends --tier nightly"});

}  // namespace
}  // namespace gauntlet::cli
