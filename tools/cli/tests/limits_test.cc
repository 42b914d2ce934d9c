// Input past a limit of docs/limits.md gets exit code 2 and a message that names the limit.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

// `count` copies of `text`, with each # replaced by the copy's number.
std::string Many(int count, std::string_view text) {
  std::string all;
  for (int i = 0; i < count; ++i) all += absl::StrReplaceAll(text, {{"#", absl::StrCat(i)}});
  return all;
}

class LimitsTest : public testing::Test, protected Project {
 protected:
  Outcome Plan(const std::string& file, const std::string& text, const std::string& flags = "") {
    Write(file, text);
    return Shell(absl::StrCat("gauntlet plan ", file, " ", flags));
  }
  Outcome Ingest(const std::string& text) {
    Write("report", text);
    return Shell("gauntlet ingest report --commit c");
  }
};

TEST_F(LimitsTest, Cells) {
  const std::string ten = Many(10, "#,");
  EXPECT_TRUE(Plan("m.pict", Many(30, "a#: " + ten + "\n"), "--strength all").Is(2, "1e+30 cells"));
  EXPECT_TRUE(Plan("m.pict", Many(2, "a#: " + Many(2000, "#,") + "\n") + "b: x")
                  .Is(2, "strength 2 takes at least 4e+06 cells"));
  EXPECT_TRUE(Plan("m.pict", Many(5, "a#: " + ten + "\n") + Many(900, "b#: x\n"), "--strength all")
                  .Is(2, "the limit is 35359"));
  EXPECT_TRUE(Plan("m.yaml", "axes:\n" + Many(2, "  a#: [" + Many(400, "#,") + "]\n") +
                                 "suites:\n" + Many(7, "  s#: {run: [x]}\n"))
                  .Is(2, "more cells than the limit of 1000000"));
}

TEST_F(LimitsTest, AxesValuesAndSuites) {
  EXPECT_TRUE(Plan("m.pict", Many(1000, "a#: x\n"), "--strength 1").Is(0));
  EXPECT_TRUE(Plan("m.pict", Many(1001, "a#: x\n")).Is(2, "m.pict:1001: more axes than the limit"));
  EXPECT_TRUE(
      Plan("m.yaml", "axes:\n" + Many(1001, "  a#: [x]\n")).Is(2, "m.yaml:1002: more axes"));
  EXPECT_TRUE(Plan("m.pict", "a: " + Many(10'000, "#,")).Is(0));
  EXPECT_TRUE(Plan("m.pict", "a: " + Many(500'000, "#,")).Is(2, "more values than the limit"));
  EXPECT_TRUE(Plan("m.yaml", "axes: {a: [" + std::string(5000, 'x') + "]}").Is(2, "4096 bytes"));
  EXPECT_TRUE(
      Plan("m.yaml", "suites:\n" + Many(10'001, "  s#: {run: [x]}\n")).Is(2, "more suites"));
  EXPECT_TRUE(Plan("m.yaml", std::string(5 << 20, '#')).Is(2, "limit of 4 MiB"));
}

TEST_F(LimitsTest, ShortFilesThatStandForHugeOnes) {
  EXPECT_TRUE(Plan("m.yaml", "x-a: &a " + std::string(1 << 20, 'x') + "\nbuild: [" +
                                 Many(100'000, "*a,") + "]")
                  .Is(2, "with its aliases written out"));
  EXPECT_TRUE(Plan("m.yaml", "axes: {a: [" + Many(1000, std::string(1000, 'x') + "#,") +
                                 "]}\nsuites:\n" + Many(9000, "  s#: {run: [x]}\n"))
                  .Is(2, "once for each suite"));
  EXPECT_TRUE(Plan("m.pict", "a: " + Many(9000, "#,") + "\nb: <a>\n[a] < [b];")
                  .Is(2, "m.pict:3: the model copies or compares more values"));
}

TEST_F(LimitsTest, RulesThatNoSearchCanSolve) {
  // Fourteen axes that must all differ, with thirteen values among them.
  std::string model = Many(14, "a#: " + Many(13, "#,") + "\n");
  for (int axis = 1; axis < 14; ++axis)
    model += Many(axis, absl::StrCat("[a#] <> [a", axis, "];\n"));
  EXPECT_TRUE(Plan("m.pict", model).Is(2, "too hard to solve"));
}

TEST_F(LimitsTest, Nesting) {
  constexpr int kMillion = 1'000'000;
  EXPECT_TRUE(Ingest(Many(kMillion, "<testsuite>")).Is(2, "nested more than 256 deep"));
  EXPECT_TRUE(Ingest(Many(kMillion, "{\"a\":")).Is(2, "malformed"));
  EXPECT_TRUE(Plan("m.yaml", "axes: " + Many(kMillion, "[")).Is(2, "too deeply nested"));
  EXPECT_TRUE(Plan("m.yaml", Many(kMillion, "- ")).Is(2, "too deeply nested"));
  EXPECT_TRUE(Plan("m.pict", "a: 1\n" + Many(kMillion, "(")).Is(2, "more than 100 deep"));
}

TEST_F(LimitsTest, Reports) {
  EXPECT_TRUE(Ingest("<testsuite name='" + std::string(200 << 20, 'x')).Is(2, "limit of 64 MiB"));
  EXPECT_TRUE(Ingest("<testsuite><testcase name='t'><system-out>" + std::string(70 << 20, 'x') +
                     "</system-out></testcase></testsuite>")
                  .Is(0, "1 passed"));
  std::string entities = "<!DOCTYPE a [<!ENTITY e0 'xxxxxxxxxx'>";
  for (int i = 1; i < 12; ++i)
    absl::StrAppend(&entities, "<!ENTITY e", i, " '", Many(10, absl::StrCat("&e", i - 1, ";")),
                    "'>");
  EXPECT_TRUE(Ingest(entities + "]><testsuite name='&e11;'/>").Is(2, "amplification"));
  EXPECT_TRUE(
      Ingest(
          R"({"gauntlet_results":1,"run":{"id":"r","kind":"tier","commit":"c","plan":[{"shards":2000000000}]}})")
          .Is(2, "shards is out of range"));
}

}  // namespace
}  // namespace gauntlet::matrix
