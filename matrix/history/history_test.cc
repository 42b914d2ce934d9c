#include <random>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "matrix/history/causes.h"
#include "matrix/history/change_points.h"
#include "matrix/history/metrics.h"
#include "matrix/history/sameness.h"

namespace gauntlet::matrix {
namespace {

struct Pair {
  const char* base;
  const char* head;
};

// As an adapter gives them.
Likeness CompareSymptoms(const Pair& pair) {
  return CompareFailures({.symptoms = {{.message = pair.base}}},
                         {.symptoms = {{.message = pair.head}}});
}

// As a report gives them.
Likeness CompareMessages(const Pair& pair) {
  return CompareFailures({.message = pair.base}, {.message = pair.head});
}

TEST(Sameness, IgnoresWhatDiffersFromRunToRun) {
  for (const Pair& pair : std::vector<Pair>{
           {"/tmp/a1/ops.cc:12: bad read at 0x7ffe12345678 after 1.5s (pid 41) on "
            "2026-01-02T03:04:05Z in build/x/k.cu",
            "/home/b/ops.cc:99: bad read at 0x55aa00001000 after 20 ms (pid 7) on 2027-11-12 "
            "13:14:15 in out/k.cu"},
           {"<Mock id='140222516869520'>", "<Mock id='139001516860000'>"},
           {"<MagicMock na...516869520'> == 3", "<MagicMock na...001860000'> == 3"},
           {"no file '/tmp/pytest-of-a/pytest-3/t0/x.bin'",
            "no file '/scratch/7/tmpab_cd123/y17.bin'"},
           {"no file /tmp/pytest-of-a/pytest-3/popen-gw0/t0/tmp.CukyeKawlN",
            "no file /tmp/pytest-of-a/pytest-4/popen-gw1/t1/tmp.vXX071FW0A"},
           // The names of mktemp, Rust and Node, wherever TMPDIR is; and Bazel's and GitHub's.
           {"/local/j1/tmp.CukyeKawlN lacks x", "/local/j2/tmp.vXX071FW0A lacks x"},
           {"no /root/t/tmp.CukyeKawlN/a.bin", "no /root/t/tmp.vXX071FW0A/a.bin"},
           {"no <checkout>/tmp.CukyeKawlN/a", "no <checkout>/tmp.vXX071FW0A/a"},
           {"no /local/.tmpCukyeK", "no /local/.tmpvXX071"},
           {"no /local/tmp-41-CukyeKawlN12", "no /local/tmp-977-vXX071FW0A34"},
           {"no /b/execroot/p/_tmp/9e8e/caseCukyeK", "no /b/execroot/p/_tmp/77aa/casevXX071"},
           {"no /home/runner/work/_temp/Cuky", "no /home/runner/work/_temp/vXX0"},
           {"no file /tmp/1b4e28ba-2fa1-11d2-883f-0016d3cca427/a7/x",
            "no file /tmp/6fa459ea-ee8a-3ca4-894e-db77e160355e/b9/x"},
           {"no /mnt/pid-41/a/model.onnx", "no /home/b/model.onnx"},
           {"cannot open /home/a/.cache/model.onnx", "cannot open /home/runner/.cache/model.onnx"},
           {"{'b', 'a'} != frozenset({'d', 'c'})", "{'a', 'b'} != frozenset({'c', 'd'})"},
           {"Items in the first set but not the second:\n'a'\n'b'",
            "Items in the first set but not the second:\n'b'\n'a'"},
           {"16-byte object <CC-2E BE-61 FD-7F 00-00 01-00 00-00 00-00 00-00>",
            "16-byte object <1C-00 A2-10 FF-7F 00-00 01-00 00-00 00-00 00-00>"},
           {"sent at 1798519623.69", "sent at 1798519630.1086"},
           {"datetime(2026, 1, 2, 4, 7, 3, 612991)", "datetime(2026, 1, 3, 5, 0, 10, 58873)"},
           {"{('a', 1), ('b', 2)}", "{('b', 2), ('a', 1)}"},
           {"Differing items:\n{'a': 1} != {'a': 2}\n{'b': 1} != {'b': 2}",
            "Differing items:\n{'b': 1} != {'b': 2}\n{'a': 1} != {'a': 2}"},
           {"request_id=4f3a9c01d2 at localhost:40123",
            "request_id=77aa0b21e9 at localhost:51234"}}) {
    EXPECT_TRUE(CompareSymptoms(pair).same) << pair.base;
    EXPECT_TRUE(CompareMessages(pair).same) << pair.base;
  }
  EXPECT_TRUE(CompareMessages({"def test():\n  # new comment\nE   assert 1 == 2",
                               "def test():\nE   assert 1 == 2"})
                  .same);
}

TEST(Sameness, KeepsWhatWentWrong) {
  for (const Pair& pair :
       std::vector<Pair>{{"expected 3, got 4", "expected 3, got 5"},
                         {"1/2 differ", "1/3 differ"},
                         {"out of memory", "illegal address"},
                         {"'/v1/user' is None", "'/admin/drop' is None"},
                         {"tmp.contiguous is None", "tmp.isinstance is None"},
                         {"/local/tmp.CukyeKawlN lacks x", "/local/tmp.vXX071FW0A lacks y"},
                         {"checksum 0xdeadbeef", "checksum 0xcafef00d"},
                         {"bits 0x3f800000", "bits 0x40000000"},
                         {"shape {2, 3}", "shape {3, 2}"},
                         {"{ \"a\", \"b\" }", "{ \"b\", \"a\" }"},
                         {"{'a', 'b'}", "{'a', 'c'}"},
                         {"{'a': [0, 1, 2, 0]}", "{'a': [0, 2, 1, 0]}"},
                         {"'90s' == '1m30s'", "'0s' == '1m30s'"},
                         {"'2024-02-29' is no date", "'1970-01-01' is no date"},
                         {"got 0.103155738990772", "got 0.149830085870531"},
                         {"fp16: error 0.2 is over 0.1", "fp32: error 0.2 is over 0.1"},
                         {"error 3 is over the limit", "error 5 is over the limit"},
                         {"assert 0.5 == 1.0", "assert 0.6 == 1.0"}}) {
    EXPECT_FALSE(CompareSymptoms(pair).same) << pair.base;
    EXPECT_FALSE(CompareMessages(pair).same) << pair.base;
  }
  EXPECT_FALSE(CompareSymptoms({"no /data/_template/a.bin", "no /data/_template/b.bin"}).same);
  EXPECT_FALSE(CompareSymptoms({"no <checkout>/data/a.bin", "no <checkout>/data/b.bin"}).same);
  EXPECT_EQ(CompareSymptoms({"same\ngot 4", "same\ngot 5"}).differences,
            (std::vector<std::string>{"base: got 4", "head: got 5"}));
}

TEST(Sameness, WithoutAMessageComparesTheEndOfTheOutput) {
  const auto failure = [](const char* log) {
    return Attempt{.message = "exited with error code 1", .log = log};
  };
  EXPECT_TRUE(CompareFailures(failure("pid 1: conv is off"), failure("pid 2: conv is off")).same);
  EXPECT_FALSE(CompareFailures(failure("conv is off"), failure("every kernel gives NaN")).same);
}

TEST(Sameness, AToleranceCheckMayWanderWithinAFactorOfTen) {
  // @ is the error, and # an element or an index.
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long messages take two lines.
  for (const char* form :
       {"Not equal to tolerance rtol=0.001, atol=0\nMismatched elements: 6# / 64 (9#.3%)\nMax "
        "absolute difference: @\n x: array([0.#, 0.25,\n 1.#e-05])",
        "Tensor-likes are not close!\nGreatest absolute difference: @ at index (#, 1) (up to 1e-05 "
        "allowed)",
        "assert @ == 0.0 ± 1.0e-12\n  comparison failed\n  Obtained: @\n  Expected: 0.0 ± 1.0e-12",
        "assert np.float64(@) < 0.001\n +  where np.float64(@) = abs(0.#)",
        "1.# != 1.0 within 7 places (@ difference)",
        "The difference between a and b is @, which exceeds 1e-6, where\na evaluates to 1.#,",
        "Expected: (error) <= (tolerance), actual: @ vs 0.001\noutput 0: element # is 1.#, not 2",
        "Arrays are not almost equal to 7 decimals\n ACTUAL: @\n DESIRED: 0",
        "assert False\n +  where False = <built-in function isclose>(@, 0.0)",
        "conv: error @ is over 0.001"}) {
    const auto compare = [&](const char* error) {
      const std::string base = absl::StrReplaceAll(form, {{"@", "0.02"}, {"#", "1"}});
      const std::string head = absl::StrReplaceAll(form, {{"@", error}, {"#", "3"}});
      return CompareSymptoms({base.c_str(), head.c_str()});
    };
    EXPECT_TRUE(compare("0.19").same && compare("0.19").wandered && compare("2.1e-03").same)
        << form;
    EXPECT_TRUE(compare("0.103155738990772").same) << form;  // digits like an id's
    for (const char* error : {"0.21", "0.0019", "nan", "inf"})
      EXPECT_FALSE(compare(error).same) << form << error;
  }
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

TEST(Metrics, ARateIsBetterWhenHigher) {
  for (const char* rate : {"tokens_per_s", "items_per_second", "rows/s", "steps_per_min"}) {
    EXPECT_GT(Worsening(rate, 1000, 500), 0) << rate;
    EXPECT_TRUE(IsTiming(rate)) << rate;
  }
  EXPECT_LT(Worsening("step_s", 1000, 500), 0);
}

TEST(Metrics, AgreementIsBetterWhenHigher) {
  for (const char* metric : {"cosine", "top1", "val_top5"}) {
    EXPECT_DOUBLE_EQ(Worsening(metric, 1, 0.75), 0.25) << metric;
    EXPECT_FALSE(IsTiming(metric)) << metric;
  }
  EXPECT_LT(Worsening("kl", 1, 0.75), 0);
  EXPECT_LT(Worsening("laptop1", 1, 0.75), 0);
}

TEST(Causes, GroupMessagesThatDifferInNumbersAndSettings) {
  const std::vector<Axis> axes = {{"gpu", {"l4", "h100"}}, {"graphs", {"off", "on"}}};
  EXPECT_EQ(CauseKey("off by 0.3 on l4.", axes), CauseKey("off by 1e-2 on h100.", axes));
  EXPECT_NE(CauseKey("hangs on l4", axes), CauseKey("crashes on l4", axes));
}

std::vector<double> Noisy(std::mt19937& random, int size, int step_at, double factor) {
  std::normal_distribution<> noise(1, 0.03);
  std::vector<double> values;
  for (int i = 0; i < size; ++i) values.push_back(noise(random) * (i >= step_at ? factor : 1));
  return values;
}

TEST(ChangePoints, FindsStepsAndLeavesNoiseAlone) {
  std::mt19937 random(1);
  int false_alarms = 0;
  int found = 0;
  for (int series = 0; series < 4000; ++series)
    false_alarms += !FindChangePoints(Noisy(random, 10 + series % 50, 0, 1), 0.05).empty();
  for (int series = 0; series < 1000; ++series) {
    const std::vector<ChangePoint> points = FindChangePoints(Noisy(random, 60, 45, 1.1), 0.05);
    found += points.size() == 1 && std::abs(points[0].index - 45) <= 2;
  }
  RecordProperty("false_alarms_in_4000", false_alarms);
  RecordProperty("found_in_1000", found);
  EXPECT_LE(false_alarms, 8);
  EXPECT_GE(found, 950);
}

TEST(ChangePoints, ASpikeIsNoStepButALargeJumpLastNightIs) {
  std::mt19937 random(2);
  std::vector<double> values = Noisy(random, 30, 29, 1.5);
  values[10] *= 3;
  const std::vector<ChangePoint> points = FindChangePoints(values, 0.05);
  ASSERT_EQ(points.size(), 1);
  EXPECT_EQ(points[0].index, 29);
}

TEST(ChangePoints, ExactSeriesStepExactly) {
  const std::vector<ChangePoint> points =
      FindChangePoints(std::vector<double>{0, 0, 0, 0, 2, 2, 2, 1, 1}, 0);
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(std::tuple(points[0].index, points[0].before, points[0].after, points[1].index),
            std::tuple(4, 0, 2, 7));
}

}  // namespace
}  // namespace gauntlet::matrix
