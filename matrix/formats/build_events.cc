// How the unusual cases in Bazel's build events are read:
//
// - A bytestream:// address, as from a remote cache, stands for the local file with that digest. It
//   is looked for in Bazel's test logs, in a bazel-testlogs folder here or beside the events, and
//   in the disk cache. With BLAKE3 digests, only its size is checked.
// - If a test.xml is not on this machine, the target is one case, with a note. A target of
//   gauntlet_suite fails, since its cells and their evidence are unknown.
// - A cached result gives its cases, evidence and metrics. Its timings are left out if the main
//   line or its branch already has them.
// - A test that a filter such as --test_tag_filters left out gives only a note.
// - A target that is incompatible with the platform is skipped.
// - A shard that got no test is left out, if another shard has one.
// - A target or shard that should have run but has no result is a failure. So is a stream that is
//   cut off.

#include "matrix/formats/build_events.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/formats/bazel_outputs.h"
#include "matrix/formats/junit.h"
#include "matrix/result/attempts.h"
#include "matrix/result/json.h"
#include "matrix/result/json_integer.h"
#include "matrix/result/rules.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {
namespace {

constexpr std::string_view kWholeBuild = "(bazel)";

constexpr int kMostShards = 10'000;

struct TestAttempt {
  std::string status;
  std::map<std::string, std::string> uris;  // by name, such as "test.xml"
  JobResult job;
};

// One of the times that a target is tested.
struct TestRun {
  auto operator<=>(const TestRun&) const = default;

  std::string configuration;
  int number = 1;
};

using Attempts = std::map<int, TestAttempt>;
using Shards = std::map<int, Attempts>;  // one without attempts was only announced

struct Target {
  bool is_test = false;
  bool is_built = false;
  bool is_suite_macro = false;  // its cells are in its test.xml alone
  int shards = 1;
  int runs = 1;
  std::string outcome;  // why it may have no attempts
  std::map<TestRun, Shards> executions;
};

struct Stream {
  std::map<std::string, Target> targets;
  std::string exit_name;
  bool complete = false;
  Path workspace;
  Path execution_root;
  Path disk_cache;
  std::map<std::string, Path> bin_folders;  // by configuration, within the execution root
};

// A number out of range makes its line malformed.
int IntegerOr(const Json& object, const std::string& key, int absent) {
  return object.contains(key) ? IntegerOf(object[key], key) : absent;
}

TestAttempt AttemptOf(const Json& result) {
  TestAttempt attempt{.status = result.value("status", "NO_STATUS")};
  const Json execution = result.value("executionInfo", Json::object());
  JobResult& job = attempt.job;
  job.cached = result.value("cachedLocally", false) || execution.value("cachedRemotely", false);
  job.host = execution.value("hostname", "");
  job.exit_codes = {IntegerOr(execution, "exitCode", attempt.status == "PASSED" ? 0 : 1)};
  if (absl::Duration duration;
      absl::ParseDuration(result.value("testAttemptDuration", ""), &duration)) {
    job.seconds = absl::ToDoubleSeconds(duration);
  }
  if (absl::Time start;
      absl::ParseTime(absl::RFC3339_full, result.value("testAttemptStart", ""), &start, nullptr)) {
    job.started = absl::ToDoubleSeconds(start - absl::UnixEpoch());
  }
  for (const Json& output : result.value("testActionOutput", Json::array()))
    attempt.uris[output.value("name", "")] = output.value("uri", "");
  return attempt;
}

Attempts& ExecutionOf(const Json& id, Target& target) {
  const int shard = std::clamp(IntegerOr(id, "shard", 1), 1, kMostShards);
  const TestRun run{id.value("configuration", Json::object()).value("id", ""),
                    IntegerOr(id, "run", 1)};
  target.is_test = true;
  target.shards = std::max(target.shards, shard);
  target.runs = std::max(target.runs, run.number);
  return target.executions[run][shard];
}

void AddTargetEvent(const Json& event, const Json& id, Target& target) {
  if (event.contains("configured")) {
    target.is_test |= event["configured"].contains("testSize");
    // gauntlet_suite tags the test NAME_h100 with gpu-h100.
    for (const std::string& tag : event["configured"].value("tag", std::vector<std::string>())) {
      target.is_suite_macro |=
          tag.starts_with("gpu-") && id.value("label", "").ends_with("_" + tag.substr(4));
    }
  } else if (event.contains("testResult")) {
    ExecutionOf(id, target)[IntegerOr(id, "attempt", 1)] = AttemptOf(event["testResult"]);
  } else if (event.contains("testSummary")) {
    target.is_test = true;
    target.shards = std::max(
        target.shards, std::min(IntegerOr(event["testSummary"], "shardCount", 1), kMostShards));
    target.outcome = event["testSummary"].value("overallStatus", "NO_STATUS");
  } else if (event.contains("aborted")) {
    if (target.outcome.empty()) target.outcome = event["aborted"].value("reason", "ABORTED");
  } else if (event.contains("completed")) {
    target.is_built = event["completed"].value("success", false);
    if (!target.is_built) target.outcome = "FAILED_TO_BUILD";
    for (const Json& child : event.value("children", Json::array())) {
      if (child.contains("testResult")) ExecutionOf(child["testResult"], target);
    }
  }
}

void AddFolders(const Json& event, Stream& stream) {
  if (event.contains("started")) {
    stream.workspace = event["started"].value("workspaceDirectory", "");
  } else if (event.contains("workspaceInfo")) {
    stream.execution_root = event["workspaceInfo"].value("localExecRoot", "");
  } else if (event.contains("configuration") && event.at("id").contains("configuration")) {
    stream.bin_folders[event["id"]["configuration"].value("id", "")] =
        event["configuration"].value("makeVariable", Json::object()).value("BINDIR", "");
  } else if (event.contains("optionsParsed")) {
    for (const std::string& option :
         event["optionsParsed"].value("cmdLine", std::vector<std::string>())) {
      if (std::string_view folder = option; absl::ConsumePrefix(&folder, "--disk_cache="))
        stream.disk_cache = folder;
    }
  }
}

void AddEvent(const Json& event, Stream& stream) {
  stream.complete |= event.value("lastMessage", false);
  if (event.contains("finished")) {
    stream.exit_name = event["finished"].value("exitCode", Json::object()).value("name", "SUCCESS");
  }
  AddFolders(event, stream);
  for (const auto& [kind, id] : event.at("id").items()) {
    // An aspect's events have the label of the target that it is applied to.
    if ((kind.starts_with("test") || kind == "targetConfigured" || kind == "targetCompleted") &&
        !id.contains("aspect"))
      AddTargetEvent(event, id, stream.targets[id.at("label")]);
  }
}

// Bazel builds the tests that --test_tag_filters and its like leave out, but announces no result.
bool IsFilteredOut(const Target& target) {
  return target.is_test && target.is_built && target.executions.empty() && target.outcome.empty();
}

JobResult Untested(std::string_view suite, Status status, std::string why) {
  return {
      .suite = std::string(suite),
      .cases = {{.name = std::string(kProcessCase), .status = status, .message = std::move(why)}}};
}

// Makes the jobs of one target, from the files of its attempts.
class TargetReader {
 public:
  TargetReader(const Path& events, const Stream& stream, const std::string& label)
      : events_(events), stream_(stream), label_(label), target_(stream.targets.at(label)) {}

