#include "matrix/runner/bazel_targets.h"

#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/json.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {
namespace {

struct TestRule {
  bool has_arguments = false;
  bool is_sharded = false;
  std::set<std::string> variables;
};

absl::StatusOr<std::string> CallBazel(const Matrix& matrix, std::vector<std::string> arguments,
                                      ProcessSpec::Output output) {
  for (Path folder = FolderOf(matrix); folder != folder.root_path();
       folder = folder.parent_path()) {
    if (IsFile(folder / "WORKSPACE") || IsFile(folder / "WORKSPACE.bazel") ||
        IsFile(folder / "MODULE.bazel")) {
      arguments.insert(arguments.begin(),
                       IsFile(folder / "tools/bazel") ? folder / "tools/bazel" : "bazel");
      return RunBuildTool(std::move(arguments), folder, output);
    }
  }
  return Invalid(matrix.path, ": a suite names a Bazel label, but the file is in no workspace");
}

absl::StatusOr<Launch> LaunchOf(const std::string& label, const Path& bin) {
  const Path program = bin / PathOfLabel(label);
  std::error_code ignored;
  for (const auto& workspace :
       std::filesystem::directory_iterator(program.string() + ".runfiles", ignored)) {
    if (!IsFile(workspace.path() / PathOfLabel(label))) continue;
    const bool has_name = label.find(':') != std::string::npos;
    return Launch{.program = program,
                  .directory = workspace.path(),
                  .label = has_name ? label : label + ":" + program.filename().string()};
  }
  return Invalid(label, " is not a binary: Bazel made no ", program.string(), ".runfiles");
}

// Those of the suites' targets that are tests, by PathOfLabel.
absl::StatusOr<std::map<Path, TestRule>> TestRulesOf(const Matrix& matrix,
                                                     std::span<const Suite* const> suites) {
  std::string labels;
  for (const Suite* suite : suites) absl::StrAppend(&labels, " \"", suite->bazel, "\"");
  ABSL_ASSIGN_OR_RETURN(const std::string answer,
                        CallBazel(matrix,
                                  {"cquery", "set(" + labels + ")", "--output=jsonproto",
                                   "--proto:output_rule_attrs=args,env,shard_count",
                                   "--noproto:rule_inputs_and_outputs"},
                                  ProcessSpec::Output::kCaptureStdout));
  std::map<Path, TestRule> tests;
  try {
    const Json json = ParseJson(answer);
    for (const Json& result : json.at("results")) {
      const Json rule = result.at("target").value("rule", Json::object());
      if (!rule.value("ruleClass", "").ends_with("_test")) continue;
      const std::string label = rule.at("name");
      TestRule& test = tests[PathOfLabel(label.substr(label.find_first_not_of('@')))];
      for (const Json& attribute : rule.value("attribute", Json::array())) {
        test.has_arguments |= attribute.contains("stringListValue");
        test.is_sharded |= attribute.value("intValue", 0.0) > 1;
        for (const Json& entry : attribute.value("stringDictValue", Json::array()))
          test.variables.insert(entry.value("key", ""));
      }
    }
  } catch (const Json::exception& error) {
    return Unavailable("cannot read the answer of bazel cquery: ", error.what());
  }
  return tests;
}

// Bazel quotes with ' and \ alone.
std::vector<std::string> WordsOfScript(std::string_view script) {
  std::vector<std::string> words;
  std::optional<std::string> word;
  bool is_quoted = false;
  for (size_t i = 0; i <= script.size(); ++i) {
    const char c = i < script.size() ? script[i] : ' ';
    if (!is_quoted && script.substr(i).starts_with("\\\n")) {
      ++i;
    } else if (!is_quoted && absl::ascii_isspace(c)) {
      if (word) words.push_back(*std::exchange(word, std::nullopt));
    } else {
      if (!word) word.emplace();
      is_quoted ^= c == '\'';
      if (c != '\'') *word += !is_quoted && c == '\\' && i + 1 < script.size() ? script[++i] : c;
    }
  }
  return words;
}

// Only Bazel can expand $(rootpath ...) and its like, and only the script of `bazel run` shows
// both the arguments and the variables:
//   cd ROOT && exec env K='a/data.txt' TZ=UTC ... tools/test/test-setup.sh a/test --flag "$@"
absl::Status AddAttributes(const Matrix& matrix, const TestRule& rule, Launch& launch) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Make());
  const Path script = folder.path() / "script";
  std::vector<std::string> command = {"run", "--script_path=" + script.string(), launch.label};
  if (rule.is_sharded) command.emplace_back("--test_sharding_strategy=disabled");
  ABSL_RETURN_IF_ERROR(CallBazel(matrix, command, ProcessSpec::Output::kCaptureBoth).status());
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(script));
  std::vector<std::string> words = WordsOfScript(text);
  if (!words.empty() && words.back() == "\"$@\"") words.pop_back();
  const auto program = std::ranges::find_if(words, [&](const std::string& word) {
    return Path(word).lexically_normal() == PathOfLabel(launch.label);
  });
  if (program == words.end())
    return Unavailable("the script of `bazel run ", launch.label, "` does not name the test");
  launch.arguments.assign(program + 1, words.end());
  for (const std::string& word : std::span(words.begin(), program)) {
    const size_t equal = word.find('=');
    if (equal != std::string::npos && rule.variables.contains(word.substr(0, equal)))
      launch.environment[word.substr(0, equal)] = word.substr(equal + 1);
  }
  return absl::OkStatus();
}

}  // namespace

Path PathOfLabel(const std::string& label) {
  const Path path =
      Path("/" + absl::StrReplaceAll(label, {{":", "/"}})).lexically_normal().relative_path();
  return label.find(':') == std::string::npos ? path / path.filename() : path;
}

absl::StatusOr<Launches> BuildBazelSuites(const Matrix& matrix,
                                          std::span<const Suite* const> suites) {
  std::vector<std::string> build = {"build", "--ui_event_filters=-info", "--show_result=0"};
  for (const Suite* suite : suites) build.push_back(suite->bazel);
  ABSL_RETURN_IF_ERROR(CallBazel(matrix, build, ProcessSpec::Output::kShow).status());
  absl::StatusOr<std::map<Path, TestRule>> tests = TestRulesOf(matrix, suites);
  if (absl::IsCancelled(tests.status())) return tests.status();
  if (!tests.ok()) {
    std::cerr << "The tests start without their rules' `args` and `env`: "
              << FirstLine(tests.status().message(), 400) << "\n";
    tests.emplace();
  }
  ABSL_ASSIGN_OR_RETURN(const std::string bin, CallBazel(matrix, {"info", "bazel-bin"},
                                                         ProcessSpec::Output::kCaptureStdout));
  Launches launches;
  for (const Suite* suite : suites) {
    ABSL_ASSIGN_OR_RETURN(Launch launch, LaunchOf(suite->bazel, bin));
    const auto test = tests->find(PathOfLabel(suite->bazel));
    launch.is_test_rule = test != tests->end();
    if (launch.is_test_rule && (test->second.has_arguments || !test->second.variables.empty())) {
      ABSL_RETURN_IF_ERROR(AddAttributes(matrix, test->second, launch));
    }
    launches[suite->name] = std::move(launch);
  }
  return launches;
}

void ExpungeBazel(const Matrix& matrix) {
  CallBazel(matrix, {"clean", "--expunge"}, ProcessSpec::Output::kCaptureBoth).IgnoreError();
}

}  // namespace gauntlet::matrix
