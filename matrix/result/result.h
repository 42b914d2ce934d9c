// The result model. A run plans cells; jobs, one for each shard of a cell, deliver their cases.

#ifndef MATRIX_RESULT_RESULT_H_
#define MATRIX_RESULT_RESULT_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "matrix/base/revision.h"
#include "matrix/spec/cell.h"
#include "support/evidence.h"

namespace gauntlet::matrix {

// From least to most alarming. The store holds these numbers.
enum class Status { kSkipped, kRefused, kPassed, kXfail, kFlaky, kXpass, kMissing, kFailed };
inline constexpr std::array<std::string_view, 8> kStatusNames = {
    "skipped", "refused", "passed", "xfail", "flaky", "xpass", "missing", "failed"};

using support::Evidence;
using support::kEvidenceNames;

enum class RunKind {
  kTier,        // a tier's whole plan
  kIngested,    // reports from elsewhere; its plan is whatever arrived
  kAdHoc,       // never stands in for a tier
  kBaseline,    // the base, in cells where its `parent` failed
  kBaseTiming,  // the two sides of the interleaved timing of `parent`
  kHeadTiming,
};
inline constexpr std::array<std::string_view, 6> kRunKindNames = {
    "tier", "ingested", "ad-hoc", "baseline", "base-timing", "head-timing"};

inline std::string_view NameOf(Status status) { return kStatusNames[static_cast<int>(status)]; }
inline std::string_view NameOf(RunKind kind) { return kRunKindNames[static_cast<int>(kind)]; }

template <typename Enum, size_t kCount>
std::optional<Enum> EnumNamed(const std::array<std::string_view, kCount>& names,
                              std::string_view name) {
  for (size_t i = 0; i < kCount; ++i) {
    if (names[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// The case that stands for a job's process and report: a crash, a timeout, an unreadable file.
inline constexpr std::string_view kProcessCase = "(process)";
// The one case of a command that writes no report, and says all by its exit status.
inline constexpr std::string_view kCommandCase = "(command)";
// The property that says which waiver made a case xfail or xpass.
inline constexpr char kWaiverProperty[] = "gauntlet.waiver";

// For a case that CTest ran: the identity of CTest's own test, which may hold many cases.
inline constexpr char kCtestProperty[] = "gauntlet.ctest";
// Set on the failures of a suite that asks for no report. Without an adapter, such a suite has only
// the case kCommandCase. So a waiver of that case also covers these failures.
inline constexpr char kWholeCommandProperty[] = "gauntlet.whole_command";

// "path::name"
std::string TestId(std::string_view path, std::string_view name);

// One way in which a test failed, as its framework's adapter saw it. The gate compares these.
struct Symptom {
  std::string kind;       // "assertion", an exception's type, "SIGSEGV", "timeout"
  std::string phase;      // "setup", "call" or "teardown"
  std::string statement;  // its source, without line numbers
  std::string subtest;    // its parameters
  std::string message;
};

struct Attempt {
  Status status = Status::kFailed;
  std::string message;
  std::string log;
  std::vector<Symptom> symptoms;
  bool fatal = false;
  std::string faulty_runner;
};

struct CaseResult {
  std::string id() const { return TestId(path, name); }
  // Empty if it has none.
  std::string_view Property(const std::string& key) const;
  // Fails it, keeping what it said before.
  void Fail(std::string_view why);
  // The latest attempt, which the fields below describe.
  Attempt LastAttempt() const;
  // The identity of what has to be run to get this case: its own, unless CTest ran it.
  std::string UnitId() const;

  std::string path;
  std::string name;
  Status status = Status::kPassed;
  Evidence evidence = Evidence::kNone;
  double seconds = 0;
  std::string message;  // why it failed, was skipped or was refused
  std::string log;
  std::vector<Attempt> attempts;  // those before the one that `status` is of
  std::map<std::string, std::string> properties;
  std::map<std::string, std::vector<double>> metrics;  // samples, by names such as "latency_ms"
  std::vector<Symptom> symptoms;                       // empty unless an adapter saw the test fail
  bool fatal = false;                                  // it crashed, hung or ended its process
  std::string faulty_runner;  // the host, if the failure is an infrastructure fault
};

// A file that a job left, and that its suite asks to keep.
struct Artifact {
  // Where it is kept, within a store's folder of artifacts: "DIGEST/trace.json".
  std::string StoredName() const;

  std::string name;
  int64_t bytes = 0;
  std::string digest;
  std::optional<std::string> content;  // only on its way to a store
};

struct JobResult {
  // Equal for two files if the later replaces the earlier: they have one path, and were given for
  // one cell.
  std::string SourceKey() const;

  std::string suite;
  Cell cell;
  int shard = 0;
  // The strongest evidence that the probed machine could give for the cell. It is kNone if the job
  // did not run, and `notes` then says why. Files and the store call it "reach".
  Evidence best_evidence = Evidence::kNone;
  std::vector<int> exit_codes;  // one per attempt
  bool cached = false;          // Bazel replayed an earlier result, whose times are no new sample
  double started = 0;
  double seconds = 0;
  std::string host;
  std::string device;
  std::string driver;
  std::string source;  // the file that it was ingested from
  std::string log;
  std::vector<std::string> notes;
  std::vector<CaseResult> cases;
  bool partial = false;  // only some of the job's tests were run again
  // For a shard that Gauntlet cut: a digest of all the cell's tests and how they were dealt out. If
  // two shards disagree on it, some test may have run in neither.
  std::string partition;
  std::vector<Artifact> artifacts;
  std::string
      id;  // a store takes the job with an id once, however often and by whatever way it comes
  // Higher than that of each earlier attempt that its writer knew of. Clocks order nothing.
  int round = 0;
  // For a job with a `source`: how many shards its cell has, and whether the file was unreadable.
  int shards = 1;
  bool unreadable = false;
  // The suite and cell that the file was given for, if it named others itself.
  std::string given_as;
};

// How long a suite's slowest tests took, by which they are dealt out to shards.
struct TestDurations {
  static std::string KeyOf(std::string_view unit_id);
  double Of(std::string_view unit_id) const;

  std::map<std::string, double> seconds;  // by KeyOf, which is shorter than an id
  double others = 1;                      // for each test that is not listed
};

struct PlannedCell {
  std::string suite;
  Cell cell;
  int shards = 1;
  bool must_run = true;
  double estimated_seconds = 0;
};

struct Run {
  // Empty if the suite has none.
  std::string OwnerOf(const std::string& suite) const {
    return owners.contains(suite) ? owners.at(suite) : "";
  }
  // The command that runs one cell again; empty for results that came from elsewhere.
  std::string RepeatCommand(const std::string& suite, const Cell& cell) const;
  // Takes the paths of the machine that planned the run out of those commands.
  void RepeatInAnyClone();

  std::string id;
  RunKind kind = RunKind::kAdHoc;
  Revision revision;
  std::string tier;
  bool default_tier = false;
  std::string parent;  // the id of the run that this one serves
  double created = 0;
  std::vector<Axis> axes;
  std::string matrix_path;
  std::string matrix_text;
  std::map<std::string, std::vector<std::string>> repeat;  // by suite: a command that takes --set
  std::map<std::string, std::string> owners;               // by suite
  int left_out = 0;                                        // cells that did not fit the budget
  std::vector<PlannedCell> plan;
  std::map<std::string, TestDurations> durations;  // by suite, for those with shards
  // For an ad hoc run: the suites' commands got no extra arguments. Its results then count as
  // attempts at the commit, as a tier's do.
  bool own_commands = false;
  std::string refusal;  // for a baseline: why the base could not be run
  Origin origin;
  // Higher than that of each earlier run of the commit and tier that its writer knew of. Runs of
  // one plan and generation are parts of one run.
  int generation = 0;
};

// "20270301-031500-9f2c41d7"
std::string NewRunId();

struct Counts {
  int64_t& operator[](Status status) { return by_status[static_cast<int>(status)]; }
  int64_t operator[](Status status) const { return by_status[static_cast<int>(status)]; }
  Counts& operator+=(const Counts& other);
  int64_t Total() const;
  // The most alarming status that has a count; skipped if none has.
  Status Worst() const;
  // "12 passed, 1 failed"
  std::string Text() const;

  std::array<int64_t, kStatusNames.size()> by_status{};
};

inline constexpr std::string_view kPartlyInterpreted = "partly interpreted";

// What became of a planned cell.
struct CellResult : PlannedCell {
  // Some of its cases computed values, and the others were only compiled, as too large for that.
  bool IsPartlyInterpreted() const;
  // The name of its evidence, or kPartlyInterpreted.
  std::string_view EvidenceInWords() const;

  int64_t row = 0;                      // of this result in the store
  int64_t identity = 0;                 // equal for the same suite and cell in any run of the store
  Status status = Status::kMissing;     // the most alarming of its cases'
  Evidence evidence = Evidence::kNone;  // the weakest of its cases'
  Counts counts;
  std::map<Evidence, int64_t> cases_by_evidence;  // without the skipped and refused ones
  double seconds = 0;
  double finished = 0;
  std::string device;
  std::string driver;
  std::string note;               // why it is missing, or what is odd about its reports
  std::string caveats;            // fallbacks and simulated number formats
  bool incomplete = true;         // some job of it has delivered nothing
  std::vector<CaseResult> cases;  // only where they were asked for
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_RESULT_H_
