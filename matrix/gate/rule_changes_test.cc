#include "matrix/gate/rule_changes.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

constexpr char kAxes[] = "axes: {gpu: [cpu, l4], a: [1, 2, 3], b: [x, y]}\n";

RuleChanges Changes(const std::string& base, const std::string& head,
                    const std::string& tier = "pr") {
  const auto parse = [](const std::string& text) {
    return Must(ParseMatrix(text.starts_with("axes") ? text : kAxes + text, "m.yaml"));
  };
  return CompareRules(parse(base), parse(head), tier);
}

// The sentences, without their "The head " and their full stops.
std::string Weakenings(const std::string& base, const std::string& head,
                       const std::string& tier = "pr") {
  std::vector<std::string> sentences = Changes(base, head, tier).weakenings;
  for (std::string& sentence : sentences) sentence = sentence.substr(9, sentence.size() - 10);
  return absl::StrJoin(sentences, "; ");
}

// From `strong` to `weak` says `words`. The way back, and a new comment, say nothing.
struct Change {
  std::string strong;
  std::string weak;
  std::string words;
};

void ExpectChanges(const std::string& frame, const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    const std::string strong = absl::StrReplaceAll(frame, {{"@", change.strong}});
    const std::string weak = absl::StrReplaceAll(frame, {{"@", change.weak}});
    EXPECT_EQ(Weakenings(strong, weak), change.words) << weak;
    EXPECT_EQ(Weakenings(weak, strong), "") << strong;
    EXPECT_EQ(Weakenings(strong, strong + "\n# more"), "") << strong;
    EXPECT_EQ(Weakenings(weak, weak + "\n# more"), "") << weak;
  }
}

TEST(RuleChanges, OfASuite) {
  ExpectChanges(
      "suites: {s: {run: [x], @}}",
      {{"", "axes: {gpu: all, a: [1], b: all}", "drops a=2,3 from the suite s"},
       {"", "axes: [gpu, a]", "drops b=y from the suite s"},
       {"", "when: a != 2", "narrows `when` of the suite s, as in a=2"},
       {"absent_gpu: compile", "", "weakens `absent_gpu` of the suite s"},
       {"retries: 1", "retries: 2", "raises `retries` of the suite s from 1 to 2"},
       {"timeout: 1s", "timeout: 2s", "loosens `timeout` of the suite s from 1.0 s to 2.0 s"},
       {"test_timeout: 1s", "", "loosens `test_timeout` of the suite s from 1.0 s to none"},
       {"needs: {rack: big}", "", "drops the need of the suite s for rack big"},
       {"gpus: 2", "gpus: 1", "changes `gpus` of the suite s from 2 to 1"},
       {"gpus: 1", "", "changes `gpus` of the suite s from 1 to the default"},
       {"gpus: '{a}'", "", "changes `gpus` of the suite s from {a} to the default"},
       {"gpus: 0", "", ""},
       {"gpus: 2", "gpus: '02'", ""}});
  EXPECT_EQ(Weakenings("suites: {s: {run: [x], needs: {rack: big}}}",
                       "suites: {s: {run: [x], needs: {rack: small}}}"),
            "changes the need of the suite s for rack big");
  ExpectChanges("suites: {s: {run: [x]}, @}", {{"t: {run: [x]}", "", "drops the suite t"}});
}

TEST(RuleChanges, OfModels) {
  const std::string frame = "axes: {gpu: [cpu]}\nsuites: {s: {@}}";
  ExpectChanges(frame,
                {{"models: ['m/*']", "models: [m/a]", "drops the models 'm/*' from the suite s"},
                 {"models: [m], require: ['cosine>=0.99']", "models: [m], require: ['cosine>=0.9']",
                  "drops or loosens the requirement 'cosine>=0.99' of the suite s"}});
  const auto with = [&](const std::string& keys) {
    return absl::StrReplaceAll(frame, {{"@", keys}});
  };
  const std::string flagged = with("models: [m], check_flags: [--tolerance, '1']");
  EXPECT_EQ(Weakenings(with("models: [m]"), flagged), "changes `check_flags` of the suite s");
  EXPECT_EQ(Weakenings(with("run: [x]"), flagged), "");
  EXPECT_NE(Weakenings(with("models: ['m*']"), with("models: ['m?']")), "");
  EXPECT_EQ(Weakenings(with("models: [ma]"), with("models: ['m?']")), "");
}

