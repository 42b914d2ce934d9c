#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matrix/adapters/adapter.h"
#include "matrix/adapters/command_line.h"
#include "matrix/adapters/ctest_output.h"
#include "matrix/adapters/google_test_output.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/formats/junit.h"
#include "re2/re2.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// CMake's regular expressions have a limit on their compiled size.
constexpr size_t kLongestExpression = 12'000;
constexpr int kComparedLines = 20;

std::string CmakeQuoted(std::string_view text) { return absl::StrCat("[====[", text, "]====]"); }

std::string ExpressionFor(std::string name) {
  static const RE2* const special = new RE2(R"([\\^$.|?*+()\[\]])", RE2::Latin1);
  RE2::GlobalReplace(&name, *special, R"(\\\0)");
  return "^" + name + "$";
}

// With --verbose, CTest describes a test before it copies its output.
bool EndsPreamble(std::string_view line) {
  return line.starts_with("Test timeout computed to be: ");
}

class CtestAdapter : public Adapter {
 public:
  CtestAdapter(AdapterSetup setup, Inventory& inventory)
      : setup_(std::move(setup)), inventory_(inventory), line_(setup_.command.arguments) {
    const auto is_in_scratch = [&](const std::optional<std::string>& path) {
      return absl::StrContains(path.value_or(""), setup_.scratch.string());
    };
    junit_ = line_.ValueOf("--output-junit").value_or("");
    names_ctest_tests_ = is_in_scratch(junit_);
    names_google_tests_ =
        !names_ctest_tests_ || is_in_scratch(VariableOf(setup_.command, "GTEST_OUTPUT"));
    for (const char* flag :
         {"--output-on-failure", "-Q", "--quiet", "--progress", "-VV", "--extra-verbose"})
      line_.Remove(flag);
    // GoogleTest would take the last four as its own, and each program is one test among many.
    for (const char* variable :
         {"CTEST_OUTPUT_ON_FAILURE", "CTEST_PROGRESS_OUTPUT", "CLICOLOR_FORCE", "GTEST_BRIEF",
          "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"})
      setup_.command.environment[variable] = std::nullopt;
    if (names_google_tests_) setup_.command.environment["GTEST_OUTPUT"] = std::nullopt;
  }

  std::optional<ProcessSpec> Listing() override {
    CommandLine line = line_;
    line.RemoveWithValue("--output-junit");
    line.Append("-N");
    return With(line);
  }

  std::vector<ListedTest> ReadListing() override {
    // CTest's JUnit report has the build's name as its suite, and stored history goes by that.
    std::string build_name;
    RE2::PartialMatch(ReadFile(project_ / "DartConfiguration.tcl").value_or(""),
                      R"((?m)^BuildName: *(.*?) *$)", &build_name);
    std::erase_if(build_name, [](char c) { return absl::StrContains("\\:*?\"<>|\r\t", c); });
    std::vector<ListedTest> tests;
    for (const auto& [number, test] : tests_) {
      const JunitIdentity identity = IdentityInJunit(build_name, test.name, test.name);
      tests.push_back({absl::StrCat(number), identity.path, identity.name});
    }
    return project_.empty() ? std::vector<ListedTest>() : tests;
  }

  absl::StatusOr<Batch> Running(std::span<const std::string> keys) override {
    listing_ = false;
    has_summary_ = false;
    CommandLine line = line_;
    line.Append("--verbose");
    std::string expression;
    size_t taken = 0;
    for (; taken < keys.size() && expression.size() < kLongestExpression; ++taken)
      absl::StrAppend(&expression, taken > 0 ? "|" : "", ExpressionFor(TestAt(keys[taken]).name));
    if (taken > 0) {
      // These flags count among the tests that -R leaves. The listing has applied them already, so
      // drop them.
      for (const char* flag : {"-I", "--tests-information", "-R", "--tests-regex"})
        line.RemoveWithValue(flag);
      for (const char* flag : {"-U", "--union"}) line.Remove(flag);
      line.Append("-R");
      line.Append(expression);
    }
    if (names_google_tests_) {
      ABSL_RETURN_IF_ERROR(WriteOuterProject());
      line.RemoveWithValue("--test-dir");
      line.Append("--test-dir");
      line.Append(setup_.folder / "project");
    }
    return Batch{With(line), taken};
  }

