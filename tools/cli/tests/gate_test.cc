// The gate, explain, trends and bisect, on a temporary git repository.

#include "absl/strings/str_cat.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

// Each commit's behaviour.sh calls these.
constexpr char kTestScript[] = R"sh(#!/bin/bash
pass() { echo "<testcase name='$1'/>"; }
fail() { echo "<testcase name='$1'><failure message='$2'/></testcase>"; }
skip() { echo "<testcase name='$1'><skipped/></testcase>"; }
flake() { echo "<testcase name='$1'><flakyFailure message='once'/></testcase>"; }
measure() { echo "<testcase name='$1'><properties><property name='gauntlet.metric.$2' value='$3'/></properties></testcase>"; }
is() { for setting; do name=GAUNTLET_${setting%=*}; [ "${!name}" = "${setting#*=}" ] || return 1; done; }
{ echo '<testsuite>'; . ./behaviour.sh; echo '</testsuite>'; } >"$1"
)sh";

class GateTest : public testing::Test, protected Project {
 protected:
  GateTest() {
    Write("test.sh", kTestScript);
    Matrix("mode: [a, b]");
  }

  void Matrix(const std::string& axes, const std::string& rest = "") {
    Write("gauntlet.yaml",
          absl::StrCat("axes: {", axes,
                       "}\nsuites:\n  s: {run: [./test.sh, \"{junit}\"], timeout: 5s}\n", rest));
  }
  void Waive(const std::string& test, const std::string& expires) {
    Matrix("mode: [a, b]", absl::StrCat("waivers: [{test: ", test,
                                        ", reason: upstream, owner: me, expires: ", expires, "}]"));
  }
  std::string Change(const std::string& behaviour) {
    Write("behaviour.sh", behaviour);
    return Commit("change");
  }
  std::string Run(const std::string& behaviour, const std::string& flags = "") {
    std::string commit = Change(behaviour);
    const Outcome outcome = Shell("gauntlet run " + flags);
    EXPECT_LE(outcome.code, 1) << outcome.err;
    return commit;
  }
  Outcome Gate(const std::string& flags = "") const {
    return Shell("gauntlet gate --base HEAD~ --head HEAD " + flags);
  }
  Outcome Compare(const std::string& base, const std::string& head) {
    Run(base);
    Run(head);
    return Gate();
  }
};

TEST_F(GateTest, ANewFailureIsRedAndGroupedByCause) {
  EXPECT_TRUE(Compare("pass t", "pass t; pass added").Is(0, "GREEN"));
  Matrix("mode: [a, b], n: [1, 2, 3]");
  const Outcome outcome = Compare("pass t", "is MODE=b && fail t \"off by $GAUNTLET_N\" || pass t");
  EXPECT_TRUE(outcome.Is(1, "New failure (3), all with mode=b"));
  EXPECT_EQ(Occurrences(outcome.out, "repeat: gauntlet run"), 1);
  EXPECT_TRUE(Gate("--json").Is(1, R"("reason":"new-failure","when":{"mode":"b"})"));
  EXPECT_TRUE(Gate("--markdown comment.log").Is(1));
  EXPECT_TRUE(Has(Read("comment.log"), "**New failure (3)**"));
}

TEST_F(GateTest, OnlyTheSameFailureOnTheBaseExcuses) {
  const std::string noisy =
      "fail t \"/tmp/$RANDOM/k.cc:$RANDOM: bad 0x7ffe0000$RANDOM after $RANDOM ms\"";
  EXPECT_TRUE(Compare(noisy, noisy).Is(0, "Fails the same way on the base"));
  EXPECT_TRUE(Compare("fail t 'got 4'", "fail t 'got 5'").Is(1, "Fails differently"));
  EXPECT_TRUE(Shell("gauntlet gate --base mian --head HEAD").Is(2, "neither a git commit nor"));
  EXPECT_TRUE(Shell("gauntlet gate --base HEAD --head HEAD").Is(1));
}

TEST_F(GateTest, ABrokenCellIsRedEvenIfTheBaseIsToo) {
  Matrix("");
  EXPECT_TRUE(Compare("kill -SEGV $$", "kill -SEGV $$").Is(1, "crashed"));
  EXPECT_TRUE(Compare("pass t", "sleep 600").Is(1, "timed out"));
  EXPECT_TRUE(Compare("", "").Is(1, "no test case"));
  EXPECT_TRUE(Compare("skip t", "skip t").Is(1, "Every test skipped"));
}

