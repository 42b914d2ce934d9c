// The verdict on cells that are written out by hand.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "matrix/gate/gate.h"
#include "matrix/result/rules.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

using enum Status;
using Cases = std::vector<CaseResult>;

CaseResult Case(const std::string& name, Status status = kPassed, std::string message = "wrong") {
  return {.name = name, .status = status, .message = status == kPassed ? "" : std::move(message)};
}

CaseResult Crash(const std::string& name, const std::string& message = "SIGSEGV") {
  CaseResult test = Case(name, kFailed, message);
  test.fatal = true;
  return test;
}

CaseResult Flake(const std::string& message, bool fatal = false) {
  CaseResult test = Case("a", kFlaky, "");
  test.attempts = {{.message = message, .fatal = fatal}};
  return test;
}

CellResult CellOf(int64_t row, Cases cases, const std::string& gpu = "cpu") {
  CellResult cell;
  cell.suite = "s";
  cell.cell = {{"gpu", gpu}};
  cell.row = row;
  cell.identity = gpu == "cpu" ? 1 : 2;
  cell.incomplete = cases.empty();
  cell.evidence = Evidence::kRan;
  for (const CaseResult& test : cases) ++cell.counts[test.status];
  cell.status = cases.empty() ? kMissing : cell.counts.Worst();
  cell.cases = std::move(cases);
  return cell;
}

GateInput Sides(Cases base, Cases head) {
  return {.head = {CellOf(1, std::move(head))},
          .base = {CellOf(2, std::move(base))},
          .today = "2030-01-01"};
}

GateInput Waiving(const std::string& test, GateInput input) {
  input.matrix.waivers = {{.test = test, .reason = "known", .strict = false}};
  return input;
}

std::string Reasons(const GateInput& input) {
  const GateVerdict verdict = Judge(input);
  EXPECT_EQ(verdict.green, verdict.causes.empty() || !Blocks(verdict.causes[0].reason));
  return absl::StrJoin(verdict.causes, " ", [](std::string* text, const Cause& cause) {
    absl::StrAppend(text, NameOf(cause.reason));
  });
}

std::string Message(const GateInput& input) {
  return Judge(input).causes.at(0).findings.at(0).message;
}

TEST(Judge, TheExampleOfItsSource) {
  CaseResult retried = Flake("wrong");
  retried.name = "d";
  const GateVerdict verdict =
      Judge(Sides({Case("a"), Case("b", kFailed, "timeout"), Case("c"), Case("d"),
                   Case("e", kFailed, "bad sum"), Case("f", kFailed)},
                  {Case("a", kFailed), Case("b", kFailed, "bad sum"), retried,
                   Case("e", kFailed, "bad sum"), Case("f")}));
  std::vector<std::string> rows;
  for (const Cause& cause : verdict.causes) {
    rows.push_back(absl::StrCat(cause.findings.at(0).test, " ", NameOf(cause.reason),
                                Blocks(cause.reason) ? " blocks" : ""));
  }
  EXPECT_EQ(absl::StrJoin(rows, ", "),
            "a new-failure blocks, b different-failure blocks, c vanished blocks, "
            "d new-flake blocks, e same-failure, f fixed");
  EXPECT_FALSE(verdict.green);
}

TEST(Judge, EachChangeOfStatusHasItsReason) {
  const std::vector<std::tuple<Status, Status, std::string>> changes = {
      {kPassed, kPassed, ""},
      {kPassed, kFailed, "new-failure"},
      {kFailed, kFailed, "same-failure"},
      {kFailed, kPassed, "fixed"},
      {kFailed, kRefused, "newly-refused"},
      {kPassed, kRefused, "newly-refused"},
      {kRefused, kRefused, ""},
      {kSkipped, kPassed, ""},
      {kPassed, kSkipped, "newly-skipped"},
      {kPassed, kXfail, "newly-skipped"},
      {kXfail, kSkipped, ""},
      {kPassed, kXpass, "unexpected-pass"},
      {kPassed, kMissing, "missing"}};
  for (const auto& [before, now, reasons] : changes) {
    EXPECT_EQ(Reasons(Sides({Case("a", before), Case("b")}, {Case("a", now), Case("b")})), reasons)
        << NameOf(before) << " to " << NameOf(now);
  }
}

