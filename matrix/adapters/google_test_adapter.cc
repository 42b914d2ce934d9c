#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matrix/adapters/adapter.h"
#include "matrix/adapters/command_line.h"
#include "matrix/adapters/google_test_output.h"
#include "matrix/base/status.h"
#include "matrix/formats/junit.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// A filter has no escapes. '?' stands for any one character.
std::string FilterFor(std::string key) {
  std::ranges::replace_if(key, [](char c) { return c == '-' || c == ':' || c == '*'; }, '?');
  return key;
}

bool RecordsProperties(const CaseResult& result) {
  return !result.metrics.empty() || std::ranges::any_of(result.properties, [](const auto& entry) {
    return entry.first.starts_with("gauntlet.");
  });
}

// As when a global environment cannot be set up.
bool FailedBeforeAnyTest(const std::map<std::string, CaseResult>& reported) {
  bool failed = false;
  for (const auto& [key, result] : reported) {
    if (result.status == Status::kSkipped) continue;
    if (result.path != "NonTestSuiteFailure") return false;
    failed = true;
  }
  return failed;
}

class GoogleTestAdapter : public Adapter {
 public:
  GoogleTestAdapter(AdapterSetup setup, Inventory& inventory)
      : setup_(std::move(setup)), inventory_(inventory), line_(setup_.command.arguments) {
    // Tests are followed through what the program prints, and shards are cut from the listing.
    for (const char* flag : {"--gtest_brief", "--gtest_color"}) line_.Remove(flag);
    for (const char* variable :
         {"GTEST_BRIEF", "GTEST_COLOR", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"})
      setup_.command.environment[variable] = std::nullopt;
    const auto is_on = [&](const char* variable) {
      return VariableOf(setup_.command, variable).value_or("0") != "0";
    };
    fails_fast_ = line_.Has("--gtest_fail_fast") || is_on("GTEST_FAIL_FAST") ||
                  is_on("TESTBRIDGE_TEST_RUNNER_FAIL_FAST");
    ChooseReport();
  }

  std::optional<ProcessSpec> Listing() override {
    listing_ = true;
    return With(
        {"--gtest_list_tests", "--gtest_output=xml:" + (setup_.folder / "list.xml").string()});
  }

  std::vector<ListedTest> ReadListing() override {
    std::vector<ListedTest> tests;
    for (CaseResult& listed :
         ReadGoogleTestReport(setup_.folder / "list.xml").value_or(std::vector<CaseResult>()))
      tests.push_back({GoogleTestKey(listed), std::move(listed.path), std::move(listed.name)});
    return tests;
  }

  absl::StatusOr<Batch> Running(std::span<const std::string> keys) override {
    listing_ = false;
    output_ = {};
    std::vector<std::string> flags;
    if (!report_.empty()) {
      std::error_code ignored;
      std::filesystem::remove(report_, ignored);
      flags.push_back("--gtest_output=xml:" + report_.string());
    }
    std::string filter;
    size_t taken = 0;
    for (; taken < keys.size() && filter.size() < kLongestFilter; ++taken)
      absl::StrAppend(&filter, taken > 0 ? ":" : "", FilterFor(keys[taken]));
    if (taken > 0) flags.push_back("--gtest_filter=" + filter);
    return Batch{With(flags), taken};
  }

  bool ReadLine(std::string_view line) override {
    if (listing_) return false;
    using enum GoogleTestOutput::Event;
    const GoogleTestOutput::Event event = output_.Read(line);
    if (event == kStarted) inventory_.Start(GoogleTestKey(output_.running()->result));
    // Its result waits for the report, which has its properties.
    if (event == kEnded) inventory_.Finish(GoogleTestKey(output_.ended().back().result), {});
    return event != kNone;
  }

  void ProcessEnded(const ProcessExit& exit) override {
    std::map<std::string, CaseResult> reported;
    const std::optional<std::vector<CaseResult>> report = ReadGoogleTestReport(report_);
    for (const CaseResult& result : report.value_or(std::vector<CaseResult>())) {
      setup_.may_record_properties |= RecordsProperties(result);
      reported[GoogleTestKey(result)] = result;
    }
    ended_early_ = output_.announced() ? !output_.has_ended() : !report && !report_.empty();
    skips_are_forced_ = FailedBeforeAnyTest(reported);
    TakePrinted(reported);
    TakeUnprinted(reported);
    log_ = exit.output;
    if (ended_early_ && !output_.starting_suite().empty()) {
      for (const std::string& key : inventory_.Pending()) {
        if (inventory_.TestAt(key).path == output_.starting_suite()) inventory_.Start(key);
      }
    }
  }

  std::vector<CaseResult> CasesOfUnfinished(const std::string& /*key*/,
                                            CaseResult failure) override {
    if (output_.running() == nullptr) failure.message += ", while its test suite was being set up";
    AttachOutput(output_.running() != nullptr ? output_.running()->output : Transcript(log_),
                 failure);
    return {std::move(failure)};
  }

  int FailureStatus() const override { return 1; }
  bool EndedEarly() const override { return ended_early_; }

  // A pass whose report was lost may have claimed less evidence or a refusal, or had metrics. A
  // failure's message is exact only in the report.
  void RequeueUnreported() override {
    if (std::exchange(has_requeued_, true)) return;
    for (const auto& [key, failed] : unreported_) {
      if (failed || setup_.may_record_properties) inventory_.RequeueForDetails(key);
    }
  }

  std::set<Path> OwnReports() const override { return {report_}; }

 private:
  // Uses the command's own XML file if it names one, and else one of ours. If it asks for JSON,
  // there is no XML report.
  void ChooseReport() {
    const std::string asked =
        line_.ValueOf("--gtest_output")
            .value_or(VariableOf(setup_.command, "GTEST_OUTPUT").value_or(""));
    std::string_view file = asked;
    if (absl::ConsumePrefix(&file, "xml:") && !file.ends_with('/') &&
        !absl::StrContains(file, '$')) {
      report_ = (std::filesystem::absolute(setup_.command.directory) / file).lexically_normal();
    } else if (!asked.starts_with("json") || absl::StrContains(asked, setup_.scratch.string())) {
      report_ = setup_.folder / "report.xml";
    }
  }

  ProcessSpec With(const std::vector<std::string>& flags) const {
    CommandLine line = line_;
    for (const std::string& flag : flags) line.Append(flag);
    ProcessSpec process = setup_.command;
    process.arguments = line.Arguments();
    return process;
  }

  // The report describes the last time that each test ran.
  void TakePrinted(std::map<std::string, CaseResult>& reported) {
    std::map<std::string, int> times_left;
    for (const GoogleTestOutput::Test& test : output_.ended())
      ++times_left[GoogleTestKey(test.result)];
    for (const GoogleTestOutput::Test& test : output_.ended()) {
      const std::string key = GoogleTestKey(test.result);
      const bool is_last = --times_left[key] == 0;
      auto entry = is_last ? reported.extract(key) : decltype(reported.extract(key))();
      if (is_last && entry.empty() && !report_.empty())
        unreported_[key] = test.result.status == Status::kFailed;
      Take(key, entry.empty() ? test.result : entry.mapped(), test.output);
    }
    // With --gtest_repeat, the test that is still running has just been finished for an earlier
    // time.
    const std::string running =
        output_.running() != nullptr ? GoogleTestKey(output_.running()->result) : "";
    if (times_left.contains(running)) inventory_.Start(running);
  }

  // Disabled tests, failures outside any test, and all of a program that prints in its own way.
  void TakeUnprinted(std::map<std::string, CaseResult>& reported) {
    const bool any_failure = std::ranges::any_of(
        reported, [](const auto& entry) { return entry.second.status == Status::kFailed; });
    for (auto& [key, result] : reported) {
      // After a global environment has failed, the report lists tests that never started.
      if (any_failure && result.message == kNeverStarted) continue;
      if (result.name.starts_with("(")) {
        inventory_.AddUnlisted(std::move(result));
      } else {
        Take(key, std::move(result), {});
      }
    }
  }

  void Take(const std::string& key, CaseResult result, const Transcript& output) {
    if (skips_are_forced_ && result.status == Status::kSkipped &&
        !absl::StrContains(key, "DISABLED_"))
      return inventory_.Requeue(key);
    skips_are_forced_ |= fails_fast_ && result.status == Status::kFailed;
    AddGoogleTestSymptoms(setup_.command.directory, result);
    AttachOutput(output, result);
    inventory_.Finish(key, {std::move(result)});
  }

  AdapterSetup setup_;
  Inventory& inventory_;
  CommandLine line_;
  Path report_;
  bool fails_fast_ = false;
  std::map<std::string, bool> unreported_;  // whether it failed, by key
  bool has_requeued_ = false;

  // Of the current process.
  bool listing_ = false;
  GoogleTestOutput output_;
  std::string log_;
  bool ended_early_ = false;
  // GoogleTest calls the tests skipped that --gtest_fail_fast or a failed environment leaves out.
  bool skips_are_forced_ = false;
};

}  // namespace

std::unique_ptr<Adapter> MakeGoogleTestAdapter(AdapterSetup setup, Inventory& inventory) {
  return std::make_unique<GoogleTestAdapter>(std::move(setup), inventory);
}

}  // namespace gauntlet::matrix
