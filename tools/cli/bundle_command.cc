#include <iostream>

#include "absl/strings/str_format.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/client/location.h"
#include "matrix/diagnose/against.h"
#include "matrix/os/git.h"
#include "matrix/remote/bundle.h"
#include "matrix/run/planning.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

class BundleCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {plan_.Flags(),
         {{"--out", &out_, "The archive: .tar.xz, .tar.gz or .tar", "FILE", /*required=*/true},
          {"--no-base", &no_base_, "With --against: keep the base's cells, but do not pack it"},
          CommitFlag(&commit_)}});
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_ASSIGN_OR_RETURN(const matrix::Matrix matrix, plan_.LoadRunnable());
    ABSL_ASSIGN_OR_RETURN(matrix::RunRequest request, plan_.Request(matrix));
    ABSL_ASSIGN_OR_RETURN(const RunPlace place, plan_.Place(matrix, commit_));
    ABSL_ASSIGN_OR_RETURN(const matrix::ExcerptRequest needs, plan_.Needs(matrix, place));
    ABSL_ASSIGN_OR_RETURN(const auto store, matrix::StoreView::Open(plan_.store, needs));
    ABSL_ASSIGN_OR_RETURN(const matrix::Selection selection,
                          plan_.Select(*store, matrix, place, request));
    matrix::WorkOrder order{.run = MakeRun(matrix, request, selection, place.revision)};
    order.run.origin = place.origin;
    ABSL_RETURN_IF_ERROR(AddTestDurations(*store, matrix::Joining::kMayJoin, order.run));
    ABSL_RETURN_IF_ERROR(store->Read([&] {
      order.run.generation = GenerationOf(*store, matrix::Joining::kMayJoin, order.run);
      if (!place.base.commit.hash.empty() && !no_base_)
        order.base = {place.base.commit.hash, FindBaseResults(*store, order.run, place.base)};
      return absl::OkStatus();
    }));
    if (!plan_.against.empty() && !order.base && !no_base_)
      Say("The bundle goes without its base, which is no git commit, so speed will not be judged.");
    matrix::CatchInterrupts();
    ABSL_RETURN_IF_ERROR(WriteBundle(matrix, order, out_, Say));
    std::cout << absl::StrFormat(
        "%s: %.1f MB, %s of %s%s. On the runner:\n  tar xf %s && %s/run\n", out_,
        static_cast<double>(std::filesystem::file_size(out_)) / 1e6,
        matrix::Count(std::ssize(order.run.plan), "cell"), ShortName(order.run.revision),
        order.base && order.base->failure.empty()
            ? ", with its base " + matrix::ShortName(order.base->commit)
            : "",
        matrix::ShellLine(std::array{matrix::Path(out_).filename().string()}),
        matrix::kBundleFolder);
    return Verdict::kGreen;
  }

 private:
  PlanFlags plan_;
  std::string out_;
  std::string commit_;
  bool no_base_ = false;
};

const Registration<BundleCommand> kBundle(
    {.name = "bundle",
     .group = "Matrix",
     .summary = "Pack a plan and its tests for a machine without Bazel or network",
     .example = "gauntlet bundle --tier pr --against main --out bundle.tar.xz"});

}  // namespace
}  // namespace gauntlet::cli
