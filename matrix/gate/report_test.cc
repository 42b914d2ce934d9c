#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "matrix/gate/gate_report.h"
#include "matrix/result/json.h"
#include "matrix/testing/project.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {
namespace {

const Cell kOnL4 = {{"gpu", "l4"}};

Finding Failed(const std::string& test, const Cell& cell = kOnL4) {
  return {.suite = "s", .cell = cell, .test = test, .message = "wrong"};
}

class ReportTest : public testing::Test {
 protected:
  ReportTest() {
    input_.head_name = "new";
    input_.base_name = "old";
    input_.run =
        matrix::Run{.revision = {.commit = "abc"}, .tier = "pr", .repeat = {{"s", {"again"}}}};
    input_.run->origin.pull_request = 7;
    input_.matrix.suites = {{.name = "s", .owner = "ann"}};
    input_.head.resize(3);
    input_.head[0].suite = "other";
    input_.head[0].cell = input_.head[2].cell = kOnL4;
    input_.head[1].suite = input_.head[2].suite = "s";
    input_.head[2].row = 12;
    input_.head[2].status = Status::kFailed;
    input_.head[2].evidence = Evidence::kRan;
    input_.test_rows = {{"t", 34}};
    input_.notes = {"a note"};
    input_.flake_histories[{"s", "t"}] = "it flaked";
    verdict_.causes = {
        {Reason::kNewFailure, kOnL4, {Failed("t"), Failed("t", {{"gpu", "l4"}, {"k", "2"}})}},
        {Reason::kBrokenCell, kOnL4, {Failed("(process)")}},
        {Reason::kWeakerRules, {}, {{.message = "looser"}}},
        {Reason::kWaived, {}, {Failed("t"), Failed("u"), Failed("v")}},
        {Reason::kFixed, {}, {Failed("w", {})}}};
    verdict_.causes[0].findings[0].differences = {"line 1 differs"};
  }