  bool ReadLine(std::string_view text) override {
    using enum CtestLine::Kind;
    const CtestLine line = ParseCtestLine(text);
    if (listing_) {
      if (line.kind == kProject) project_ = line.text;
      if (line.kind == kListed) tests_[line.test].name = line.text;
      return false;
    }
    has_summary_ |= line.kind == kOther && (absl::StrContains(text, "% tests passed") ||
                                            text.starts_with("No tests were found"));
    const auto found = tests_.find(line.test);
    if (found == tests_.end()) return false;
    const std::string key = absl::StrCat(line.test);
    Test& test = found->second;
    if (line.kind == kStarted) {
      test.attempt = {};
      // A fixture's test may run for this shard, though it was dealt to another.
      test.is_ours |= inventory_.IsPending(key);
      if (test.is_ours) inventory_.Start(key);
    } else if (line.kind == kOutput) {
      if (test.attempt.past_preamble) {
        test.attempt.output.Add(line.text);
        test.attempt.google_test.Read(line.text);
      }
      test.attempt.past_preamble |= EndsPreamble(line.text);
    } else if (line.kind == kEnded) {
      End(key, CtestVerdict(line.text, test.name));
    }
    return line.kind == kOutput;
  }

  void ProcessEnded(const ProcessExit& /*exit*/) override {}

  std::vector<CaseResult> CasesOfUnfinished(const std::string& key, CaseResult failure) override {
    return CasesOf(key, std::move(failure));
  }

  int FailureStatus() const override { return 8; }
  bool EndedEarly() const override { return !has_summary_; }

  // A GoogleTest program that crashed goes on with the tests that it had not reached.
  void RequeueUnreported() override {
    for (auto& [number, test] : tests_) {
      if (std::exchange(test.has_more, false)) inventory_.RequeueForDetails(absl::StrCat(number));
    }
  }

  std::set<Path> OwnReports() const override { return {junit_}; }

 private:
  struct Test {
    std::string name;
    bool is_ours = false;
    std::set<std::string> settled;  // the GoogleTest cases that it need not run again
    bool has_more = false;
    struct {
      bool past_preamble = false;
      Transcript output;
      GoogleTestOutput google_test;
    } attempt;
  };

  Test& TestAt(const std::string& key) { return tests_[std::stoi(key)]; }
  Path ReportsOf(const std::string& key) const { return setup_.folder / "reports" / key; }

  ProcessSpec With(const CommandLine& line) const {
    ProcessSpec process = setup_.command;
    process.arguments = line.Arguments();
    return process;
  }

  // GoogleTest programs that share a folder for their reports race for the same file names. So
  // CTest starts in a project of ours, which includes the real one and gives each test a folder.
  absl::Status WriteOuterProject() const {
    std::string script = absl::StrCat("subdirs(", CmakeQuoted(project_.string()), ")\n");
    for (const auto& [number, test] : tests_) {
      std::string variables =
          absl::StrCat("GTEST_OUTPUT=xml:", ReportsOf(absl::StrCat(number)).string(), "/");
      if (!test.settled.empty())
        absl::StrAppend(&variables, ";GTEST_FILTER=-", absl::StrJoin(test.settled, ":"));
      absl::StrAppend(&script, "set_tests_properties(", CmakeQuoted(test.name),
                      " PROPERTIES ENVIRONMENT ", CmakeQuoted(variables), ")\n");
    }
    ABSL_RETURN_IF_ERROR(WriteFileAndFolder(setup_.folder / "project/CTestTestfile.cmake", script));
    for (const char* settings : {"DartConfiguration.tcl", "CTestConfiguration.ini",
                                 "CTestCustom.cmake", "CTestCustom.ctest"}) {
      std::error_code absent;
      std::filesystem::copy_file(project_ / settings, setup_.folder / "project" / settings, absent);
    }
    return absl::OkStatus();
  }

  void End(const std::string& key, CaseResult verdict) {
    if (TestAt(key).is_ours) {
      inventory_.Finish(key, CasesOf(key, std::move(verdict)));
    } else if (verdict.status == Status::kFailed) {
      verdict.name = TestAt(key).name;
      AttachOutput(TestAt(key).attempt.output, verdict);
      inventory_.AddUnlisted(std::move(verdict));
    }
  }

  // Those that ended, from the reports if there are any, and else from the output.
  std::vector<CaseResult> GoogleTestCases(const std::string& key) {
    std::map<std::string, const Transcript*> outputs;
    std::map<std::string, CaseResult> cases;
    for (const GoogleTestOutput::Test& printed : TestAt(key).attempt.google_test.ended()) {
      outputs[printed.result.id()] = &printed.output;
      cases[printed.result.id()] = printed.result;
    }
    std::error_code error;
    for (const auto& file : std::filesystem::directory_iterator(ReportsOf(key), error)) {
      for (const CaseResult& result :
           ReadGoogleTestReport(file.path()).value_or(std::vector<CaseResult>()))
        cases[result.id()] = result;
    }
    std::filesystem::remove_all(ReportsOf(key), error);
    std::vector<CaseResult> ordered;
    for (auto& [id, result] : cases) {
      AddGoogleTestSymptoms(project_, result);
      if (outputs.contains(id)) AttachOutput(*outputs[id], result);
      ordered.push_back(std::move(result));
    }
    return ordered;
  }