TEST(RuleChanges, OfATier) {
  ExpectChanges("suites: {s: {run: [x]}, t: {run: [x]}}\ntiers: {pr: {@}}",
                {{"", "strength: 2", "lowers the strength of the tier pr from all to 2"},
                 {"", "strength: 3", ""},
                 {"strength: 2", "strength: 1", "lowers the strength of the tier pr from 2 to 1"},
                 {"strength: 1, groups: [{axes: [a, b], strength: 2}]", "strength: 1",
                  "lowers the strength of a, b in the tier pr"},
                 {"strength: 1, groups: [{axes: [gpu, a, b], strength: 2}]",
                  "strength: 1, groups: [{axes: [a, b], strength: 2}]",
                  "lowers the strength of gpu, a, b in the tier pr"},
                 {"strength: 1, groups: [{axes: [gpu, a, b], strength: 3}]",
                  "strength: 1, groups: [{axes: [gpu, a, b], strength: 2}]",
                  "lowers the strength of gpu, a, b in the tier pr"},
                 {"strength: 2", "strength: 1, groups: [{axes: [a, b], strength: 2}]",
                  "lowers the strength of the tier pr from 2 to 1"},
                 {"strength: 1, pin: [{a: 2}]", "strength: 1", "no longer pins a=2 in the tier pr"},
                 {"pin: [{a: 2}]", "", ""},
                 {"", "budget: 1s", "cuts the budget of the tier pr to 1.0 s"},
                 {"budget: 2s", "budget: 1s", "cuts the budget of the tier pr to 1.0 s"},
                 {"", "timing_rounds: 9", "lowers `timing_rounds` of the tier pr to 9"},
                 {"", "suites: [s]", "drops the suite t from the tier pr"},
                 {"when: a != 3", "when: a == 1", "narrows `when` of the tier pr, as in a=2"},
                 {"", "must_run: gpu == cpu", "loosens `must_run` of the tier pr, as in gpu=l4"},
                 {"when: gpu == cpu", "when: gpu == cpu, must_run: gpu == cpu", ""}});
  ExpectChanges("tiers: {pr: {@}}",
                {{"", "must_run: b == x", "loosens `must_run` of the tier pr, as in b=y"}});
}

TEST(RuleChanges, OfWhichTiersThereAre) {
  const std::string base = "tiers: {pr: {}, nightly: {}}";
  EXPECT_EQ(Weakenings(base, "tiers: {pr: {}}"), "drops the tier nightly");
  EXPECT_EQ(Weakenings(base, "tiers: {renamed: {}, nightly: {}}"), "");
  EXPECT_TRUE(Has(Weakenings(base, "tiers: {pr: {}, nightly: {strength: 1}}"), "tier nightly"));
  EXPECT_TRUE(Has(Weakenings(base, "tiers: {easy: {strength: 1}, pr: {}, nightly: {}}"), "easy"));
  const std::string added = "tiers: {pr: {}, nightly: {}, easy: {strength: 1}}";
  EXPECT_EQ(Weakenings(base, added), "");
  EXPECT_TRUE(Has(Weakenings(base, added, "easy"), "tier easy"));
  EXPECT_EQ(Weakenings(added, added + "\n# more", "easy"), "");
}

