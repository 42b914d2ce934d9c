// The gate's rules. It compares a change's run (the *head*) with the run before it (the *base*).
// For one cell:
//
//   test   base                head                reason              blocks
//   a      passed              failed              new-failure         yes
//   b      failed: "timeout"   failed: "bad sum"   different-failure   yes
//   c      passed              (absent)            vanished            yes
//   d      passed              passed on retry     new-flake           yes
//   e      failed: "bad sum"   failed: "bad sum"   same-failure        no
//   f      failed              passed              fixed               no
//
// 1. Pair each cell of the head with the base's cell of the same suite and settings.
// 2. Check that the cell delivered: it has results, not all skipped, on the device if the tier
//    demands that (JudgeCompleteness).
// 3. Apply today's waivers to the head's tests, and compare each with the base's test of that name.
//    failures.cc decides whether two failures are the same.
// 4. A test that only the base has has vanished, unless the cell is too incomplete to tell.
// 5. Add what belongs to no test: weakened rules, expired waivers, failed CI jobs, and regressions.
// 6. Group the findings by reason and message. The verdict is green if no group blocks.

#include "matrix/gate/gate.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "matrix/base/statistics.h"
#include "matrix/base/text.h"
#include "matrix/gate/failures.h"
#include "matrix/history/causes.h"
#include "matrix/result/headline.h"
#include "matrix/result/rules.h"
#include "matrix/result/stand_ins.h"
#include "matrix/spec/demands.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

// An expected failure proves as little as a skip, and pytest even reports it as one.
bool IsIdle(const CaseResult& result) {
  return result.status == Status::kSkipped || result.status == Status::kXfail;
}

// Bazel's events have this one case for a target that the platform cannot build.
bool IsIncompatible(const CellResult& cell) {
  return !cell.incomplete && cell.cases.size() == 1 && cell.cases[0].name == kProcessCase &&
         cell.status == Status::kSkipped;
}

std::set<std::string> FailedTests(const CellResult& cell) {
  std::set<std::string> failed;
  for (const CaseResult& test : cell.cases) {
    if (test.status == Status::kFailed) failed.insert(test.id());
  }
  return failed;
}

class Gate {
 public:
  explicit Gate(const GateInput& input) : input_(input) {}

  GateVerdict Judge() {
    std::map<int64_t, const CellResult*> base;
    for (const CellResult& cell : input_.base) base.emplace(cell.identity, &cell);
    for (const CellResult& cell : input_.head) {
      const auto counterpart = base.extract(cell.identity);
      JudgeCell(cell, counterpart.empty() ? nullptr : counterpart.mapped());
    }
    if (input_.run && input_.run->kind == RunKind::kIngested) {
      for (const auto& entry : base) JudgeUndelivered(*entry.second);
    }
    if (std::ranges::none_of(input_.head,
                             [](const CellResult& cell) { return cell.counts.Total() > 0; })) {
      Add(Reason::kMissing, {}, "", absl::StrCat("there are no results for ", input_.head_name));
    }
    for (const std::string& job : input_.failed_jobs) Add(Reason::kFailedJob, {}, "", job);
    if (!input_.refusal.empty())
      Add(Reason::kNoComparison, {}, "", "the base could not be run: " + input_.refusal);
    for (const std::string& weakening : input_.weakenings) {
      causes_[{input_.allow_rule_changes ? Reason::kAllowedRules : Reason::kWeakerRules, weakening}]
          .push_back({.message = weakening});
    }
    JudgeWaivers();
    JudgeMetrics();
    for (const UnusableMetric& metric : input_.unusable_metrics) JudgeUnusable(metric);
    return Verdict();
  }

 private:
  void Add(Reason reason, const PlannedCell& cell, std::string test, std::string message,
           std::string_view key = "", std::vector<std::string> differences = {}) {
    causes_[{reason, CauseKey(key.empty() ? message : key, input_.matrix.axes)}].push_back(
        {cell.suite, cell.cell, std::move(test), std::move(message), std::move(differences)});
  }