  // Gives `verdict` the failures within it or, for a plain program, the end of its output.
  static void Describe(const Test& test, std::span<const CaseResult> inner, CaseResult& verdict) {
    if (verdict.status == Status::kFailed && !verdict.fatal) {
      for (const CaseResult& result : inner) {
        for (Symptom symptom : result.symptoms) {
          symptom.subtest = result.id();
          verdict.symptoms.push_back(std::move(symptom));
        }
      }
      const std::string output = test.attempt.output.text();
      if (verdict.symptoms.size() == 1)
        verdict.symptoms[0].message = LastLines(output, kComparedLines);
      const std::string words =
          verdict.symptoms.size() == 1 ? LastLines(output, 1) : verdict.symptoms[1].subtest;
      if (!words.empty()) absl::StrAppend(&verdict.message, ": ", words);
    }
    AttachOutput(test.attempt.output, verdict);
  }

  // Makes the crash a failure of the GoogleTest case that was running.
  void AddCrashedCase(Test& test, const CaseResult& verdict, std::vector<CaseResult>& cases) const {
    const GoogleTestOutput& printed = test.attempt.google_test;
    CaseResult crashed = printed.running()->result;
    crashed.Fail(absl::StrCat(verdict.fatal ? verdict.message : "ended its process",
                              " (in CTest's ", test.name, ")"));
    crashed.symptoms = {{.kind = verdict.fatal ? verdict.symptoms.at(0).kind : "exit"}};
    crashed.fatal = true;
    AttachOutput(printed.running()->output, crashed);
    // A second crash in one case means that the command has its own filter, which overrides ours.
    const bool is_news = test.settled.insert(printed.running()->key).second;
    for (const GoogleTestOutput::Test& ended : printed.ended()) test.settled.insert(ended.key);
    const bool has_more = std::ssize(printed.ended()) + 1 < printed.announced().value_or(0);
    test.has_more = is_news && has_more && absl::StrJoin(test.settled, ":").size() < kLongestFilter;
    cases.push_back(std::move(crashed));
  }

  std::vector<CaseResult> CasesOf(const std::string& key, CaseResult verdict) {
    Test& test = TestAt(key);
    std::vector<CaseResult> cases = GoogleTestCases(key);
    const bool died_in_case = test.attempt.google_test.running() != nullptr;
    if (died_in_case && verdict.status == Status::kPassed) {
      verdict.Fail("ended its process, with status 0, in " +
                   test.attempt.google_test.running()->key);
      verdict.symptoms = {{.kind = "exit"}};
      verdict.fatal = true;
    }
    Describe(test, cases, verdict);
    if (!names_google_tests_) return {std::move(verdict)};
    if (died_in_case) AddCrashedCase(test, verdict, cases);
    const auto explains = [&](const CaseResult& result) {
      const bool same_sanitizer =
          test.attempt.output.sanitizer_report().empty() ||
          absl::StrContains(result.message, test.attempt.output.sanitizer_report());
      return result.status == Status::kFailed &&
             (result.fatal || (!verdict.fatal && same_sanitizer));
    };
    const bool unexplained =
        verdict.status == Status::kFailed && std::ranges::none_of(cases, explains);
    for (CaseResult& result : cases)
      result.properties[kCtestProperty] = inventory_.TestAt(key).id();
    // A status that none of the program's cases explains blocks, as it would outside CTest.
    if (unexplained && !cases.empty()) verdict.fatal = true;
    if (names_ctest_tests_ || cases.empty() || unexplained) cases.push_back(std::move(verdict));
    return cases;
  }

  AdapterSetup setup_;
  Inventory& inventory_;
  CommandLine line_;
  std::string junit_;
  // Cases are named as the command's own reports would name them.
  bool names_ctest_tests_ = false;
  bool names_google_tests_ = false;
  Path project_;
  std::map<int, Test> tests_;
  bool listing_ = true;
  bool has_summary_ = false;  // of the current process
};

}  // namespace

std::unique_ptr<Adapter> MakeCtestAdapter(AdapterSetup setup, Inventory& inventory) {
  return std::make_unique<CtestAdapter>(std::move(setup), inventory);
}

}  // namespace gauntlet::matrix