TEST_F(GateTest, AGpuCellNeedsItsGpuIfTheTierSaysSo) {
  Matrix("gpu: [cpu, l4, h100]", "tiers: {pr: {must_run: gpu != l4}}");
  EXPECT_TRUE(Compare("pass t", "pass t").Is(1, "no h100 on"));
  SetGpus("h100");
  EXPECT_TRUE(Compare("pass t", "pass t").Is(0, "Not run, and not required"));
  EXPECT_TRUE(Compare("pass t",
                      "echo \"<properties><property name='gauntlet.evidence' "
                      "value='compiled'/></properties>\"; pass t")
                  .Is(1, "Weaker evidence"));
}

TEST_F(GateTest, AnAdHocRunNeverStandsIn) {
  Run("pass t");
  Run("pass t", "--set mode=a");
  EXPECT_TRUE(Gate().Is(1, "no results"));
  Run("is MODE=a && pass t || fail t no");
  EXPECT_TRUE(Shell("gauntlet run --set mode=a").Is(0));
  EXPECT_TRUE(Gate().Is(1, "New failure"));
}

TEST_F(GateTest, ATestThatStopsRunningMustBeAcknowledged) {
  EXPECT_TRUE(Compare("pass t; pass old", "pass t").Is(1, "Test vanished"));
  EXPECT_TRUE(Gate("--allow-removed 'other*'").Is(1));
  EXPECT_TRUE(Gate("--allow-removed 'ol*'").Is(0, "as acknowledged"));
  EXPECT_TRUE(Compare("pass t; pass old", "pass t; skip old").Is(1, "Test became skipped"));
  Waive("old", "2999-01-01");
  EXPECT_TRUE(Compare("pass t; pass old", "pass t; skip old").Is(0, "as acknowledged"));
}

TEST_F(GateTest, ASuiteOrValueThatIsNoLongerPlannedNeedsApproval) {
  Matrix("mode: [a, b], n: [1, 2]", "  other: {run: [./test.sh, \"{junit}\"]}\n");
  Run("pass t");
  Matrix("mode: [a], n: [1, 2]");
  Run("pass t");
  EXPECT_TRUE(Gate().Is(1, "drops the suite other."));
  const Outcome outcome = Gate("--allow-rule-changes");
  EXPECT_TRUE(outcome.Is(0, "no longer plans the suite other."));
  EXPECT_TRUE(outcome.Is(0, "no longer plans mode=b for s."));
  EXPECT_EQ(Occurrences(outcome.out, "no longer plans"), 2);
}

TEST_F(GateTest, ARemovedAxisKeepsTheCellsOfItsDefault) {
  Matrix("mode: [a, b], n: {values: [1, 2], default: 1}");
  Run("pass t");
  Matrix("mode: [a, b]");
  Run("pass t");
  const Outcome outcome = Gate("--allow-rule-changes");
  EXPECT_TRUE(outcome.Is(0, "no longer plans n=2 for s."));
  EXPECT_EQ(Occurrences(outcome.out, "no longer plans"), 1);
}

TEST_F(GateTest, AWaiverHoldsOnlyWhileLiveAndNeeded) {
  Run("pass t");
  Waive("t", "2999-01-01");
  Run("fail t no");
  EXPECT_TRUE(Gate("--allow-rule-changes").Is(0, "Waived (2)"));
  Run("pass t");
  EXPECT_TRUE(Gate().Is(1, "Unexpected pass"));
  Waive("t", "2001-01-01");
  EXPECT_TRUE(Compare("fail t no", "fail t no").Is(1, "Expired waiver"));
}

TEST_F(GateTest, AFlakeIsKnownOnlyInItsOwnCell) {
  SetGpus("h100 l4");
  Matrix("gpu: [h100, l4]");
  const std::string on_h100 = "is GPU=h100 && flake t || pass t";
  Run(on_h100);
  EXPECT_TRUE(Compare("pass t", on_h100).Is(0, "Known flake"));
  EXPECT_TRUE(Compare("pass t", "is GPU=l4 && flake t || pass t").Is(1, "no known flake"));
  EXPECT_TRUE(Compare(on_h100, "is GPU=h100 && fail t once || pass t").Is(1, "New failure"));
}

