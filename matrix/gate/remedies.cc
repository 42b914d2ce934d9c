// What to do about each cause that blocks.

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matrix/base/text.h"
#include "matrix/gate/gate_report.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kMostTestsNamed = 5;

std::string AllowRemoval(const Cause& cause) {
  std::set<std::string> tests;
  for (const Finding& finding : cause.findings) tests.insert(finding.test);
  std::vector<std::string> flags;
  for (const std::string& test : tests) flags.insert(flags.end(), {"--allow-removed", test});
  return "if that is intended, run the gate with " +
         (tests.size() <= kMostTestsNamed
              ? ShellLine(flags)
              : "--allow-removed PATTERN, in which * matches any part of a test's name");
}

// The example keeps the GPUs on which the head did run.
std::string NarrowMustRun(const GateInput& input, const Cause& cause) {
  std::set<std::string_view> gpus;
  for (const CellResult& cell : input.head) {
    if (cell.evidence == Evidence::kRan) gpus.insert(ValueOf(cell.cell, kGpuAxis));
  }
  for (const Finding& finding : cause.findings) gpus.erase(ValueOf(finding.cell, kGpuAxis));
  gpus.erase("");
  return absl::StrCat(
      "leave it out of the tier's `must_run`",
      gpus.empty() ? ""
                   : absl::StrCat(", as in `must_run: gpu in [", absl::StrJoin(gpus, ", "), "]`"));
}

std::string SupplyMissing(const GateInput& input, const Cause& cause) {
  const Finding& first = cause.findings.front();
  if (first.suite.empty())
    return "run the whole tier at this commit, into this store; ad hoc runs do not count";
  if (!first.test.empty()) return "`gauntlet log` shows why its process ended before this test";
  const auto cell = std::ranges::find_if(input.head, [&](const CellResult& own) {
    return own.suite == first.suite && own.cell == first.cell;
  });
  if (cell == input.head.end()) {
    return "ingest its report, or if it is gone for good, run the gate with " +
           ShellLine(std::vector<std::string>{"--allow-removed", first.suite});
  }
  // Without a note, no runner has declined the cell.
  const std::string supply =
      cell->note.empty()
          ? "ingest its results, or finish the run with `gauntlet run --resume`"
          : "run the tier where this cell can run, by `gauntlet bundle` or `run --on slurm`";
  return cell->must_run && !cell->note.empty()
             ? absl::StrCat(supply, "; or ", NarrowMustRun(input, cause))
             : supply;
}

}  // namespace

std::string RemedyOf(const GateInput& input, const Cause& cause) {
  switch (cause.reason) {
    case Reason::kWeakerRules:
      return "if that is intended, run the gate with --allow-rule-changes";
    case Reason::kNoBaseline:
      return "mend it, or see whether the base fails too: `gauntlet run --against BASE`";
    case Reason::kBrokenCell:
      return "mend it or add a waiver, even if the base has it too; `gauntlet log` has its output";
    case Reason::kMissing:
      return SupplyMissing(input, cause);
    case Reason::kAllSkipped:
      return "let a test run there, or `exclude` the cell in the matrix file";
    case Reason::kWeakEvidence:
      return "run it on that GPU (for a report, name the GPU with `ingest --device`); or " +
             NarrowMustRun(input, cause);
    case Reason::kVanished:
    case Reason::kNewlySkipped:
      return AllowRemoval(cause);
    case Reason::kNewFlake:
      return "mend it or add a waiver; running this commit again does not undo the failure";
    case Reason::kUnexpectedPass:
      return "remove the waiver, refusal or mark that expects it not to pass";
    case Reason::kRegression:
      return "if it may be noise, time both sides again with `gauntlet run --against BASE`; if it "
             "is intended, add a waiver or raise its entry in `limits`";
    case Reason::kFailedJob:
      return "see the CI run's log for the cause, and run the failed jobs again";
    case Reason::kRunnerFault:
      return "run the tier again at this commit, on a sound runner";
    case Reason::kNoComparison:
      return cause.findings.front().suite.empty()
                 ? "mend that, and repeat `gauntlet run --against BASE`"
                 : "make the test report a finite number, or add a waiver";
    default:
      return "";
  }
}

}  // namespace gauntlet::matrix
