// Talks to gauntlet_pytest.py, a plug-in that is written to the job's scratch folder and runs
// inside pytest.
//
// A test fails if any of its subtests does. A test that crashes or hangs keeps what pytest had
// captured of its output. An error in a hook after the last test, or a worker that dies outside any
// test, fails the case pytest::internal.

#include <algorithm>
#include <fstream>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matrix/adapters/adapter.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/formats/junit.h"
#include "matrix/result/json.h"
#include "matrix/result/json_integer.h"
#include "matrix/result/rules.h"
#include "nlohmann/json.hpp"
#include "support/write_file.h"

namespace gauntlet::matrix {

extern const std::string_view kPytestPlugin;

namespace {

constexpr char kPluginName[] = "gauntlet_pytest";
constexpr double kSecondsBetweenPolls = 0.04;

// faulthandler's dump with the thread that died first, less pytest's own frames and the list of
// modules.
std::string UsersStack(std::string_view dump) {
  std::string stack;
  std::string other_threads;
  bool in_other_thread = false;
  for (const std::string_view line : absl::StrSplit(dump, '\n', absl::SkipEmpty())) {
    if (!line.starts_with(' ')) in_other_thread = line.starts_with("Thread ");
    const bool noise =
        line.starts_with("Extension modules") ||
        std::ranges::any_of(std::array{"/_pytest/", "/pluggy/", "/pytest/__", "/xdist/",
                                       "/execnet/", "\"<frozen runpy>", "\"<string>\""},
                            [&](const char* part) { return absl::StrContains(line, part); });
    if (!noise) absl::StrAppend(in_other_thread ? &other_threads : &stack, "\n", line);
  }
  return Printable(Abridge(stack + other_threads, 8 << 10));
}

class PytestAdapter : public Adapter {
 public:
  PytestAdapter(AdapterSetup setup, Inventory& inventory)
      : setup_(std::move(setup)), inventory_(inventory) {}

  absl::StatusOr<Batch> Running(std::span<const std::string> keys) override {
    // Each process has a folder of its own, so that none reads an answer that was for another.
    folder_ = setup_.folder / absl::StrCat(++processes_);
    ABSL_RETURN_IF_ERROR(
        WriteFileAndFolder(folder_ / absl::StrCat(kPluginName, ".py"), kPytestPlugin));
    ABSL_RETURN_IF_ERROR(AppendToFile(folder_ / "events", ""));
    asked_ = !keys.empty() || !inventory_.selection().IsEverything();
    if (asked_) {
      ABSL_RETURN_IF_ERROR(AppendToFile(folder_ / "ask", ""));
    }
    events_ = std::ifstream(folder_ / "events");
    unfinished_line_.clear();

    ProcessSpec process = setup_.command;
    const auto extend = [&](const std::string& variable, char separator, const std::string& value) {
      const std::string before = VariableOf(process, variable).value_or("");
      process.environment[variable] = before.empty() ? value : before + separator + value;
    };
    extend("PYTEST_PLUGINS", ',', kPluginName);
    extend("PYTHONPATH", ':', folder_);
    // As in [env, PYTHONPATH=src, pytest].
    for (std::string& argument : process.arguments) {
      if (argument.starts_with("PYTHONPATH=") && !absl::StrContains(argument, ' '))
        absl::StrAppend(&argument, ":", folder_.string());
    }
    return Batch{std::move(process), keys.size()};
  }

  // Called for each dot that pytest prints. Events are far cheaper to read in batches.
  absl::Status Poll() override {
    if (Now() < next_poll_) return absl::OkStatus();
    next_poll_ = Now() + kSecondsBetweenPolls;
    events_.clear();
    for (std::string part; std::getline(events_, part);) {
      unfinished_line_ += part;
      if (events_.eof()) break;
      try {
        ABSL_RETURN_IF_ERROR(Take(ParseJson(std::exchange(unfinished_line_, ""))));
      } catch (const Json::exception& error) {
        // A process that is killed can leave half a line. Its test is then one without a result.
        VLOG(1) << "passed over an event of pytest: " << error.what();
      }
    }
    return absl::OkStatus();
  }

  void ProcessEnded(const ProcessExit& exit) override {
    next_poll_ = 0;
    Poll().IgnoreError();
    output_ = exit.output;
  }

  std::vector<CaseResult> CasesOfUnfinished(const std::string& key, CaseResult failure) override {
    failure.message += StackOf(key);
    AttachOutput(WithCapturedOutput(key, Transcript(output_)), failure);
    return {std::move(failure)};
  }

  int FailureStatus() const override { return 1; }
  bool EndedEarly() const override { return false; }
  std::set<Path> OwnReports() const override { return reports_; }

