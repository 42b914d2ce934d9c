#include "matrix/gate/speed.h"

#include <cmath>
#include <random>

#include "gtest/gtest.h"

namespace gauntlet::matrix {
namespace {

// As `run --against` takes them: four rounds, and up to ten while it looks slower.
Comparison Timed(std::mt19937& random, double factor) {
  std::normal_distribution<> noise(1, 0.03);
  Comparison comparison{.metric = "latency_ms"};
  for (int round = 1; round <= 10; ++round) {
    comparison.base.push_back(noise(random));
    comparison.head.push_back(noise(random) * factor);
    if (round >= kLeastTimingRounds && !LooksSlower(comparison, {})) break;
  }
  return comparison;
}

TEST(Speed, RarelyAlarmsAndCatchesATenth) {
  std::mt19937 random(1);
  int false_alarms = 0;
  int caught = 0;
  for (int report = 0; report < 500; ++report) {
    std::vector<Comparison> comparisons;
    for (int benchmark = 0; benchmark < 200; ++benchmark) comparisons.push_back(Timed(random, 1));
    false_alarms += !FindRegressions(comparisons, {}).empty();
    comparisons[0] = Timed(random, 1.1);
    caught += std::ranges::count(FindRegressions(comparisons, {}), 0) == 1;
  }
  RecordProperty("false_alarms_in_500", false_alarms);
  RecordProperty("caught_in_500", caught);
  EXPECT_LE(false_alarms, 25);
  EXPECT_GE(caught, 475);
}

TEST(Speed, OnlyAComparisonWithinTheLimitLiftsASlowdown) {
  const auto timed = [](std::vector<double> head) {
    return Comparison{.metric = "latency_ms", .base = {10, 10, 10, 10}, .head = std::move(head)};
  };
  const Comparison slow = timed({12, 12, 12, 12});
  const Comparison noisy = timed({7, 11, 13, 19});
  const Comparison level = timed({10, 10.1, 10.2, 10.3});
  const Comparison cut_short = timed({10, 10});
  EXPECT_EQ(DecisiveComparison(std::vector{level, slow}, {}), 0);
  EXPECT_EQ(DecisiveComparison(std::vector{slow, level}, {}), 0);
  EXPECT_EQ(DecisiveComparison(std::vector{noisy, cut_short, slow}, {}), 2);
  EXPECT_EQ(DecisiveComparison(std::vector{noisy, level, slow}, {}), 0);
  EXPECT_EQ(DecisiveComparison(std::vector{cut_short, level}, {}), 1);
}

TEST(Speed, EachMetricHasItsLimitAndDirection) {
  const auto is_worse = [](const std::string& metric, double base, double head,
                           const Limits& limits = {}) {
    const Comparison comparison{
        .metric = metric, .base = std::vector(5, base), .head = std::vector(5, head)};
    return !FindRegressions({&comparison, 1}, limits).empty();
  };
  EXPECT_FALSE(is_worse("latency_ms", 1, 1.04));
  EXPECT_TRUE(is_worse("latency_ms", 1, 1.04, {{"latency_ms", 0.02}}));
  EXPECT_TRUE(is_worse("compile_ms", 100, 130));
  EXPECT_TRUE(is_worse("tokens_per_second", 100, 80));
  EXPECT_FALSE(is_worse("tokens_per_second", 100, 120));
  EXPECT_TRUE(is_worse("peak_memory_bytes", 100, 110));
  EXPECT_TRUE(is_worse("error", 1e-3, 2e-3));
  EXPECT_FALSE(is_worse("error", 0, 1e-7));
  EXPECT_TRUE(is_worse("graph_breaks", 0, 1));
  EXPECT_TRUE(is_worse("recompiles", 3, 4));
  EXPECT_FALSE(is_worse("tile_size", 1, 2));
}

// Its logarithms are `base` and `head` + `shift`, in hundredths.
Comparison Shifted(std::vector<double> base, std::vector<double> head, double shift) {
  for (double& value : base) value = std::exp(value / 100);
  for (double& value : head) value = std::exp((value + shift) / 100);
  return {.metric = "latency_ms", .base = base, .head = head};
}

size_t Alarms(const std::vector<Comparison>& comparisons) {
  return FindRegressions(comparisons, {}).size();
}

// The variances of the means are 100 / 3 and 32, so Welch's degrees of freedom are 5.26. Tables put
// the 97.5% point of that at 2.533, which is a shift of 20.47.
TEST(Speed, TheThresholdIsWelchs) {
  const std::vector<double> three = {-10, 0, 10};
  const std::vector<double> five = {-16, -8, 0, 8, 16};
  EXPECT_EQ(Alarms({Shifted(three, five, 20.35)}), 0);
  EXPECT_EQ(Alarms({Shifted(three, five, 20.6)}), 1);
  EXPECT_EQ(Alarms({Shifted(five, three, 20.35)}), 0);
  EXPECT_EQ(Alarms({Shifted(five, three, 20.6)}), 1);
}

// With 4 degrees of freedom, shifts of 25 and 32 give p = 0.019 and 0.009.
TEST(Speed, EachTimingThatIsFoundLowersTheBarForTheNext) {
  const auto by = [](double shift) { return Shifted({-10, 0, 10}, {-10, 0, 10}, shift); };
  EXPECT_EQ(Alarms({by(25), by(0)}), 0);
  EXPECT_EQ(Alarms({by(25), by(25)}), 0);
  EXPECT_EQ(Alarms({by(32), by(0)}), 1);
  EXPECT_EQ(FindRegressions(std::vector{by(25), by(32)}, {}), (std::vector<size_t>{0, 1}));
}

TEST(Speed, EachSideNeedsThreeValues) {
  EXPECT_EQ(Alarms({Shifted({0, 0, 0}, {0, 0, 0}, 50)}), 1);
  EXPECT_EQ(Alarms({Shifted({0, 0}, {0, 0, 0}, 50)}), 0);
  EXPECT_EQ(Alarms({Shifted({0, 0, 0}, {0, 0}, 50)}), 0);
}

// The median deviation is 2, so the base's last value counts as 12, whatever it was.
TEST(Speed, OneHeldUpProcessCountsAsSixDeviations) {
  for (const double held_up : {12.0, 900.0}) {
    const std::vector<double> base = {-2, -2, 0, 2, held_up};
    EXPECT_EQ(Alarms({Shifted(base, {0, 0, 0}, 9.1)}), 0);
    EXPECT_EQ(Alarms({Shifted(base, {0, 0, 0}, 9.4)}), 1);
  }
}

TEST(Speed, AThirdOfTheLimitIsWorthMoreRounds) {
  EXPECT_FALSE(LooksSlower(Shifted({0}, {0}, 1.6), {}));
  EXPECT_TRUE(LooksSlower(Shifted({0}, {0}, 1.7), {}));
}

}  // namespace
}  // namespace gauntlet::matrix
