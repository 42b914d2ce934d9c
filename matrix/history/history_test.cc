#include <random>

#include "gtest/gtest.h"
#include "matrix/history/change_points.h"
#include "matrix/history/signature.h"

namespace gauntlet::matrix {
namespace {

TEST(Signature, IgnoresAddressesTimesAndPaths) {
  EXPECT_EQ(Signature("/tmp/a1/ops.cc:12: bad read at 0x7ffe12345678 after 1.5s (pid 41) on "
                      "2026-01-02T03:04:05Z in build/x/k.cu"),
            Signature("/home/b/ops.cc:99: bad read at 0x55aa00001000 after 20 ms (pid 7) on "
                      "2027-11-12 13:14:15 in out/k.cu"));
  EXPECT_EQ(Signature("def test():\n  # new comment\nE   assert 1 == 2"),
            Signature("def test():\nE   assert 1 == 2"));
}

TEST(Signature, KeepsWhatWentWrong) {
  EXPECT_NE(Signature("expected 3, got 4"), Signature("expected 3, got 5"));
  EXPECT_NE(Signature("1/2 differ"), Signature("1/3 differ"));
  EXPECT_NE(Signature("out of memory"), Signature("illegal address"));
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