  void Complete(std::vector<CaseResult>& cases) const override {
    for (CaseResult& result : cases) {
      if (result.status == Status::kMissing) continue;
      result.properties.insert(suite_properties_.begin(), suite_properties_.end());
      ExtractMetrics(result);
    }
  }

 private:
  absl::Status Take(const Json& event) {
    const std::string& kind = event.at("event");
    if (kind == "started") {
      pids_[event.at("key")] = IntegerOf(event.at("pid"), "pid");
      inventory_.Start(event.at("key"));
    } else if (kind == "ended") {
      inventory_.Finish(event.at("key"), {CaseOf(event)});
    } else if (kind == "listed") {
      return TakeListing(event);
    } else if (kind == "unlisted") {
      TakeUnlisted(CaseOf(event));
    } else if (kind == "lost") {
      TakeLostWorker(event.at("key"));
    } else if (kind == "session") {
      junit_suite_ = event.at("suite");
      if (const std::string report = event.at("report"); !report.empty()) reports_.insert(report);
    } else if (kind == "properties") {
      for (const auto& [name, value] : event.at("properties").items()) {
        if (name.starts_with("gauntlet.")) suite_properties_[name] = value;
      }
    }
    return absl::OkStatus();
  }

  absl::Status TakeListing(const Json& event) {
    std::vector<ListedTest> tests;
    for (const Json& test : event.at("tests")) {
      const JunitIdentity identity = IdentityInJunit(
          junit_suite_, test.at("path").get<std::string>(), test.at("name").get<std::string>());
      tests.push_back({.key = test.at("key"), .path = identity.path, .name = identity.name});
    }
    const std::vector<std::string> chosen = inventory_.List(std::move(tests));
    if (!asked_) return absl::OkStatus();
    return WriteFile(folder_ / (event.at("listing").get<std::string>() + ".answer"), Dump(chosen));
  }

  // Every shard collects every module, but one of them is enough to say that a module was skipped.
  void TakeUnlisted(CaseResult result) {
    const TestSelection& selection = inventory_.selection();
    const bool is_wanted =
        selection.shard == 0 && selection.patterns.empty() && selection.only.empty();
    if (result.status == Status::kFailed || is_wanted) inventory_.AddUnlisted(std::move(result));
  }

  void TakeLostWorker(std::string key) {
    // Under --dist loadgroup, the controller may know a test as "name@group".
    if (const std::string own = key.substr(0, key.rfind('@'));
        !pids_.contains(key) && pids_.contains(own))
      key = own;
    CaseResult failure{.status = Status::kFailed,
                       .message = "crashed its pytest-xdist worker" + StackOf(key),
                       .symptoms = {{.kind = "crash"}},
                       .fatal = true};
    AttachOutput(WithCapturedOutput(key, {}), failure);
    inventory_.Finish(key, {std::move(failure)});
  }

  CaseResult CaseOf(const Json& event) const {
    CaseResult result = CaseFromJson(event.at("case"));
    if (!result.name.empty()) {
      JunitIdentity identity = IdentityInJunit(junit_suite_, result.path, result.name);
      result.path = std::move(identity.path);
      result.name = std::move(identity.name);
    }
    if (!result.log.empty()) AttachOutput(Transcript(std::exchange(result.log, "")), result);
    return result;
  }

  std::string StackOf(const std::string& key) {
    return UsersStack(ReadFile(folder_ / absl::StrCat("stack-", pids_[key])).value_or(""));
  }

  // Adds what pytest had captured of a test that never ended.
  Transcript WithCapturedOutput(const std::string& key, Transcript output) {
    for (const char* stream : {"stdout", "stderr"}) {
      ReadLines(folder_ / absl::StrCat(stream, "-", pids_[key]), [&](std::string_view line,
                                                                     int64_t number) {
        if (number == 1) output.Add(absl::StrCat("--- Captured ", stream, " ---"));
        output.Add(line);
        return absl::OkStatus();
      }).IgnoreError();
    }
    return output;
  }

  const AdapterSetup setup_;
  Inventory& inventory_;
  std::string junit_suite_;
  std::map<std::string, std::string> suite_properties_;
  std::set<Path> reports_;
  int processes_ = 0;

  // Of the current process.
  Path folder_;
  bool asked_ = false;  // it waits to be told which tests to run
  std::ifstream events_;
  double next_poll_ = 0;
  std::string unfinished_line_;
  std::map<std::string, int> pids_;  // that ran each test, by key
  std::string output_;
};

}  // namespace

std::unique_ptr<Adapter> MakePytestAdapter(AdapterSetup setup, Inventory& inventory) {
  return std::make_unique<PytestAdapter>(std::move(setup), inventory);
}

}  // namespace gauntlet::matrix