  const Expectation* WaiverOf(const PlannedCell& cell, std::string_view test) const {
    return FindWaiver(input_.matrix.waivers, input_.today, cell.suite, cell.cell, test);
  }

  bool MayGo(const PlannedCell& cell, std::string_view test) const {
    return WaiverOf(cell, test) != nullptr ||
           input_.removed_earlier.contains({cell.suite, std::string(test)}) ||
           std::ranges::any_of(input_.allow_removed, [&](const std::string& pattern) {
             return pattern == cell.suite ||
                    Expectation{.test = pattern}.Matches(cell.suite, test, cell.cell);
           });
  }

  // Only a cell that needs a GPU or a special runner, and that the tier does not insist on, may go
  // without any result.
  bool IsOptional(const CellResult& cell) const {
    const absl::StatusOr<const Suite*> suite = input_.matrix.FindSuite(cell.suite);
    if (cell.must_run || cell.counts.Total() > 0) return false;
    if (!suite.ok()) return NeedsGpu(cell.cell);
    const Demands demands = DemandsOf(**suite, cell.cell);
    const bool needs_label =
        std::ranges::any_of(demands.needs, [](const auto& need) { return !IsProbed(need.first); });
    if (NeedsGpu(cell.cell) && !needs_label) return (*suite)->absent_gpu == AbsentGpu::kMissing;
    return demands.gpus > 0 || !demands.needs.empty();
  }

  // False if the cell's results are too incomplete to say which tests went away.
  bool JudgeCompleteness(const CellResult& cell, const CellResult* base) {
    if (IsIncompatible(cell) &&
        (base == nullptr || base->counts.Total() == 0 || IsIncompatible(*base))) {
      Add(Reason::kNotRequired, cell, "",
          "Bazel skips the target as incompatible with the platform");
      return false;
    }
    if (cell.incomplete) {
      Add(IsOptional(cell) ? Reason::kNotRequired : Reason::kMissing, cell, "",
          cell.note.empty() ? "planned, but no result has arrived" : cell.note);
      return false;
    }
    if (cell.status == Status::kSkipped) {
      if (std::ranges::all_of(cell.cases, [&](const CaseResult& test) {
            return WaiverOf(cell, test.id()) != nullptr;
          }))
        return true;
      Add(Reason::kAllSkipped, cell, "", "no test of the cell ran");
      return false;
    }
    if (cell.must_run && cell.evidence != Evidence::kRan) {
      Add(Reason::kWeakEvidence, cell, "",
          cell.evidence == Evidence::kNone
              ? "nothing shows that it ran on this GPU"
              : absl::StrCat("must have run, but was only ", cell.EvidenceInWords()));
    }
    return true;
  }

  void JudgeCell(const CellResult& cell, const CellResult* base) {
    bool complete = JudgeCompleteness(cell, base);
    std::map<std::string, CaseResult> before;
    if (base != nullptr) {
      for (const CaseResult& test : base->cases) RemoveWaiver(before[test.id()] = test);
      JudgeExitStatus(cell, *base);
    }
    const bool has_baseline = base != nullptr && base->counts.Total() > 0;
    // The base itself may have fixed what fails on its ancestor, or in a changed tree.
    const bool can_excuse = base != nullptr && !input_.stand_ins.contains(base->row);
    const bool has_process_case =
        std::ranges::count(cell.cases, kProcessCase, &CaseResult::name) > 0;
    for (CaseResult test : cell.cases) {
      ApplyWaivers(input_.matrix.waivers, input_.today, cell.suite, cell.cell, test);
      const auto entry = before.extract(test.id());
      const CaseResult* counterpart = entry.empty() ? nullptr : &entry.mapped();
      if (test.status == Status::kFailed) {
        complete &= test.name != kProcessCase;
        // A base that ran without an adapter has its crash as that of the whole process.
        if (counterpart == nullptr && test.fatal && before.contains(std::string(kProcessCase)))
          counterpart = &before[std::string(kProcessCase)];
        FailureVerdict verdict = JudgeFailure(test, counterpart);
        if (verdict.reason == Reason::kNewFailure && !has_baseline)
          verdict.reason = Reason::kNoBaseline;
        if (verdict.reason == Reason::kSameFailure && !can_excuse) {
          verdict.reason = Reason::kNoBaseline;
          absl::StrAppend(&verdict.message, " (", input_.stand_in_name,
                          " has it too, but only the base can excuse it)");
        }
        Add(verdict.reason, cell, test.id(), std::move(verdict.message), Headline(test),
            std::move(verdict.differences));
      } else if (test.status == Status::kMissing) {
        JudgeMissing(cell, test, counterpart, has_process_case);
      } else if (complete || test.status != Status::kSkipped) {
        JudgeOther(cell, test, counterpart, can_excuse);
      }
    }
    for (const auto& [id, test] : before) {
      if (complete && !GaveWayTo(test, cell.cases))
        Add(MayGo(cell, id) ? Reason::kRemoved : Reason::kVanished, cell, id,
            "the base has this test, and the head does not");
    }
  }

