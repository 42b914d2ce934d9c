#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "dashboards/metrics/metrics.h"
#include "matrix/base/clock.h"
#include "matrix/base/files.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/client/location.h"
#include "matrix/history/trends.h"
#include "matrix/os/origin.h"
#include "matrix/store/store.h"
#include "tools/cli/command.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

void SayWhatIsLeftOut(std::span<const matrix::RunInfo> line) {
  std::set<std::string> tiers;
  for (const matrix::RunInfo& run : line) tiers.insert(run.tier);
  for (const std::string& tier : tiers) {
    if (const int dirty = CountDirtyRuns(line, tier); dirty > 0) {
      Say(absl::StrCat("note: left out ", matrix::Count(dirty, "run"), " of the tier ", tier,
                       " with uncommitted changes"));
    }
  }
}

class MetricsCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--push", &url_, "Send them to this Pushgateway instead", "URL"},
            {"--job", &job_, "The group to replace there", "NAME"},
            HistoryRefFlag(&ref_),
            StoreFlag(&store_)};
  }

  absl::StatusOr<Verdict> Run() override {
    const absl::StatusOr<std::string> text = Text();
    if (!text.ok()) {
      // Empty output piped to a Pushgateway would wipe its metrics. So print a line that it
      // rejects.
      if (url_.empty() && isatty(STDOUT_FILENO) == 0) std::cout << "no metrics, for an error\n";
      return text.status();
    }
    if (url_.empty()) {
      std::cout << *text;
    } else {
      ABSL_RETURN_IF_ERROR(dashboards::PushMetrics(*text, url_, job_));
      std::cout << "Pushed as the job " << job_ << ".\n";
    }
    return Verdict::kGreen;
  }

 private:
  // A misspelt path or a lost store must not replace what a gateway holds.
  absl::StatusOr<std::string> Text() {
    if (!matrix::IsAddress(store_) && !matrix::IsFile(store_))
      return matrix::Invalid("there is no store ", store_);
    ref_ = matrix::BranchName(ref_);
    ABSL_ASSIGN_OR_RETURN(
        const auto store,
        matrix::StoreView::Open(
            store_, {.history = matrix::ExcerptRequest::History::kTrouble, .ref = ref_}));
    dashboards::Digest digest;
    ABSL_RETURN_IF_ERROR(store->Read([&]() -> absl::Status {
      MakeDigest(*store, ref_, matrix::Now(), digest);
      SayWhatIsLeftOut(RunsOfLine(*store, digest.line));
      const bool is_empty =
          std::ranges::all_of(digest.tiers, [](const dashboards::TierDigest& tier) {
            return tier.timeline.name == matrix::kAdHocTimeline;
          });
      if (!ref_.empty() || (is_empty && !matrix::IsAddress(store_) && AllRuns(*store).empty())) {
        ABSL_RETURN_IF_ERROR(CheckLineHasRuns(*store, store_, ref_));
      }
      if (!is_empty || url_.empty()) return absl::OkStatus();
      return matrix::Invalid(store_, " has no run of a tier on ",
                             ref_.empty() ? "the main line" : ref_,
                             ", so the gateway keeps what it has");
    }));
    return MetricsText(digest);
  }

  std::string url_;
  std::string job_ = "gauntlet";
  std::string ref_;
  std::string store_;
};

const Registration<MetricsCommand> kMetrics(
    {.name = "metrics",
     .group = "Dashboards",
     .summary = "Print the Prometheus metrics, or push them",
     .example = "gauntlet metrics --push http://localhost:9091"});

}  // namespace
}  // namespace gauntlet::cli