  GateInput input_;
  GateVerdict verdict_;
};

TEST_F(ReportTest, TheTextHelpsWithWhatBlocksAndIsBriefOnTheRest) {
  EXPECT_EQ(GateText(input_, verdict_, /*colour=*/false), R"(RED: new against old, tier pr
3 blocking causes. 3 cells: 1 failed, 2 missing; 1 ran on their own device.
note: a note

BLOCKS  New failure (2), all with gpu=l4
  wrong
    line 1 differs
  - s t [gpu=l4]
    it flaked
  - s t [gpu=l4 k=2]
  owner: ann
  repeat: again --set gpu=l4

BLOCKS  Crashed, timed out or empty
  wrong
  - s [gpu=l4]
  owner: ann
  remedy: mend it or add a waiver, even if the base has it too; `gauntlet log` has its output
  repeat: again --set gpu=l4

BLOCKS  Weakens the rules
  looser
  remedy: if that is intended, run the gate with --allow-rule-changes

noted   Waived (3)
  wrong
  - s t [gpu=l4]
  - s u [gpu=l4]
  - and 1 more

noted   Fixed
  wrong
  - s w
)");
  EXPECT_TRUE(GateText(input_, verdict_, /*colour=*/true).starts_with("\x1b[1;31mRED\x1b[0m"));
  EXPECT_EQ(GateText({}, {.green = true}, /*colour=*/true),
            "\x1b[1;32mGREEN\x1b[0m:  against \n0 cells: none; 0 ran on their own device.\n");
}

TEST_F(ReportTest, TheCommentLinksToThePagesAndFoldsWhatDoesNotBlock) {
  input_.pages = "https://pages";
  const std::string comment = GateMarkdown(input_, verdict_);
  EXPECT_TRUE(Has(comment, "red\n\n` new against old, tier pr `\n\n"));
  EXPECT_TRUE(Has(comment,
                  "[All pushes](https://pages/#/change?id=%237) · "
                  "[This commit](https://pages/#/commit?id=abc) · "
                  "[The main line](https://pages/#/commits)\n\n```text\na note\n```\n\n"
                  "**New failure (2)**, all with ` gpu=l4 ` · "
                  "[result](https://pages/#/result?cell=12&test=34) · "
                  "[history](https://pages/#/test?id=34)\n```text\nwrong\n"));
  EXPECT_TRUE(Has(comment, "empty** · [result](https://pages/#/result?cell=12)\n"));
  EXPECT_TRUE(Has(comment, "**Weakens the rules**\n"));
  EXPECT_TRUE(Has(comment, "<details><summary>Not blocking</summary>\n\n**Waived (3)**"));
  EXPECT_EQ(Occurrences(comment, "<details>"), 1);
  EXPECT_TRUE(comment.ends_with("- s w\n```\n\n</details>\n\n"));
  input_.pages.clear();
  input_.notes.clear();
  EXPECT_FALSE(Has(GateMarkdown(input_, verdict_), "]("));
  EXPECT_TRUE(Has(GateMarkdown(input_, verdict_), "device.\n\n**New failure"));
}

TEST_F(ReportTest, OnlyARedMergeSaysHowToMakeIt) {
  const std::string change(40, 'a');
  const std::string base(40, 'b');
  EXPECT_FALSE(Has(GateMarkdown(input_, verdict_), "no clone has"));
  input_.run->revision.subject = absl::StrCat("Merge ", change, " into ", base);
  EXPECT_TRUE(Has(GateMarkdown(input_, verdict_), "no clone has"));
  EXPECT_TRUE(Has(GateMarkdown(input_, verdict_), "--detach " + base + " && git merge"));
  EXPECT_FALSE(Has(GateMarkdown(input_, {.green = true}), "no clone has"));
}

TEST_F(ReportTest, OnlyANewFlakeThatIsKnownElsewhereGetsTheHint) {
  const auto text = [&](Reason reason, bool is_known_elsewhere) {
    input_.unknown_flakes[{"s", kOnL4, "t"}] = {"elsewhere", is_known_elsewhere};
    return GateText(input_, {.causes = {{reason, {}, {Failed("u"), Failed("t")}}}}, false);
  };
  EXPECT_TRUE(Has(text(Reason::kNewFlake, true), "elsewhere\n  `flakes_across`"));
  EXPECT_FALSE(Has(text(Reason::kNewFlake, false), "`flakes_across`"));
  EXPECT_FALSE(Has(text(Reason::kNewFailure, true), "`flakes_across`"));
}

TEST_F(ReportTest, TheJsonHasEveryFindingAndTheSummaryFive) {
  verdict_.causes[0].findings.resize(6, Failed("u", {{"gpu", "t4"}}));
  EXPECT_TRUE(Has(GateText(input_, verdict_, /*colour=*/false), "- and 1 more\n  owner"));
  const Json all = Json::parse(GateJson(input_, verdict_));
  EXPECT_EQ(all["verdict"], "red");
  EXPECT_EQ(all["causes"].size(), 5);
  EXPECT_EQ(all["causes"][0]["findings"].size(), 6);
  const Json summary = Json::parse(GateSummaryJson(input_, verdict_));
  EXPECT_EQ(summary["notes"], Json::array({"a note"}));
  EXPECT_EQ(summary["more_causes"], 0);
  const Json& findings = summary["causes"][0]["findings"];
  ASSERT_EQ(findings.size(), 5);
  EXPECT_EQ(findings[0]["row"], 12);
  EXPECT_EQ(findings[0]["test"], 34);
  EXPECT_EQ(findings[4]["row"], 0);
  EXPECT_EQ(findings[4]["test"], 0);
  EXPECT_EQ(summary["causes"][2]["findings"].size(), 0);
}

TEST_F(ReportTest, WhatBlocksHasARemedyUnlessItIsPlain) {
  for (int number = 0; number <= static_cast<int>(Reason::kFixed); ++number) {
    const auto reason = static_cast<Reason>(number);
    const bool is_plain = reason == Reason::kNewFailure || reason == Reason::kDifferentFailure ||
                          reason == Reason::kExpiredWaiver;
    const GateVerdict verdict{.causes = {{reason, {}, {Failed("t")}}}};
    EXPECT_EQ(Occurrences(GateText(input_, verdict, /*colour=*/false), "remedy: "),
              Blocks(reason) && !is_plain ? 1 : 0)
        << NameOf(reason);
  }
}

TEST_F(ReportTest, TheRemedyNamesEachRemovedTestOnceUnlessTheyAreMany) {
  Cause cause{Reason::kVanished, {}, {Failed("a[x y]"), Failed("b"), Failed("b", {})}};
  EXPECT_TRUE(RemedyOf(input_, cause).ends_with("with --allow-removed 'a[x y]' --allow-removed b"));
  for (const char* test : {"c", "d", "e"}) cause.findings.push_back(Failed(test));
  EXPECT_TRUE(RemedyOf(input_, cause).ends_with("--allow-removed e"));
  cause.findings.push_back(Failed("f"));
  EXPECT_TRUE(Has(RemedyOf(input_, cause), "--allow-removed PATTERN"));
}

TEST_F(ReportTest, TheRemedyForWhatIsMissingDependsOnWhy) {
  const auto remedy = [&](const Finding& finding) {
    return RemedyOf(input_, {Reason::kMissing, {}, {finding}});
  };
  EXPECT_TRUE(Has(remedy({}), "the whole tier"));
  EXPECT_TRUE(Has(remedy(Failed("t")), "gauntlet log"));
  EXPECT_TRUE(Has(remedy(Failed("", {{"gpu", "t4"}})), "--allow-removed s"));
  EXPECT_TRUE(Has(remedy(Failed("")), "--resume"));
  input_.head[2].note = "no such GPU";
  input_.head[2].must_run = true;
  EXPECT_TRUE(remedy(Failed("")).ends_with("the tier's `must_run`"));
  input_.head[2].must_run = false;
  EXPECT_TRUE(remedy(Failed("")).ends_with("slurm`"));
}

TEST_F(ReportTest, NotesAreLimitedInNumber) {
  input_.notes.assign(50, "a note");
  EXPECT_EQ(Occurrences(GateMarkdown(input_, verdict_), "a note"), 20);
  EXPECT_EQ(Occurrences(GateSummaryJson(input_, verdict_), "a note"), 40);
}

// The longest run of `letter`.
size_t LongestRun(const std::string& text, char letter) {
  size_t length = 0;
  while (text.find(std::string(length + 1, letter)) != std::string::npos) ++length;
  return length;
}

TEST_F(ReportTest, EachKindOfLineIsCutAtItsOwnLength) {
  constexpr int kDots = 3;
  const auto endless = [](char letter) { return std::string(3000, letter); };
  input_.notes = {endless('N')};
  input_.flake_histories[{"s", endless('T')}] = endless('H');
  input_.run->repeat["s"] = {endless('R')};
  input_.run->revision.commit = endless('C');
  input_.pages = "p";
  input_.head_name = endless('S');
  verdict_.causes = {{.findings = {{.suite = "s", .test = endless('T'), .message = endless('M')}}}};
  const std::string text = GateText(input_, verdict_, /*colour=*/false);
  const std::string comment = GateMarkdown(input_, verdict_);
  const std::string summary = GateSummaryJson(input_, verdict_);
  for (const std::string& report : {text, comment, summary}) {
    EXPECT_EQ(LongestRun(report, 'N'), 600 - kDots);
    EXPECT_EQ(LongestRun(report, 'M'), 800 - kDots);
  }
  EXPECT_EQ(LongestRun(text, 'T'), 400 - 2 - kDots);
  EXPECT_EQ(LongestRun(summary, 'T'), 400 - kDots);
  EXPECT_EQ(LongestRun(text, 'H'), 600 - kDots);
  EXPECT_EQ(LongestRun(text, 'R'), 2000 - kDots);
  EXPECT_EQ(LongestRun(comment, 'S'), 400 - kDots);
  EXPECT_EQ(LongestRun(comment, 'C'), 200);
}

TEST(Report, ShowsFortyCausesAndCountsTheRest) {
  GateVerdict verdict;
  verdict.causes.resize(40, {.findings = {{.suite = "s", .test = "t", .message = "m"}}});
  EXPECT_FALSE(Has(GateText({}, verdict, /*colour=*/false), "see --json"));
  verdict.causes.resize(43, verdict.causes[0]);
  EXPECT_TRUE(Has(GateText({}, verdict, /*colour=*/false), "and 3 more causes: see --json"));
}

TEST(Comment, StaysWithinTheLimitAndKeepsTextAsCode) {
  GateVerdict verdict;
  for (int cause = 0; cause < 1000; ++cause) {
    verdict.causes.push_back(
        {.findings = {
             {.suite = "s", .test = "t", .message = "``` @team <img> " + std::string(500, 'x')}}});
  }
  const std::string comment = GateMarkdown({}, verdict);
  EXPECT_LE(comment.size(), kCommentLimit);
  EXPECT_TRUE(comment.starts_with(kCommentMarker));
  EXPECT_TRUE(Has(comment, "````text\n``` @team <img>"));
  EXPECT_TRUE(Has(comment, "more causes"));
}

}  // namespace
}  // namespace gauntlet::matrix