  // A waiver of a process's failure also covers the tests that the process never reached.
  void JudgeMissing(const CellResult& cell, const CaseResult& test, const CaseResult* before,
                    bool has_process_case) {
    const Expectation* waiver = WaiverOf(cell, test.id());
    if (waiver == nullptr && has_process_case) waiver = WaiverOf(cell, kProcessCase);
    if (waiver != nullptr)
      return Add(Reason::kWaived, cell, test.id(), "never ran: " + waiver->reason);
    const bool on_base_too = before != nullptr && before->status == Status::kMissing;
    Add(Reason::kMissing, cell, test.id(),
        absl::StrCat(FirstLine(test.message, 300),
                     on_base_too ? " (the base did not run it either)" : ""));
  }

  // Catches a crash that hides behind failures which the base has too. Without an adapter, the only
  // sign of one is that the same tests fail but the exit status differs.
  void JudgeExitStatus(const CellResult& cell, const CellResult& base) {
    const auto now = input_.exit_codes.find(cell.row);
    const auto then = input_.exit_codes.find(base.row);
    if (now == input_.exit_codes.end() || then == input_.exit_codes.end() ||
        std::ranges::includes(then->second, now->second))
      return;
    const bool speaks_for_itself = std::ranges::any_of(cell.cases, [](const CaseResult& test) {
      return !test.symptoms.empty() || IsStandIn(test);
    });
    if (speaks_for_itself || FailedTests(cell) != FailedTests(base) ||
        WaiverOf(cell, kProcessCase) != nullptr)
      return;
    Add(Reason::kBrokenCell, cell, std::string(kProcessCase),
        absl::StrCat("exited with status ", absl::StrJoin(now->second, ", "),
                     ", where the base gave ", absl::StrJoin(then->second, ", "),
                     " for the same failed tests"));
  }

  void JudgeOther(const CellResult& cell, const CaseResult& test, const CaseResult* before,
                  bool can_excuse) {
    const std::string id = test.id();
    const std::string waiver(test.Property(kWaiverProperty));
    if (test.status == Status::kXpass)
      return Add(Reason::kUnexpectedPass, cell, id, Headline(test));
    if (!waiver.empty()) return Add(Reason::kWaived, cell, id, waiver);
    if (test.status == Status::kFlaky) {
      const bool crashed = std::ranges::any_of(test.attempts, &Attempt::fatal);
      const bool known = input_.known_flakes.contains({cell.identity, id}) ||
                         WaiverOf(cell, id) != nullptr ||
                         (crashed && WaiverOf(cell, kProcessCase) != nullptr) ||
                         (before != nullptr && can_excuse &&
                          (before->status == Status::kFlaky || before->status == Status::kFailed) &&
                          FailsOnlyAsBefore(test, *before));
      return Add(known ? Reason::kKnownFlake : Reason::kNewFlake, cell, id, Headline(test));
    }
    if (before == nullptr) return;
    if (IsIdle(test) && !IsIdle(*before)) {
      Add(MayGo(cell, id) ? Reason::kRemoved : Reason::kNewlySkipped, cell, id,
          absl::StrCat(NameOf(before->status), " on the base, and now ", NameOf(test.status)));
    } else if (test.status == Status::kRefused && before->status >= Status::kPassed) {
      Add(Reason::kNewlyRefused, cell, id, "the base did not refuse it");
    } else if (test.status == Status::kPassed && before->status == Status::kFailed) {
      Add(Reason::kFixed, cell, id, "failed on the base");
    }
  }