TEST(Judge, AFailureIsComparedWithEveryAttemptOfTheBase) {
  CaseResult twice = Case("a", kFailed, "late");
  twice.attempts = {{.message = "early"}};
  EXPECT_EQ(Reasons(Sides({twice}, {Case("a", kFailed, "early")})), "same-failure");
  EXPECT_EQ(Reasons(Sides({twice}, {Case("a", kFailed, "late")})), "same-failure");
  EXPECT_EQ(Reasons(Sides({Case("a", kFailed, "late")}, {twice})), "different-failure");
  EXPECT_EQ(Message(Sides({twice}, {Case("a", kFailed, "other")})), "other (on the base: late)");
  EXPECT_EQ(Message(Sides({twice}, {Case("a", kFailed, "early")})), "early");
  twice.attempts[0].faulty_runner = "node";
  EXPECT_EQ(Reasons(Sides({Case("a", kFailed, "late")}, {twice})), "same-failure");
  twice.faulty_runner = "node";
  EXPECT_EQ(Reasons(Sides({twice}, {twice})), "infrastructure");
  EXPECT_EQ(Message(Sides({twice}, {twice})), "late (on node)");
}

TEST(Judge, OnlyTheBaseItselfExcuses) {
  const Cases failing = {Case("a", kFailed)};
  EXPECT_EQ(Reasons(Sides({}, failing)), "no-baseline");
  GateInput input = Sides(failing, failing);
  input.stand_ins = {2};
  input.stand_in_name = "an ancestor";
  EXPECT_EQ(Reasons(input), "no-baseline");
  EXPECT_TRUE(Has(Message(input), "(an ancestor has it too"));
  input.base[0].cases[0].message = "other";
  EXPECT_EQ(Reasons(input), "different-failure");
}

TEST(Judge, ACrashBlocksAndSaysWhetherTheBaseHasIt) {
  EXPECT_EQ(Message(Sides({Case("a", kFailed)}, {Crash("a")})), "SIGSEGV");
  EXPECT_EQ(Message(Sides({Crash("a")}, {Crash("a")})), "SIGSEGV (the base has it too)");
  EXPECT_EQ(Message(Sides({Crash("(process)", "SIGBUS")}, {Crash("a")})),
            "SIGSEGV (the base has it too, as: SIGBUS)");
  EXPECT_TRUE(Reasons(Sides({Case("(process)", kFailed)}, {Case("a", kFailed)}))
                  .starts_with("new-failure"));
  // After a crash, nothing can be said of the tests that it hid.
  EXPECT_EQ(
      Reasons(Sides({Case("a"), Case("b")}, {Case("(process)", kFailed), Case("b", kSkipped)})),
      "broken-cell");
}

TEST(Judge, ATestThatNeverRanIsWaivedWithItsProcess) {
  const Cases cut_short = {Case("a", kMissing, std::string(400, 'x')), Case("b")};
  EXPECT_EQ(Reasons(Waiving("a", Sides({}, cut_short))), "waived");
  EXPECT_EQ(Reasons(Waiving("(process)", Sides({}, cut_short))), "missing");
  EXPECT_EQ(Reasons(Waiving("(process)", Sides({}, {cut_short[0], Crash("(process)")}))),
            "waived waived");
  EXPECT_EQ(Occurrences(Message(Sides({}, cut_short)), "x"), 297);
  EXPECT_FALSE(Has(Message(Sides({Case("a")}, cut_short)), "either"));
  EXPECT_TRUE(Has(Message(Sides(cut_short, cut_short)), "either"));
}

TEST(Judge, AFlakeIsKnownByHistoryWaiverOrTheBase) {
  GateInput input = Sides({Case("a")}, {Flake("wrong")});
  EXPECT_EQ(Reasons(input), "new-flake");
  EXPECT_FALSE(Has(Reasons(Waiving("a", input)), "new-flake"));
  EXPECT_EQ(Reasons(Waiving("(process)", input)), "new-flake");
  EXPECT_EQ(Reasons(Waiving("(process)", Sides({}, {Flake("x", /*fatal=*/true)}))), "known-flake");
  EXPECT_EQ(Reasons(Sides({}, {Flake("x", /*fatal=*/true)})), "new-flake");
  input.known_flakes = {{1, "a"}};
  EXPECT_EQ(Reasons(input), "known-flake");
  EXPECT_EQ(Reasons(Sides({Flake("other")}, {Flake("wrong")})), "new-flake");
  for (const CaseResult& before : {Flake("wrong"), Case("a", kFailed)}) {
    input = Sides({before}, {Flake("wrong")});
    EXPECT_EQ(Reasons(input), "known-flake");
    input.stand_ins = {2};
    EXPECT_EQ(Reasons(input), "new-flake");
  }
}

