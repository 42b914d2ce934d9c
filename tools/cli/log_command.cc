#include <iostream>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/client/location.h"
#include "matrix/history/commit_log.h"
#include "matrix/result/json.h"
#include "nlohmann/json.hpp"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

void PrintIndented(std::string_view title, std::string_view text) {
  text = absl::StripTrailingAsciiWhitespace(text);
  if (text.empty()) return;
  if (!title.empty()) std::cout << "  " << title << ":\n";
  for (const std::string_view line : absl::StrSplit(matrix::Printable(text), '\n'))
    std::cout << "    " << line << "\n";
}

void PrintCase(const matrix::CaseResult& test) {
  std::vector<matrix::Attempt> attempts = test.attempts;
  attempts.push_back(test.LastAttempt());
  if (test.status == matrix::Status::kFlaky) attempts.back().status = matrix::Status::kPassed;
  for (size_t i = 0; i < attempts.size(); ++i) {
    const matrix::Attempt& attempt = attempts[i];
    std::cout << "\n"
              << matrix::Printable(test.id()) << ": " << NameOf(attempt.status)
              << (attempts.size() > 1
                      ? absl::StrCat(" (attempt ", i + 1, " of ", attempts.size(), ")")
                      : "")
              << (attempt.faulty_runner.empty()
                      ? ""
                      : ", an infrastructure fault on " + matrix::Printable(attempt.faulty_runner))
              << "\n";
    PrintIndented("", attempt.message);
    PrintIndented("output", attempt.log);
  }
}

void PrintCell(const matrix::CellLog& log, const matrix::Path& artifacts) {
  std::cout << matrix::Printable(absl::StrCat(
      "=== ", log.cell.suite, " ", matrix::CellText(log.cell.cell), ": ", NameOf(log.cell.status),
      " in the ", NameOf(log.run.kind), " run of ", ShortName(log.run.revision), " at ",
      matrix::FormatTime(log.run.created), log.owner.empty() ? "" : ", owner " + log.owner, "\n"));
  for (const matrix::CaseResult& test : log.cell.cases) PrintCase(test);
  for (const matrix::JobResult& job : log.jobs) {
    if (job.log.empty() && job.notes.empty() && job.artifacts.empty()) continue;
    std::cout << "\n"
              << (log.cell.shards > 1 ? absl::StrCat("shard ", job.shard + 1) : "its process")
              << (job.host.empty() ? "" : " on " + matrix::Printable(job.host))
              << (job.exit_codes.empty()
                      ? ""
                      : ", exit status " + absl::StrJoin(job.exit_codes, ", then "))
              << "\n";
    PrintIndented("notes", absl::StrJoin(job.notes, "\n"));
    PrintIndented("output", job.log);
    for (const matrix::Artifact& artifact : job.artifacts)
      std::cout << "  artifact: " << (artifacts / artifact.StoredName()).string() << "\n";
  }
  std::cout << "\n";
}

std::string LogJson(std::span<const matrix::CellLog> logs, const matrix::Path& artifacts) {
  using matrix::Json;
  Json results = Json::array();
  for (const matrix::CellLog& log : logs) {
    Json entry = {{"run", log.run.id},
                  {"kind", NameOf(log.run.kind)},
                  {"suite", log.cell.suite},
                  {"cell", matrix::ToJson(log.cell.cell)},
                  {"status", NameOf(log.cell.status)},
                  {"owner", log.owner},
                  {"cases", Json::array()},
                  {"jobs", Json::array()},
                  {"artifacts", Json::array()}};
    for (const matrix::CaseResult& test : log.cell.cases) entry["cases"].push_back(ToJson(test));
    for (const matrix::JobResult& job : log.jobs) {
      entry["jobs"].push_back(ToJson(job));
      for (const matrix::Artifact& artifact : job.artifacts)
        entry["artifacts"].push_back((artifacts / artifact.StoredName()).string());
    }
    results.push_back(std::move(entry));
  }
  return matrix::Dump({{"results", std::move(results)}}) + "\n";
}

class LogCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--suite", &request_.suites,
             "Only this suite, whether or not it failed; may be repeated", "NAME"},
            {"--set", &settings_, "Only these cells, whether or not they failed; may be repeated",
             "AXIS=VALUE[,VALUE]"},
            {"--test", &request_.test, "The tests that match, in place of those that failed",
             "PATTERN"},
            CommitFlag(&commit_),
            {"--tier", &request_.tier, "Only this tier's runs", "T"},
            StoreFlag(&store_),
            JsonFlag(&json_)};
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_ASSIGN_OR_RETURN(request_.settings, matrix::ParseSettings(settings_));
    const auto commit = matrix::CommitName::Of(matrix::Repository("."), commit_);
    ABSL_ASSIGN_OR_RETURN(const auto store, matrix::StoreView::Open(store_, {.commits = {commit}}));
    std::vector<matrix::CellLog> logs;
    ABSL_RETURN_IF_ERROR(store->Read([&] {
      request_.commit = ResolveCommit(*store, commit);
      if (RunsOfCommit(*store, request_.commit).empty())
        return matrix::Invalid(store_, " has no run of ", matrix::ShortName(request_.commit));
      logs = ReadLog(*store, request_);
      return absl::OkStatus();
    }));
    if (logs.empty() && (!request_.test.empty() || !request_.suites.empty() || !settings_.empty()))
      return matrix::Invalid("no result of ", matrix::ShortName(request_.commit), " matches");
    const matrix::Path artifacts = store.ArtifactPlace();
    if (json_) {
      std::cout << LogJson(logs, artifacts);
      return Verdict::kGreen;
    }
    for (const matrix::CellLog& log : logs) PrintCell(log, artifacts);
    if (logs.empty())
      std::cout << "No attempt failed at " << matrix::ShortName(request_.commit)
                << ". --suite, --set and --test show other results, and their artifacts.\n";
    return Verdict::kGreen;
  }

 private:
  matrix::LogRequest request_;
  std::vector<std::string> settings_;
  std::string commit_;
  std::string store_;
  bool json_ = false;
};

const Registration<LogCommand> kLog(
    {.name = "log",
     .group = "Results",
     .summary = "Print the messages, output and artifacts of failed tests",
     .example = "gauntlet log --suite kernels --test '*attention*'"});

}  // namespace
}  // namespace gauntlet::cli