TEST_F(GateTest, TheNearestAncestorStandsInForABaseWithoutResults) {
  Run("pass t");
  const std::string ancestor = Run("fail t no");
  Change("fail t no");
  Run("fail t no");
  EXPECT_TRUE(Gate().Is(1, "its nearest ancestor that has, " + ancestor.substr(0, 8)));
  EXPECT_TRUE(Gate().Is(1, "only the base can excuse it"));
}

TEST_F(GateTest, ANewAxisKeepsTheHistoryOfItsDefaultInAnyOrder) {
  Run("fail t no");
  Matrix("mode: [b, a], extra: [off, on]");
  Run("is EXTRA=off && fail t no || pass t");
  EXPECT_TRUE(Gate().Is(0, "Fails the same way on the base (2)"));
}

TEST_F(GateTest, AFailedOrCancelledEarlierJobIsRed) {
  ASSERT_TRUE(Compare("pass t", "pass t").Is(0));
  EXPECT_TRUE(Gate("--require build=success --require gpus=success").Is(0));
  for (const std::string result : {"failure", "cancelled", "skipped", ""}) {
    EXPECT_TRUE(Gate("--require build=success --require gpus=" + result).Is(1, "gpus=" + result));
  }
  EXPECT_TRUE(Gate("--store absent.db").Is(1, "no results"));
}

TEST_F(GateTest, ASampledPlanDoesNotBlameAnInnocentChange) {
  const std::string old_bug = "is A=2 B=2 && fail t old || pass t";
  Matrix("a: [1, 2], b: [1, 2]", "tiers: {pr: {strength: 1, pin: [{a: 1, b: 2}, {a: 2, b: 1}]}}");
  Run(old_bug);
  Matrix("a: [1, 2], b: [1, 2]", "tiers: {pr: {strength: 1, pin: [{a: 2, b: 2}]}}");
  Run(old_bug);
  EXPECT_TRUE(Gate().Is(1, "no baseline"));
  EXPECT_TRUE(Shell("gauntlet run --against HEAD~").Is(1, "3 cells: 2 passed, 1 failed"));
  EXPECT_TRUE(Gate("--allow-rule-changes").Is(0, "Fails the same way on the base"));
  EXPECT_EQ(Occurrences(Shell("git worktree list").out, "\n"), 1);
}

TEST_F(GateTest, SpeedIsJudgedOnlyFromTimingsTakenInTurn) {
  Matrix("");
  const auto timed = [&](const std::string& side, int latency) {
    return absl::StrCat("printf ", side, " >>", (path() / "order.log").string(),
                        "; measure t latency_ms ", latency, ".$((RANDOM % 10))");
  };
  EXPECT_TRUE(Compare(timed("b", 100), timed("h", 120)).Is(0, "Speed was not judged"));
  ASSERT_TRUE(Shell("rm order.log; gauntlet run --against HEAD~").Is(0));
  EXPECT_TRUE(Read("order.log").starts_with("hbhhbbhhb")) << Read("order.log");
  EXPECT_TRUE(Gate().Is(1, "latency_ms 100"));
  EXPECT_FALSE(Has(Gate().out, "Speed was not judged"));
  Run(timed("h", 120), "--against HEAD~");
  EXPECT_TRUE(Gate().Is(0));
  EXPECT_TRUE(
      Compare("measure t graph_breaks 0", "measure t graph_breaks 1").Is(1, "graph_breaks 0 -> 1"));
}

TEST_F(GateTest, AMetricThatIsNoNumberIsNotGreenAndOneThatIsGoneIsNoted) {
  for (const std::string value : {"nan", "inf", "1,000"}) {
    EXPECT_TRUE(
        Compare("measure t loss 1e-5", "measure t loss " + value).Is(1, "loss 1e-05 -> '" + value));
  }
  EXPECT_TRUE(Compare("measure t error nan", "measure t error nan").Is(1, "error is 'nan'"));
  EXPECT_TRUE(Compare("measure t loss n/a", "measure t loss n/a").Is(0, "loss of t is 'n/a'"));
  EXPECT_TRUE(Compare("measure t error 1", "pass t").Is(0, "no longer reports 2 metrics"));
}

TEST_F(GateTest, ARateThatFallsIsARegression) {
  Matrix("");
  Run("measure t tokens_per_s 1000");
  Run("measure t tokens_per_s 500", "--against HEAD~");
  EXPECT_TRUE(Gate().Is(1, "tokens_per_s 1000 -> 500"));
  Run("measure t tokens_per_s 1000", "--against HEAD~");
  EXPECT_TRUE(Gate().Is(0));
}