  // Ingested reports come without a plan, so the base's cells stand in for one.
  void JudgeUndelivered(const CellResult& base) {
    if (base.counts.Total() == 0 || !base.must_run) return;
    const bool may_go = std::ranges::all_of(base.cases, [&](const CaseResult& test) {
      return test.name == kProcessCase || MayGo(base, test.id());
    });
    Add(may_go ? Reason::kRemoved : Reason::kMissing, base, "",
        "the base has a report for this cell, and the head has none");
  }

  void JudgeWaivers() {
    for (const Expectation& waiver : input_.matrix.waivers) {
      if (!waiver.ExpiredOn(input_.today)) continue;
      Add(Reason::kExpiredWaiver, {}, waiver.test,
          absl::StrCat(waiver.reason, " (", waiver.owner, ") expired on ", waiver.expires,
                       "; renew or remove it, or rebase if the main line has done so"));
    }
  }

  void JudgeMetrics() {
    for (const size_t index : FindRegressions(input_.comparisons, input_.matrix.limits)) {
      const Comparison& worse = input_.comparisons[index];
      const PlannedCell cell{worse.suite, worse.cell};
      Add(WaiverOf(cell, worse.test) != nullptr ? Reason::kWaived : Reason::kRegression, cell,
          worse.test, DescribeChange(worse.metric, Median(worse.base), Median(worse.head)),
          worse.metric);
    }
  }

  // A metric that is not a number matters only if it has a limit, or if the base has a number for
  // it.
  void JudgeUnusable(const UnusableMetric& metric) {
    if (!metric.base && !LimitOf(input_.matrix.limits, metric.metric)) return;
    const PlannedCell cell{metric.suite, metric.cell};
    const std::string change = metric.base ? absl::StrFormat("%.4g -> ", *metric.base) : "is ";
    Add(WaiverOf(cell, metric.test) != nullptr ? Reason::kWaived : Reason::kNoComparison, cell,
        metric.test,
        absl::StrCat(metric.metric, " ", change, "'", FirstLine(metric.value, 40),
                     "', which is no finite number"),
        metric.metric);
  }

  GateVerdict Verdict() {
    std::vector<Cell> all;
    for (const CellResult& cell : input_.head) all.push_back(cell.cell);
    const Cell everywhere = CommonSettings(all);
    GateVerdict verdict{.green = true};
    for (auto& [key, findings] : causes_) {
      std::vector<Cell> cells;
      for (const Finding& finding : findings) cells.push_back(finding.cell);
      Cell common = CommonSettings(cells);
      std::erase_if(common,
                    [&](const auto& setting) { return everywhere.contains(setting.first); });
      verdict.green &= !Blocks(key.first);
      verdict.causes.push_back({key.first, std::move(common), std::move(findings)});
    }
    std::ranges::stable_sort(verdict.causes, {}, [](const Cause& cause) {
      return std::pair(cause.reason, -std::ssize(cause.findings));
    });
    return verdict;
  }

  const GateInput& input_;
  std::map<std::pair<Reason, std::string>, std::vector<Finding>> causes_;
};

}  // namespace

GateVerdict Judge(const GateInput& input) { return Gate(input).Judge(); }

}  // namespace gauntlet::matrix