  absl::Status Read(const std::function<absl::Status(JobResult, int shards)>& on_job) const {
    const auto has_attempts = [](const auto& run) {
      return std::ranges::any_of(run.second, [](const auto& one) { return !one.second.empty(); });
    };
    if (std::ranges::none_of(target_.executions, has_attempts)) {
      const std::string& why = target_.outcome;
      return on_job(Untested(label_, why == "SKIPPED" ? Status::kSkipped : Status::kFailed,
                             "not tested: " + (why.empty() ? "no result" : why)),
                    1);
    }
    for (const auto& [run, shards] : target_.executions) {
      std::vector<JobResult> jobs = ReadRun(run, shards);
      for (int shard = 0; shard < std::ssize(jobs); ++shard) {
        jobs[shard].suite = label_;
        jobs[shard].shard = shard;
        ABSL_RETURN_IF_ERROR(on_job(std::move(jobs[shard]), static_cast<int>(jobs.size())));
      }
    }
    return absl::OkStatus();
  }

 private:
  // A target may have more shards than tests. Those that got none are left out.
  std::vector<JobResult> ReadRun(const TestRun& run, const Shards& shards) const {
    std::vector<JobResult> jobs;
    for (int shard = 1; shard <= target_.shards; ++shard) {
      JobResult job = shards.contains(shard) && !shards.at(shard).empty()
                          ? ReadShard(run, shard, shards.at(shard))
                          : Untested(label_, Status::kFailed,
                                     absl::StrCat("not tested: no result from shard ", shard,
                                                  " of ", target_.shards));
      const bool got_no_test = job.cases.size() == 1 && job.cases[0].message == kEmptyReport;
      if (!got_no_test || (jobs.empty() && shard == target_.shards)) jobs.push_back(std::move(job));
    }
    return jobs;
  }

  JobResult ReadShard(const TestRun& run, int shard, const Attempts& attempts) const {
    std::optional<JobResult> job;
    for (const auto& [number, attempt] : attempts) {
      const auto find = [&](const std::string& extension) -> Path {
        const auto uri = attempt.uris.find("test" + extension);
        if (uri == attempt.uris.end()) return {};
        std::vector<Path> candidates;
        for (const Path& folder : LogFolders(run, shard)) {
          candidates.push_back(folder / uri->first);
          candidates.push_back(folder / absl::StrCat("test_attempts/attempt_", number, extension));
        }
        return FindBazelOutput(
            uri->second, candidates,
            stream_.disk_cache.empty() ? Path() : stream_.workspace / stream_.disk_cache);
      };
      JobResult next = ReadAttempt(attempt, find(".xml"), find(".log"));
      job = job ? MergeAttempts(*std::move(job), std::move(next)) : std::move(next);
    }
    return *std::move(job);
  }