TEST(Judge, ATestMayGoByItsNameItsSuiteOrAWaiver) {
  GateInput input = Sides({Case("a"), Case("b")}, {Case("b")});
  EXPECT_EQ(Reasons(Waiving("a", input)), "removed");
  for (const auto& [pattern, reason] :
       {std::pair("b", "vanished"), {"a*", "removed"}, {"s", "removed"}}) {
    input.allow_removed = {"none", pattern};
    EXPECT_EQ(Reasons(input), reason) << pattern;
  }
}

TEST(Judge, ASkippedCellBlocksUnlessItIsWaivedOrWasNeverBuildable) {
  const Cases skipped = {Case("a", kSkipped), Case("b", kSkipped)};
  EXPECT_EQ(Reasons(Sides({Case("a"), Case("c")}, skipped)), "all-skipped");
  EXPECT_EQ(Reasons(Waiving("a", Sides({}, skipped))), "all-skipped");
  EXPECT_FALSE(Has(Reasons(Waiving("*", Sides({}, skipped))), "all-skipped"));
  EXPECT_TRUE(Has(Reasons(Waiving("*", Sides({Case("c")}, skipped))), "removed"));
  const Cases incompatible = {Case("(process)", kSkipped)};
  EXPECT_EQ(Reasons(Sides({}, incompatible)), "not-required");
  EXPECT_EQ(Reasons(Sides(incompatible, incompatible)), "not-required");
  EXPECT_EQ(Reasons(Sides({Case("a")}, incompatible)), "all-skipped");
  EXPECT_EQ(Reasons(Sides({}, {Case("a", kSkipped)})), "all-skipped");
}

TEST(Judge, WeakEvidenceBlocksOnlyWhereTheTierInsists) {
  GateInput input = Sides({Case("gone")}, {Case("a")});
  input.head[0].evidence = Evidence::kCompiled;
  EXPECT_EQ(Reasons(input), "weak-evidence vanished");
  EXPECT_EQ(Message(input), "must have run, but was only compiled");
  input.head[0].evidence = Evidence::kNone;
  EXPECT_EQ(Message(input), "nothing shows that it ran on this GPU");
  input.head[0].must_run = false;
  EXPECT_EQ(Reasons(input), "vanished");
}

TEST(Judge, OnlyACellThatNeedsASpecialRunnerMayHaveNoResult) {
  const auto reasons = [](const std::string& gpu, const std::string& keys, bool must_run = false,
                          const std::string& suite = "s") {
    GateInput input = Sides({Case("a")}, {Case("a")});
    input.matrix = Must(ParseMatrix(
        "axes: {gpu: [cpu, l4]}\nsuites: {" + suite + ": {run: [x], " + keys + "}}", "m.yaml"));
    input.head.push_back(CellOf(3, {}, gpu));
    input.head[1].must_run = must_run;
    return Reasons(input);
  };
  EXPECT_EQ(reasons("l4", ""), "not-required");
  EXPECT_EQ(reasons("l4", "", /*must_run=*/true), "missing");
  EXPECT_EQ(reasons("l4", "absent_gpu: compile"), "missing");
  EXPECT_EQ(reasons("l4", "absent_gpu: compile, needs: {driver: '580'}"), "missing");
  EXPECT_EQ(reasons("l4", "absent_gpu: compile, needs: {rack: big}"), "not-required");
  EXPECT_EQ(reasons("cpu", ""), "missing");
  EXPECT_EQ(reasons("cpu", "needs: {rack: big}"), "not-required");
  EXPECT_EQ(reasons("l4", "", /*must_run=*/false, "other"), "not-required");
  EXPECT_EQ(reasons("cpu", "", /*must_run=*/false, "other"), "missing");

  GateInput partial = Sides({Case("a"), Case("b")}, {});
  partial.head = {CellOf(1, {Case("a")}, "l4")};
  partial.head[0].must_run = false;
  partial.head[0].incomplete = true;
  partial.head[0].note = "a shard is lost";
  EXPECT_EQ(Reasons(partial), "missing");
  EXPECT_EQ(Message(partial), "a shard is lost");
}