TEST(RuleChanges, AnExclusionCountsOnlyForCellsThatTheBaseRan) {
  const std::string suite = "suites: {s: {run: [x], axes: [a, b], when: b == x}}\n";
  const auto excluding = [&](const std::string& when) {
    return suite + "exclude: [{when: " + when + ", reason: slow}]";
  };
  EXPECT_EQ(Weakenings(suite, excluding("a == 2")),
            "excludes cells that the base allows, as in a=2 b=x: slow");
  EXPECT_EQ(Weakenings(suite, excluding("b == y")), "");
  EXPECT_EQ(Weakenings(suite, excluding("gpu == l4")), "");
  EXPECT_EQ(Weakenings(suite, excluding("not gpu == l4")), "");
  EXPECT_EQ(Weakenings(excluding("a != 1"), excluding("a == 2")), "");
  // A new axis is at its default in the cells of the base.
  const std::string narrow = "suites: {s: {run: [x], axes: [a]}}";
  const auto wider = [](const std::string& values, const std::string& when) {
    return "suites: {s: {run: [x], axes: {a: all, b: " + values + "}, when: " + when + "}}";
  };
  EXPECT_EQ(Weakenings(narrow, wider("all", "b == x")), "");
  EXPECT_TRUE(Has(Weakenings(narrow, wider("all", "b == y")), "narrows"));
  EXPECT_EQ(Weakenings(narrow, wider("[y]", "b == y")), "");
  EXPECT_EQ(Weakenings("suites: {s: {run: [x], axes: {a: [1]}}}",
                       "suites: {s: {run: [x], axes: {a: [2]}, when: a == 2}}"),
            "drops a=1 from the suite s");
}

TEST(RuleChanges, OfWaivers) {
  ExpectChanges(
      "waivers: [{reason: r, owner: o, @}]",
      {{"test: t, expires: 2030-01-01", "test: t, expires: 2030-01-02",
        "widens the waiver of 't' until 2030-01-02: r"},
       {"test: t, expires: 2030-01-01", "test: t, expires: 2030-01-01, strict: false",
        "widens the waiver of 't' until 2030-01-01: r"},
       {"test: t, expires: 2030-01-01, when: a == 2", "test: t, expires: 2030-01-01, when: a != 1",
        "widens the waiver of 't' when a != 1 until 2030-01-01: r"},
       {"test: t, expires: 2030-01-01", "test: 't*', expires: 2030-01-01",
        "adds a waiver of 't*' until 2030-01-01: r"}});
  ExpectChanges("refusals: [@]", {{"", "{test: t, reason: r}", "adds a refusal of 't': r"}});
  // Where the suite has no such axis, the base's waiver does not hold.
  const auto waiving = [](const std::string& when) {
    return "suites: {s: {run: [x], axes: [a]}}\n"
           "waivers: [{reason: r, owner: o, expires: 2030-01-01, " +
           when + "}]";
  };
  EXPECT_TRUE(Has(Weakenings(waiving("when: b == x or b == y"), waiving("")), "widens"));
}

TEST(RuleChanges, TheBasesRulesHoldWhereTheHeadsAreWeaker) {
  const std::string waiver = "{reason: r, owner: o, expires: 2030-01-01, test: ";
  const RuleChanges changes =
      Changes("waivers: [" + waiver + "t1}, " + waiver + "u}, " + waiver + "gone}]\n" +
                  "limits: {size: 1%, error: 20%}\nflakes_across: [a]",
              "axes: {gpu: [cpu, l4], a: [1, 2, 3], b: [x, y], c: [1]}\nwaivers: [" + waiver +
                  "'t*'}, " + waiver +
                  "u}]\nlimits: {latency_ms: 6%, error: 20%, fresh: 9%}\nflakes_across: [a, b, c]");
  EXPECT_EQ(absl::StrJoin(std::span(changes.weakenings).subspan(1), " "),
            "The head loosens the limit of latency_ms from 5% to 6%. "
            "The head loosens the limit of size from 1% to none. "
            "The head lets flakes be known across b.");
  ASSERT_EQ(changes.held.waivers.size(), 2);
  EXPECT_EQ(changes.held.waivers[0].test, "t1");
  EXPECT_EQ(changes.held.waivers[1].test, "u");
  EXPECT_EQ(changes.held.limits.at("latency_ms"), 0.05);
  EXPECT_EQ(changes.held.flakes_across, (std::vector<std::string>{"a", "c"}));
}

TEST(RuleChanges, OfTheRest) {
  ExpectChanges("infrastructure: [@]", {{"stale file handle", "stale file handle, stale file",
                                         "adds the infrastructure pattern 'stale file'"}});
  EXPECT_EQ(Weakenings("", "main_branch: dev"), "changes `main_branch` from '' to 'dev'");
}

}  // namespace
}  // namespace gauntlet::matrix