  // Where Bazel keeps a shard's files, or where a copy of them may be:
  //   //a:t, shard 2 of 4         bazel-testlogs/a/t/shard_2_of_4
  //   @@r//a:t, run 1 of 3        bazel-testlogs/external/r/a/t/run_1_of_3
  std::vector<Path> LogFolders(const TestRun& run, int shard) const {
    std::vector<std::string> parts;
    if (target_.shards > 1) parts.push_back(absl::StrCat("shard_", shard, "_of_", target_.shards));
    if (target_.runs > 1) parts.push_back(absl::StrCat("run_", run.number, "_of_", target_.runs));
    const std::string_view name = absl::StripPrefix(absl::StripPrefix(label_, "@"), "@");
    const Path below = Path(name.starts_with("//") ? "" : "external") /
                       Path(absl::StrReplaceAll(name, {{":", "/"}})).relative_path() /
                       absl::StrJoin(parts, "_");
    std::vector<Path> folders;
    if (const auto bin = stream_.bin_folders.find(run.configuration);
        bin != stream_.bin_folders.end())
      folders.push_back(stream_.execution_root / bin->second.parent_path() / "testlogs" / below);
    for (const Path& root : {stream_.workspace, events_.parent_path(), Path()})
      folders.push_back(root / "bazel-testlogs" / below);
    return folders;
  }

  JobResult ReadAttempt(const TestAttempt& attempt, const Path& xml, const Path& log) const {
    JobResult job = attempt.job;
    const bool passed = attempt.status == "PASSED" || attempt.status == "FLAKY";
    if (!passed && !log.empty()) job.log = Abridge(ReadFile(log).value_or(""), 64 << 10);
    constexpr std::string_view kRemedy =
        "; if it stayed remote, give Bazel --remote_download_outputs=toplevel";
    std::vector<std::string> problems;
    if (!xml.empty()) {
      problems = CollectCases(ReadJunit, xml, job);
    } else if (target_.is_suite_macro) {
      // Such a target also passes if it only compiled, or skipped.
      problems.push_back(absl::StrCat(
          "its test.xml is not on this machine, so its cells and their evidence are unknown",
          kRemedy));
      job.notes = problems;
    } else {
      job.notes.push_back(absl::StrCat(
          "its test.xml is not on this machine, so the target counts as one case", kRemedy));
      if (passed) job.cases.push_back({.name = label_, .seconds = job.seconds});
    }
    if (!passed && (attempt.status != "FAILED" || !HasFailure(job))) {
      problems.push_back("Bazel reports " + attempt.status);
    }
    AddProblems(problems, job);
    return job;
  }

  const Path& events_;
  const Stream& stream_;
  const std::string& label_;
  const Target& target_;
};

}  // namespace

absl::Status ReadBuildEvents(const Path& path,
                             const std::function<absl::Status(JobResult, int shards)>& on_job,
                             const std::function<void(std::string_view)>& on_note) {
  Stream stream;
  int damaged_line = 0;
  ABSL_RETURN_IF_ERROR(ReadLines(path, [&](std::string_view line, int number) {
    try {
      if (!absl::StripAsciiWhitespace(line).empty()) AddEvent(ParseJson(line), stream);
    } catch (const Json::exception&) {
      if (damaged_line == 0) damaged_line = number;
    }
    return absl::OkStatus();
  }));

  bool any_failure = false;
  bool any_job = false;
  const auto emit = [&](JobResult job, int shards) {
    any_job = true;
    any_failure |= HasFailure(job);
    return on_job(std::move(job), shards);
  };
  std::vector<std::string> filtered;
  for (const auto& [label, target] : stream.targets) {
    if (IsFilteredOut(target)) {
      filtered.push_back(label);
    } else if (target.is_test) {
      ABSL_RETURN_IF_ERROR(TargetReader(path, stream, label).Read(emit));
    }
  }
  if (!filtered.empty()) {
    on_note(absl::StrCat("Bazel built ", Count(std::ssize(filtered), "test"),
                         " that it was not asked to run, such as ", FirstLine(filtered[0])));
  }

  std::string problem;
  if (damaged_line > 0) {
    problem = absl::StrCat("line ", damaged_line, " of the build events is cut off or malformed");
  } else if (!stream.complete) {
    problem = "the build events are cut off: the last message is missing";
  } else if (stream.exit_name != "SUCCESS" &&
             (stream.exit_name != "TESTS_FAILED" || !any_failure)) {
    problem = "Bazel ended with " + stream.exit_name;
  } else if (!any_job) {
    problem = "the build ran no test";
  }
  return problem.empty() ? absl::OkStatus()
                         : emit(Untested(kWholeBuild, Status::kFailed, problem), 1);
}

}  // namespace gauntlet::matrix