TEST_F(GateTest, AnOldFailureDoesNotHideANewOneInAnEarlierAttempt) {
  Matrix("");
  Run("fail t old");
  Run("mkdir once.log && fail t new || fail t old", "--retries 1");
  EXPECT_TRUE(Gate().Is(1, "head: new"));
}

TEST_F(GateTest, TooFewTimingRoundsAreNotTakenForNoSlowdown) {
  Matrix("", "tiers: {pr: {timing_rounds: 2}}");
  Run("measure t latency_ms 100");
  Run("measure t latency_ms 200", "--against HEAD~");
  EXPECT_TRUE(Gate().Is(0, "Speed was not judged (1 timing): that takes three rounds"));
}

TEST_F(GateTest, ExplainFindsPlantedCausesAmongEightAxes) {
  std::string axes;
  for (const char* axis : {"a", "b", "c", "d", "e", "f", "g", "h"})
    absl::StrAppend(&axes, axis, ": [0, 1], ");
  Matrix(axes, "tiers: {pr: {strength: 3}}");
  const std::string commit =
      Run("is A=1 && fail one x || pass one; is B=0 C=1 && fail two x || pass two; is D=1 E=0 H=1 "
          "&& fail three x || pass three");
  Change("pass one");
  const Outcome outcome = Shell("gauntlet explain --json --commit " + commit);
  EXPECT_EQ(Occurrences(outcome.out, R"("when")"), 3);
  for (const char* when : {R"("when":{"a":"1"})", R"("when":{"b":"0","c":"1"})",
                           R"("when":{"d":"1","e":"0","h":"1"})"})
    EXPECT_TRUE(outcome.Is(0, when));
  EXPECT_TRUE(Shell("gauntlet explain --test two --commit " + commit)
                  .Is(0, "s two fails exactly when b=0 and c=1"));
}

TEST_F(GateTest, ExplainSaysWhatKeepsItFromKnowing) {
  Matrix("gpu: [cpu, h100], mode: [a, b]");
  Run("is MODE=b && fail t no || pass t");
  EXPECT_TRUE(Shell("gauntlet explain").Is(0, "could not be tried here: gpu=h100"));
  Run("mkdir once.log 2>/dev/null && fail t no || pass t");
  EXPECT_TRUE(Shell("gauntlet explain").Is(0, "is flaky"));
}

TEST_F(GateTest, TrendsAndBisectFindTheCommitThatBrokeATest) {
  const std::string broken = "is MODE=b && fail t no || pass t";
  const std::string good = Run("pass t");
  for (int i = 0; i < 3; ++i) Change("pass t");
  const std::string culprit = Change(broken);
  Change(broken);
  const std::string seen = Run(broken);
  Run(broken);
  EXPECT_TRUE(Shell("gauntlet trends")
                  .Is(0, "first bad " + seen.substr(0, 8) + ", last good " + good.substr(0, 8)));
  Write("behaviour.sh", "work in progress");
  EXPECT_TRUE(Shell("gauntlet bisect").Is(0, "The first bad commit is\n  " + culprit));
  EXPECT_EQ(Read("behaviour.sh"), "work in progress");
  EXPECT_TRUE(
      Shell("gauntlet bisect --set mode=a --good " + good).Is(2, "passes at the bad commit"));
}

