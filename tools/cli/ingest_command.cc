#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "matrix/base/progress.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/client/location.h"
#include "matrix/ingest/ingest.h"
#include "matrix/os/git.h"
#include "matrix/spec/matrix_file.h"
#include "tools/cli/json_output.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

using matrix::Path;

// Such as " (20 cases in 3 runs)".
std::string ScopeOf(const matrix::IngestTotals& totals) {
  if (totals.counts.Total() == 0) return "";
  return absl::StrCat(
      " (", matrix::Count(totals.counts.Total(), "case"),
      totals.runs.empty() ? "" : " in " + matrix::Count(std::ssize(totals.runs), "run"), ")");
}

class IngestCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {{{"FILE", &files_,
           "JUnit XML, Bazel build events, benchmark JSON, result files, other stores, or folders "
           "of reports",
           "",
           /*required=*/true},
          CommitFlag(&commit_),
          {"--tier", &options_.tier, "The tier that the reports belong to", "T"},
          {"--suite", &options_.suite, "Their suite; by default 'tests', or Bazel's label", "NAME"},
          {"--set", &settings_, "Their cell; may be repeated", "AXIS=VALUE"},
          {"--device", &options_.device, "The GPU that ran them, as nvidia-smi names it", "NAME"},
          {"--shard", &shard_, "Which of how many shards they are; absent ones are then missing",
           "I/N"},
          {"--exit-status", &options_.exit_status, "How the process that wrote them ended", "N"},
          {"--matrix", &matrix_path_, "The matrix file with their waivers; the nearest by default",
           "FILE"},
          StoreFlag(&store_),
          JsonFlag(&json_)},
         origin_.Flags()});
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_RETURN_IF_ERROR(FillOptions());
    ABSL_ASSIGN_OR_RETURN(
        const auto keeper,
        matrix::OpenKeeper(store_, {.outlines = {{.name = options_.revision.commit}}},
                           matrix::Keeping::kPassOn, Say));
    matrix::Ingester ingester(*keeper, options_);
    const std::vector<Path> files = matrix::ExpandFolders(files_);
    std::vector<std::string> errors;
    {
      matrix::Progress progress(std::ssize(files), "files");
      for (const Path& file : files) {
        progress.Show(file.string());
        const absl::Status status = ingester.Ingest(file);
        if (!status.ok() && ExitCodeOf(status) != 2) return status;
        if (!status.ok()) errors.emplace_back(status.message());
        progress.Advance();
      }
    }
    Print(ingester.totals(), errors);
    const absl::Status finished = keeper->Finish();
    if (!finished.ok()) {
      for (const std::string& error : errors) Say("gauntlet: " + error);
      return finished;
    }
    if (errors.empty()) return Verdict::kGreen;
    if (files.size() == 1) return matrix::Invalid(matrix::Printable(errors[0]));
    for (const std::string& error : errors)
      std::cerr << "gauntlet: " << matrix::Printable(error) << "\n";
    return matrix::Invalid(errors.size(), " of ", files.size(),
                           " files could not be read; the others are stored");
  }

 private:
  absl::Status FillOptions() {
    options_.revision = matrix::Repository(".").Describe(commit_);
    // The reports were made elsewhere, so this tree's changes are not theirs.
    options_.revision.changes.clear();
    options_.gave_commit = !commit_.empty();
    options_.gave_ref = !origin_.ref.empty();
    options_.gave_pull_request = origin_.pull_request > 0;
    ABSL_ASSIGN_OR_RETURN(const matrix::ShardNumber shard, ParseShard(shard_));
    options_.shard = shard.index;
    options_.shards = shard.count;
    if (!matrix_path_.empty() || matrix::FindMatrixFile()) {
      ABSL_ASSIGN_OR_RETURN(options_.matrix, matrix::LoadMatrix(matrix_path_));
    }
    ABSL_ASSIGN_OR_RETURN(options_.origin,
                          origin_.Find(matrix::Repository("."), options_.revision.commit,
                                       options_.matrix ? &*options_.matrix : nullptr));
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Axis> settings,
                          matrix::ParseSettings(settings_));
    for (const matrix::Axis& setting : settings) {
      if (setting.values.size() > 1)
        return matrix::Invalid("--set ", setting.name,
                               ": a report is of one cell, so give one value");
      const bool gpu = absl::AsciiStrToLower(setting.name) == matrix::kGpuAxis;
      options_.cell[gpu ? std::string(matrix::kGpuAxis) : setting.name] =
          gpu ? absl::AsciiStrToLower(setting.values[0]) : setting.values[0];
    }
    return absl::OkStatus();
  }

  void Print(const matrix::IngestTotals& totals, const std::vector<std::string>& errors) const {
    constexpr size_t kMostNotes = 20;
    for (const std::string& note :
         std::span(totals.notes).first(std::min(totals.notes.size(), kMostNotes))) {
      std::cerr << "note: " << matrix::Printable(note) << "\n";
    }
    if (totals.notes.size() > kMostNotes)
      std::cerr << "and " << totals.notes.size() - kMostNotes << " more notes\n";
    const matrix::Counts& counts = totals.counts;
    if (!json_) {
      std::cout << matrix::Count(totals.files, "file") << " read: " << counts.Text()
                << ScopeOf(totals)
                << (totals.duplicates > 0 ? absl::StrCat("; ", totals.duplicates, " stored already")
                                          : "")
                << "\n";
      return;
    }
    std::cout << IngestJson(totals, errors);
  }

  std::vector<std::string> files_;
  std::string commit_;
  OriginFlags origin_;
  std::vector<std::string> settings_;
  std::string shard_;
  std::string matrix_path_;
  std::string store_;
  bool json_ = false;
  matrix::IngestOptions options_;
};

const Registration<IngestCommand> kIngest(
    {.name = "ingest",
     .group = "Results",
     .summary = "Store JUnit XML, Bazel build events, a bundle's results or another store",
     .example = "gauntlet ingest reports/*.xml --commit 3f9a1c2"});

}  // namespace
}  // namespace gauntlet::cli
