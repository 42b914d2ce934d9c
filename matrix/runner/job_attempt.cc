#include "matrix/runner/job_attempt.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "matrix/base/status.h"
#include "matrix/runner/job_result.h"
#include "matrix/spec/placeholders.h"

namespace gauntlet::matrix {
namespace {

// Whether the command shards its own tests. Naming a report after the shard does not count, nor
// does restating GoogleTest's variables.
bool SplitsItself(const Suite& suite, Framework framework) {
  const auto splits = [](const std::string& text) {
    return absl::StrContainsIgnoreCase(text, "{shard") &&
           !absl::StrContainsIgnoreCase(text, "{out}");
  };
  return std::ranges::any_of(suite.run, splits) ||
         std::ranges::any_of(suite.environment, [&](const auto& entry) {
           return splits(entry.second) &&
                  (framework == Framework::kPytest || !entry.first.starts_with("GTEST_"));
         });
}

// A command without an adapter runs whole, so --test can only sift its results.
void KeepMatchingCases(std::span<const std::string> patterns, JobResult& result) {
  std::erase_if(result.cases, [&](const CaseResult& test) {
    return test.name != kProcessCase && !MatchesAny(patterns, result.suite, test.id());
  });
  result.notes.emplace_back(
      "the suite has no adapter, so all its tests ran, and only those that match are shown");
}

}  // namespace

absl::Status JobAttempt::Start(Recognizer& recognizer) {
  ABSL_ASSIGN_OR_RETURN(ProcessSpec command, ProcessFor(matrix_, launch_, job_, placement_));
  command.arguments.insert(command.arguments.end(), options_.arguments.begin(),
                           options_.arguments.end());
  const bool has_models = !suite_.models.globs.empty();
  if (!options_.python_path.empty()) {
    const std::string rest = VariableOf(command, "PYTHONPATH").value_or("");
    command.environment["PYTHONPATH"] =
        options_.python_path.string() + (rest.empty() ? "" : ":" + rest);
  }
  const Recognition found = suite_.framework == Framework::kNone || has_models
                                ? Recognition()
                                : recognizer.Recognize(command);
  const Framework framework = suite_.framework.value_or(found.framework);
  may_write_no_report_ = launch_.is_test_rule && framework == Framework::kNone;

  TestSelection selection;
  selection.suite = job_.suite;
  selection.patterns = options_.tests;
  selection.only = job_.only;
  if (job_.shards > 1 && framework != Framework::kNone && !SplitsItself(suite_, framework)) {
    selection.shard = job_.shard;
    selection.shards = job_.shards;
    if (options_.durations.contains(job_.suite))
      selection.durations = options_.durations.at(job_.suite);
    // Tests that heed these would be split twice. GoogleTest keeps them in case it cannot list.
    for (const char* variable :
         {"TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) {
      if (framework != Framework::kGoogleTest) command.environment[variable] = std::nullopt;
    }
  }
  AdapterSetup setup{.command = std::move(command),
                     .scratch = placement_.scratch,
                     .folder = placement_.scratch / "adapter",
                     .may_record_properties = found.may_record_properties};
  for (const std::string& glob : suite_.models.globs) {
    ABSL_ASSIGN_OR_RETURN(setup.model_globs.emplace_back(), FillPlaceholders(glob, job_.cell));
  }
  driver_ = std::make_unique<TestDriver>(framework, std::move(setup), std::move(selection),
                                         suite_.test_timeout_seconds);
  return StartNextProcess().status();
}

absl::StatusOr<bool> JobAttempt::StartNextProcess() {
  process_.reset();
  ABSL_ASSIGN_OR_RETURN(const std::optional<ProcessSpec> next, driver_->NextProcess());
  if (!next) return false;
  ABSL_ASSIGN_OR_RETURN(process_, Process::Start(*next));
  return true;
}

absl::StatusOr<bool> JobAttempt::Advance() {
  if (!process_->exit()) {
    ABSL_ASSIGN_OR_RETURN(const bool overdue, driver_->Poll());
    if (overdue) process_->Stop();
    has_timed_out_ |= overdue;
    return false;
  }
  has_timed_out_ |= process_->exit()->timed_out;
  driver_->ProcessEnded(*process_->exit());
  ABSL_ASSIGN_OR_RETURN(const bool started, StartNextProcess());
  return !started;
}

std::string JobAttempt::Activity() const {
  const std::string progress = driver_->Progress();
  return job_.Title() + (progress.empty() ? "" : ": " + progress);
}

JobResult JobAttempt::Finish(ArtifactBudget& budget) {
  DriverFindings findings = driver_->Finish();
  const bool has_inventory = findings.has_inventory;
  JobResult result = ResultOf(matrix_, job_, placement_, launch_.directory, may_write_no_report_,
                              std::move(findings));
  result.started = started_;
  if (!has_inventory && !options_.tests.empty()) KeepMatchingCases(options_.tests, result);
  if (!has_inventory && suite_.test_timeout_seconds > 0)
    result.notes.emplace_back(
        "test_timeout has no effect without an adapter; set the suite's `framework`");
  std::vector<std::string> globs;
  for (const std::string& glob : suite_.artifacts)
    globs.push_back(FillPlaceholders(glob, PlaceholdersOf(job_, placement_)).value_or(glob));
  KeepArtifacts(globs, placement_, launch_.directory, budget, result);
  return result;
}

}  // namespace gauntlet::matrix
