#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "matrix/gate/bisect.h"
#include "matrix/gate/gate_report.h"
#include "matrix/testing/project.h"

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

struct Planted {
  Planted(int axes, int values, const std::vector<Expression>& required = {})
      : solver(AxesOf(axes, values), required) {}

  static std::vector<Axis> AxesOf(int count, int values) {
    std::vector<Axis> axes;
    for (int axis = 0; axis < count; ++axis) {
      axes.push_back({absl::StrCat("a", axis)});
      for (int value = 0; value < values; ++value)
        axes.back().values.push_back(absl::StrCat(value));
    }
    return axes;
  }

  Trial TrialOf(const Cell& cell) const {
    return std::ranges::any_of(causes, [&](const Cell& cause) { return Contains(cell, cause); })
               ? Trial::kFails
               : Trial::kPasses;
  }

  // Plants a cause on `size` axes from `first`, and a run that has one random cell with it.
  void Plant(std::mt19937& random, int first, int size) {
    Cell cell;
    for (const Axis& axis : solver.axes())
      cell[axis.name] = axis.values[random() % axis.values.size()];
    causes.emplace(std::next(cell.begin(), first), std::next(cell.begin(), first + size));
    known[cell] = Trial::kFails;
  }

  std::set<Cell> Found() {
    std::set<Cell> found;
    const auto oracle = [&](const Cell& cell, bool /*afresh*/) {
      ++reruns;
      EXPECT_TRUE(solver.Complete(*solver.RowOf(cell), solver.Defaults())) << CellText(cell);
      return TrialOf(cell);
    };
    for (const Explanation& explanation : Explain(solver, known, oracle))
      found.insert(explanation.when);
    return found;
  }

  Solver solver;
  std::set<Cell> causes;
  std::map<Cell, Trial> known;
  int reruns = 0;
};

TEST(Explain, FindsOneTwoAndThreeWayCausesInLinearlyManyReruns) {
  std::mt19937 random(1);
  for (const auto& [axes, values] : {std::pair(8, 2), {8, 3}, {32, 2}}) {
    int most_reruns = 0;
    for (int trial = 0; trial < 60; ++trial) {
      Planted planted(axes, values);
      planted.Plant(random, trial % 5, 1 + trial % 3);
      EXPECT_EQ(planted.Found(), planted.causes);
      most_reruns = std::max(most_reruns, planted.reruns);
    }
    RecordProperty(absl::StrCat("most_reruns_", axes, "x", values), most_reruns);
    // Each setting once. Then, for a cause of three: five repeats against flakiness, three
    // challenges, and three looks for a cause behind it; and two steps taken again.
    EXPECT_LE(most_reruns, axes * values + 13);
  }
}

TEST(Explain, SeparatesSeveralCausesEvenInOneCell) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    Planted planted(8, 2 + trial % 2);
    planted.Plant(random, 0, 1 + trial % 3);
    planted.Plant(random, 3, 2);
    planted.Plant(random, 5, 3);
    EXPECT_EQ(planted.Found(), planted.causes) << trial;
  }
}

TEST(Explain, SeparatesCausesThatShareASetting) {
  Planted planted(8, 2);
  planted.causes = {{{"a0", "1"}, {"a1", "1"}}, {{"a0", "1"}, {"a2", "1"}}};
  planted.known[planted.solver.CellOf(Row(8, 1))] = Trial::kFails;
  EXPECT_EQ(planted.Found(), planted.causes);
}

TEST(Explain, RunsNoExcludedCellAndBlamesNoImpliedSetting) {
  Planted planted(8, 2,
                  {Expression::Not(Expression::And(
                      {Expression::In("a0", {"0"}), Expression::In("a1", {"1"})}))});
  planted.causes = {{{"a1", "1"}, {"a4", "1"}}};
  planted.known[planted.solver.CellOf(Row(8, 1))] = Trial::kFails;
  EXPECT_EQ(planted.Found(), planted.causes);
}

TEST(Explain, SaysWhenItCannotKnow) {
  Planted planted(4, 2);
  const Cell failing = planted.solver.CellOf(Row(4, 1));
  const auto explain = [&](const Oracle& oracle) {
    return Explain(planted.solver, {{failing, Trial::kFails}}, oracle).at(0);
  };
  int calls = 0;
  EXPECT_EQ(explain([&](const Cell&, bool) {
              return ++calls <= 3 ? Trial::kFails : Trial::kPasses;
            }).doubt,
            Explanation::Doubt::kFlaky);
  EXPECT_EQ(explain([](const Cell&, bool) { return Trial::kUnknown; }).doubt,
            Explanation::Doubt::kCannotRerun);
  EXPECT_EQ(explain([](const Cell& cell, bool) {
              return cell.at("a0") == "0" ? Trial::kUnknown : Trial::kFails;
            }).untried,
            std::vector<std::string>{"a0=0"});
}

TEST(Bisect, FindsEveryPlaceAndWidensAroundUntriedCommits) {
  for (int first_bad = 0; first_bad < 20; ++first_bad) {
    int trials = 0;
    const auto trial = [&](int commit) {
      ++trials;
      return commit >= first_bad ? Trial::kFails : Trial::kPasses;
    };
    EXPECT_EQ(Must(FindFirstBad(20, trial)), std::vector{first_bad});
    EXPECT_LE(trials, 5);
  }
  EXPECT_EQ(Must(FindFirstBad(20,
                              [](int commit) {
                                return commit == 10  ? Trial::kUnknown
                                       : commit > 10 ? Trial::kFails
                                                     : Trial::kPasses;
                              })),
            (std::vector{10, 11}));
}

}  // namespace
}  // namespace gauntlet::matrix