TEST(Judge, TheSameFailedTestsShouldGiveTheSameExitStatus) {
  const Cases failing = {Case("a", kFailed), Case("b")};
  const auto reasons = [](GateInput input, std::set<int> now = {1, 139}) {
    input.exit_codes = {{1, std::move(now)}, {2, {1}}};
    return Reasons(input);
  };
  EXPECT_EQ(reasons(Sides(failing, failing)), "broken-cell same-failure");
  EXPECT_EQ(reasons(Sides({failing[0]}, failing)), "broken-cell same-failure");
  EXPECT_EQ(reasons(Sides(failing, failing), {1}), "same-failure");
  EXPECT_EQ(reasons(Waiving("(process)", Sides(failing, failing))), "same-failure");
  EXPECT_EQ(reasons(Sides({failing[0], Case("b", kFailed)}, failing)), "same-failure fixed");
  Cases followed = failing;
  followed[0].symptoms = {{.kind = "assertion"}};
  EXPECT_EQ(reasons(Sides(followed, followed)), "same-failure");
}

TEST(Judge, IngestedReportsMustCoverTheCellsOfTheBase) {
  GateInput input = Sides({Case("a")}, {Case("a")});
  input.base.push_back(CellOf(3, {Case("a"), Case("b"), Case("(process)")}, "l4"));
  input.run = matrix::Run{.kind = RunKind::kTier};
  EXPECT_EQ(Reasons(input), "");
  input.run->kind = RunKind::kIngested;
  input.allow_removed = {"a"};
  EXPECT_EQ(Reasons(input), "missing");
  input.allow_removed = {"a", "b"};
  EXPECT_EQ(Reasons(input), "removed");
  input.base[1].must_run = false;
  EXPECT_EQ(Reasons(input), "");
  input.base[1] = CellOf(3, {}, "l4");
  EXPECT_EQ(Reasons(input), "");
}

TEST(Judge, WhatIsAboutNoTestBlocksToo) {
  EXPECT_EQ(Reasons({}), "missing");
  GateInput input = Waiving("z", Sides({}, {Case("a")}));
  input.matrix.waivers[0].expires = "2029-12-31";
  input.failed_jobs = {"build=failure"};
  input.refusal = "it has no matrix";
  input.weakenings = {"looser"};
  EXPECT_EQ(Reasons(input), "weaker-rules expired-waiver failed-job no-comparison");
  input.allow_rule_changes = true;
  EXPECT_EQ(Reasons(input), "expired-waiver failed-job no-comparison allowed-rules");
}

TEST(Judge, AMetricBlocksIfItIsWorseOrNoNumberUnlessWaived) {
  GateInput input = Sides({}, {Case("b")});
  input.comparisons = {{.test = "a", .metric = "other", .base = {1}, .head = {2}},
                       {.test = "a", .metric = "recompiles", .base = {1}, .head = {2}}};
  EXPECT_EQ(Message(input), "recompiles 1 -> 2 (+100%)");
  EXPECT_EQ(Reasons(Waiving("a", input)), "waived");
  input.comparisons.clear();
  input.unusable_metrics = {{.test = "a", .metric = "other", .value = std::string(50, 'x')}};
  EXPECT_EQ(Reasons(input), "");
  input.unusable_metrics[0].base = 3;
  EXPECT_TRUE(Has(Message(input), "other 3 -> 'x"));
  EXPECT_EQ(Occurrences(Message(input), "x"), 37);
  input.unusable_metrics = {{.test = "a", .metric = "error", .value = "nan"}};
  EXPECT_EQ(Reasons(input), "no-comparison");
  EXPECT_EQ(Reasons(Waiving("a", input)), "waived");
}

TEST(Judge, TheLargestCauseComesFirstWithTheSettingsThatSetItApart) {
  GateInput input = Sides({}, {Case("a", kFailed, "alone"), Case("b")});
  input.head.push_back(CellOf(3, {Case("a", kFailed), Case("b", kFailed)}, "l4"));
  for (CellResult& cell : input.head) cell.cell["everywhere"] = "1";
  const GateVerdict verdict = Judge(input);
  ASSERT_EQ(verdict.causes.size(), 2);
  EXPECT_EQ(verdict.causes[0].findings.size(), 2);
  EXPECT_EQ(verdict.causes[0].common, (Cell{{"gpu", "l4"}}));
}

}  // namespace
}  // namespace gauntlet::matrix