TEST_F(GateTest, TrendsAndBisectFindTheCommitThatSlowedATest) {
  Matrix("");
  const auto at = [](int latency) {
    return absl::StrCat("measure t latency_ms ", latency, ".$((RANDOM % 10))");
  };
  for (int night = 0; night < 6; ++night) Run(at(100));
  Change(at(100));
  const std::string culprit = Change(at(130));
  const std::string seen = Run(at(130));
  EXPECT_TRUE(Shell("gauntlet trends").Is(0, "since " + seen.substr(0, 8)));
  EXPECT_TRUE(
      Shell("gauntlet bisect --metric latency_ms --json").Is(0, R"("first_bad":")" + culprit));
}

TEST_F(GateTest, ItSaysWhyARunDoesNotStandForItsCommit) {
  Change("pass first");
  Change("pass second");
  EXPECT_FALSE(Has(Gate().out, "The head has only"));
  ASSERT_TRUE(Shell("gauntlet run --set mode=a").Is(0));
  EXPECT_TRUE(Gate().Is(1, "The head has only ad hoc runs"));
  ASSERT_TRUE(Shell("echo >>behaviour.sh; gauntlet run").Is(0));
  const Outcome changed = Shell("gauntlet gate --base HEAD~");
  EXPECT_TRUE(changed.Is(0, "The head's results are of a tree with uncommitted changes."));
  EXPECT_TRUE(changed.Is(0, "nor an ancestor has another run of the tier"));
  ASSERT_TRUE(Shell("git checkout -q behaviour.sh").Is(0));
  EXPECT_TRUE(Gate().Is(1, "do not stand for the head's commit"));
  EXPECT_EQ(Occurrences(Gate().out, "note:"), 1);
  ASSERT_TRUE(Shell("gauntlet run").Is(0));
  EXPECT_FALSE(Has(Gate().out, "uncommitted"));
  Run("pass second; pass third");
  EXPECT_EQ(Occurrences(Gate().out, "note:"), 0);
}

TEST_F(GateTest, ABaseThatOnlyRanWithUncommittedChangesExcusesNothing) {
  Change("fail t no");
  ASSERT_TRUE(Shell("echo >>behaviour.sh; gauntlet run; git checkout -q behaviour.sh").Is(0));
  Run("fail t no; pass u");
  EXPECT_TRUE(Gate().Is(1, "They excuse nothing."));
  EXPECT_TRUE(Gate().Is(1, "a changed tree of the base has it too"));
  Change("fail t no; pass u; pass v");
  ASSERT_TRUE(Shell("echo >>behaviour.sh; gauntlet run; git checkout -q behaviour.sh").Is(0));
  Run("fail t no; pass u; pass w");
  EXPECT_TRUE(Gate().Is(1, "has no results of a clean tree, so its nearest ancestor"));
}

TEST_F(GateTest, RunsOfSeveralPullRequestsMustBeChosenAmong) {
  Run("pass t");
  Change("pass t; pass u");
  ASSERT_TRUE(Shell("gauntlet run --pr 1").Is(0));
  EXPECT_TRUE(Gate().Is(1, "The head's only runs count for #1 alone"));
  ASSERT_TRUE(Shell("git checkout -qb other").Is(0));
  EXPECT_TRUE(Gate().Is(0));
  EXPECT_TRUE(Gate("--pr 1").Is(0));
  EXPECT_TRUE(Gate("--pr 2").Is(1, "The head's only runs count for #1 alone"));
  ASSERT_TRUE(Shell("gauntlet run --pr 2").Is(0));
  EXPECT_TRUE(Gate().Is(2, "has runs of #1 and #2; choose with --pr or --ref"));
  EXPECT_TRUE(Gate("--pr 2").Is(0));
}

TEST_F(GateTest, ATierIsFoundInAnyLetterCase) {
  Matrix("mode: [a, b]", "tiers: {pr: {}, other: {}}");
  EXPECT_FALSE(Has(Compare("pass t", "pass t; pass u").out, "A budget"));
  EXPECT_TRUE(Gate("--tier PR").Is(0));
  EXPECT_TRUE(Gate("--tier other").Is(1, "no results"));
  EXPECT_TRUE(Gate("--tier ohter").Is(2));
}

TEST_F(GateTest, OnlyTheMetricsOfATestThatPassesAreJudged) {
  Matrix("");
  const auto failing = [](const std::string& value) {
    return "pass u; echo \"<testcase name='t'><properties><property name='gauntlet.metric.error' "
           "value='" +
           value + "'/></properties><failure message='no'/></testcase>\"";
  };
  EXPECT_TRUE(Compare(failing("1"), failing("9")).Is(0));
  const Outcome outcome = Compare(failing("1"), failing("nan"));
  EXPECT_TRUE(outcome.Is(0));
  EXPECT_FALSE(Has(outcome.out, "no longer reports"));
  EXPECT_FALSE(Has(Compare("measure t error 1", "measure t error nan").out, "no longer reports"));
  EXPECT_TRUE(Compare("measure t error 1", "pass t").Is(0, "1 metric of the base, such as error"));
}

TEST_F(GateTest, TheSameFailureWithAnotherExitStatusIsABrokenCell) {
  Matrix("");
  const auto exiting = [](int status) {
    return absl::StrCat("fail t no; trap 'exit ", status, "' EXIT");
  };
  EXPECT_TRUE(Compare(exiting(1), exiting(3)).Is(1, "status 3, where the base gave 1"));
  EXPECT_TRUE(Compare(exiting(1), exiting(0)).Is(0));
}

}  // namespace
}  // namespace gauntlet::matrix
