// The verdict for a change: a pure function of two runs, history and waivers. gate.cc has a worked
// example.

#ifndef MATRIX_GATE_GATE_H_
#define MATRIX_GATE_GATE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "matrix/gate/speed.h"
#include "matrix/result/result.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

// A test that passed, but reported a metric as something other than finite numbers.
struct UnusableMetric {
  std::string suite;
  Cell cell;
  std::string test;
  std::string metric;
  std::string value;
  std::optional<double> base;  // the median, if the base has numbers for it
};

// The main line's history of a test that passed on retry, but is not a known flake in its cell.
struct UnknownFlake {
  std::string history;
  bool is_known_elsewhere = false;
};

struct GateInput {
  std::string head_name;
  std::string base_name;
  std::optional<Run> run;  // the head's; nothing if it has none
  Matrix matrix;           // for its waivers, limits and suites
  // Tests that passed or were skipped on both sides may be left out of their cells' cases.
  std::vector<CellResult> head;
  std::vector<CellResult> base;
  std::set<int64_t> stand_ins;          // rows of base cells that cannot excuse a failure
  std::string stand_in_name;            // whose they are
  std::vector<std::string> weakenings;  // of the base's rules
  bool allow_rule_changes = false;
  std::set<std::pair<int64_t, std::string>> known_flakes;  // by cell identity and test id
  // By suite and test id: where a failing or flaky test has flaked on the main line.
  std::map<std::pair<std::string, std::string>, std::string> flake_histories;
  // By suite, cell and test id.
  std::map<std::tuple<std::string, Cell, std::string>, UnknownFlake> unknown_flakes;
  std::map<int64_t, std::set<int>> exit_codes;  // the failing ones of each failed cell, by its row
  std::vector<Comparison> comparisons;
  std::vector<UnusableMetric> unusable_metrics;
  std::string refusal;                     // why `run --against` could not run the base
  std::vector<std::string> allow_removed;  // globs
  std::set<std::pair<std::string, std::string>> removed_earlier;  // by suite and test id
  std::vector<std::string> failed_jobs;  // of the CI run, as in "build=cancelled"
  std::string today;
  std::vector<std::string> notes;  // on how the input was found
  // For links: the address of the pages, and the rows of tests by their ids.
  std::string pages;
  std::map<std::string, int64_t> test_rows;
};

enum class Reason {
  kWeakerRules,
  kNewFailure,
  kDifferentFailure,
  kNoBaseline,
  kBrokenCell,
  kMissing,
  kAllSkipped,
  kWeakEvidence,
  kVanished,
  kNewlySkipped,
  kNewFlake,
  kUnexpectedPass,
  kExpiredWaiver,
  kRegression,
  kFailedJob,
  kRunnerFault,
  kNoComparison,
  // The rest do not block.
  kAllowedRules,
  kSameFailure,
  kKnownFlake,
  kWaived,
  kRemoved,
  kNewlyRefused,
  kNotRequired,
  kFixed,
};
inline bool Blocks(Reason reason) { return reason < Reason::kAllowedRules; }
std::string_view NameOf(Reason reason);   // "new-failure"
std::string_view TitleOf(Reason reason);  // "New failure"

struct Finding {
  std::string suite;
  Cell cell;
  std::string test;  // empty if it is about the whole cell
  std::string message;
  std::vector<std::string> differences;  // from the base's failure, line by line
};

// Findings of one reason whose messages are alike.
struct Cause {
  Reason reason = Reason::kNewFailure;
  Cell common;  // the settings that its cells share, and that others in the run do not
  std::vector<Finding> findings;
};

struct GateVerdict {
  bool green = false;
  std::vector<Cause> causes;  // the blocking ones first
};

GateVerdict Judge(const GateInput& input);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_H_
