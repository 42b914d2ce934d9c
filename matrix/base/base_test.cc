#include <csignal>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "matrix/base/cell.h"
#include "matrix/base/statistics.h"
#include "matrix/base/text.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

using Words = std::vector<std::string>;

TEST(Text, SuggestsTheNearestSpellingOrListsAll) {
  const Words axes = {"quant", "shapes"};
  EXPECT_EQ(Unknown("axis", "qaunt", axes), "unknown axis 'qaunt'; did you mean 'quant'?");
  EXPECT_EQ(Unknown("axis", "colour", axes), "unknown axis 'colour'; known: quant, shapes");
  EXPECT_EQ(FindName("QUANT", axes), 0);
  EXPECT_EQ(FindName("AB", Words{"ab", "Ab"}), std::nullopt);
}

TEST(Text, GlobsTakeBracketsLiterally) {
  EXPECT_TRUE(MatchesGlob("*sparse[csr]", "test_sparse[csr]"));
  EXPECT_TRUE(MatchesGlob("a*b?d*", "axxbcbcd"));
  EXPECT_FALSE(MatchesGlob("test_[ab]", "test_a"));
}

TEST(Text, ReadsDurationsAsTyped) {
  for (const auto& [text, seconds] : {std::pair("90", 90.0),
                                      {"1h30m", 5400},
                                      {"10 Min", 600},
                                      {"500ms", 0.5},
                                      {"2 days", 172800}}) {
    EXPECT_EQ(Must(ParseDuration(text)), seconds) << text;
  }
  for (const char* text : {"", "soon", "1h30", "-5s", "1..2s", "3 months"})
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
}

TEST(Text, ShellLinesGiveBackTheirArguments) {
  const Words words = {"printf", "%s|", "a b", "it's", "$(echo no)", "", "*"};
  EXPECT_EQ(Project().Shell(ShellLine(words)).out, "a b|it's|$(echo no)||*|");
}

TEST(Text, PrintableDropsEscapesAndKeepsCharactersWhole) {
  EXPECT_EQ(Printable("\x1b[31mred\x1b[0m é \xff\x07"), "red é \uFFFD\uFFFD");
  EXPECT_EQ(FirstLine("\n  ééééé\nnext", 8), "éé...");
}

TEST(Text, HashIsTheOneThatStoresHold) { EXPECT_EQ(HexDigest(""), "2d06800538d394c2"); }

TEST(Cell, KeysTellAwkwardValuesApart) {
  const Cell cell = {{"a", "1,b=2"}, {"c", "%2C"}};
  EXPECT_EQ(CellOfKey(CellKey(cell)), cell);
  EXPECT_EQ(Must(ParseSettings(Words{SetArguments(cell)[1]}))[0].values, Words{"1,b=2"});
}

TEST(Cell, SettingsTakeTheSpellingOfTheirAxis) {
  const std::vector<Axis> axes = {{"gpu", {"cpu", "h100"}}};
  EXPECT_EQ(Must(ParseSettings(Words{"GPU=H100", "gpu=cpu, h100"}, axes))[0].values,
            (Words{"h100", "cpu"}));
  EXPECT_TRUE(Has(ParseSettings(Words{"gpu=h10"}, axes).status().message(), "did you mean 'h100'"));
  EXPECT_FALSE(ParseSettings(Words{"gpu"}).ok());
}

TEST(Statistics, AgreeWithPrintedTables) {
  EXPECT_NEAR(StudentTail(2.228, 10), 0.025, 1e-4);
  EXPECT_NEAR(StudentTail(3.922, 18), 0.0005, 1e-6);
  EXPECT_NEAR(StudentTail(-1, 1), 0.75, 1e-9);
  EXPECT_NEAR(RateInterval(1, 10).low, 0.0179, 1e-4);
  EXPECT_NEAR(RateInterval(1, 10).high, 0.4042, 1e-4);
}

bool IsGone(const std::string& pid) { return kill(std::stoi(pid), 0) != 0; }

TEST(Process, ATimeoutEndsEvenWhatLeftTheSessionAndIgnoresSigterm) {
  const Project project;
  const ProcessExit exit = Must(RunProcess(
      {.arguments = {"sh", "-c", "trap '' TERM; (setsid sleep 600 & echo $! >orphan); sleep 600"},
       .directory = project.path(),
       .timeout_seconds = 2}));
  EXPECT_TRUE(exit.timed_out);
  EXPECT_TRUE(IsGone(project.Read("orphan")));
}

TEST(Process, WhatACommandLeavesBehindIsEnded) {
  const ProcessExit exit = Must(RunProcess({.arguments = {"sh", "-c", "sleep 600 & echo $!"}}));
  EXPECT_TRUE(exit.ok());
  EXPECT_TRUE(IsGone(exit.output));
}

TEST(Process, KeepsTheStartAndEndOfEndlessOutput) {
  const ProcessExit exit = Must(
      RunProcess({.arguments = {"sh", "-c", "echo first; yes | head -c 20000000; echo last >&2"},
                  .output_limit = 1000}));
  EXPECT_LT(exit.output.size(), 1100);
  EXPECT_TRUE(exit.output.starts_with("first\n") && exit.output.ends_with("last\n"));
}

TEST(Process, TellsASignalFromAMissingProgram) {
  EXPECT_EQ(Must(RunProcess({.arguments = {"sh", "-c", "kill -SEGV $$"}})).signal, SIGSEGV);
  EXPECT_TRUE(Has(Must(RunProcess({.arguments = {"./absent"}})).output, "cannot start ./absent"));
}

}  // namespace
}  // namespace gauntlet::matrix
