#include <algorithm>
#include <bit>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "matrix/expand/budget.h"
#include "matrix/expand/tuples.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

// Axes a0, a1, ... with the values 0, 1, ...: `count` of each `size`.
Matrix MatrixOf(const std::vector<std::pair<int, int>>& sizes_and_counts,
                const std::string& rest = "") {
  std::string text = "axes:\n";
  int axis = 0;
  for (const auto& [size, count] : sizes_and_counts) {
    for (int i = 0; i < count; ++i) {
      absl::StrAppend(&text, "  a", axis++, ": [0");
      for (int value = 1; value < size; ++value) absl::StrAppend(&text, ", ", value);
      text += "]\n";
    }
  }
  return Must(ParseMatrix(text + rest, "m"));
}

SuitePlan PlanOf(const Matrix& matrix, const PlanRequest& request) {
  return Must(PlanCells(matrix, matrix.tiers[0], request)).at(0);
}

std::vector<Cell> CellsOf(const SuitePlan& plan) {
  std::vector<Cell> cells;
  for (size_t i = 0; i < plan.rows.size(); ++i) cells.push_back(plan.CellAt(i));
  return cells;
}

// By brute force, sharing nothing with the planner.
std::set<std::string> Combinations(const std::vector<Cell>& cells, int strength) {
  std::set<std::string> found;
  for (const Cell& cell : cells) {
    for (unsigned subset = 0; subset < 1U << cell.size(); ++subset) {
      if (std::popcount(subset) != strength) continue;
      std::string text;
      unsigned rest = subset;
      for (const auto& [axis, value] : cell) {
        if (std::exchange(rest, rest / 2) % 2 == 1) absl::StrAppend(&text, axis, "=", value, " ");
      }
      found.insert(text);
    }
  }
  return found;
}

std::string RandomCondition(std::mt19937& random, int depth) {
  if (depth == 0)
    return absl::StrCat("a", random() % 5, random() % 4 == 0 ? " != " : " == ", random() % 2);
  const std::string left = RandomCondition(random, depth - 1);
  const std::string right = RandomCondition(random, static_cast<int>(random() % depth));
  return absl::StrCat(random() % 8 == 0 ? "not " : "", "(", left,
                      random() % 4 == 0 ? " or " : " and ", right, ")");
}

TEST(Plan, CoversExactlyWhatRandomConstraintsAllow) {
  std::mt19937 random(1);
  int planned = 0;
  for (int trial = 0; trial < 60; ++trial) {
    std::string rules = "exclude:\n";
    for (int rule = 0; rule <= trial % 4; ++rule)
      absl::StrAppend(&rules, "  - ", RandomCondition(random, 2), "\n");
    const Matrix matrix = MatrixOf({{3, 3}, {2, 2}}, rules);
    std::vector<Cell> allowed = Must(Product(matrix.axes));
    std::erase_if(allowed, [&](const Cell& cell) {
      return std::ranges::any_of(matrix.exclusions,
                                 [&](const Exclusion& rule) { return rule.when.Holds(cell); });
    });
    ASSERT_EQ(PlanCells(matrix, matrix.tiers[0], {}).ok(), !allowed.empty()) << rules;
    if (allowed.empty()) continue;
    ++planned;
    EXPECT_EQ(CellsOf(PlanOf(matrix, {})), allowed) << rules;
    const int strength = 1 + trial / 4 % 4;
    const SuitePlan plan = PlanOf(matrix, {.strength = strength});
    EXPECT_EQ(Combinations(CellsOf(plan), strength), Combinations(allowed, strength)) << rules;
    EXPECT_TRUE(std::ranges::includes(allowed, CellsOf(plan))) << rules;
    EXPECT_EQ(Must(MeasureCoverage(*plan.solver, strength, {})).possible,
              Combinations(allowed, strength).size());
  }
  EXPECT_GT(planned, 40);
}

void ExpectFullCoverage(const SuitePlan& plan, int strength) {
  const Coverage coverage = Must(MeasureCoverage(*plan.solver, strength, CellsOf(plan)));
  EXPECT_EQ(coverage.covered, coverage.possible);
}

TEST(Plan, PairwiseIsSmallOnTheStandardModels) {
  const std::vector<std::pair<std::vector<std::pair<int, int>>, size_t>> models = {
      {{{2, 3}}, 4},  // the example of covering.h
      {{{3, 4}}, 9},    {{{3, 13}}, 17},  {{{4, 15}, {3, 17}, {2, 29}}, 34},
      {{{2, 100}}, 13}, {{{10, 20}}, 205}};
  for (const auto& [sizes, most] : models) {
    const SuitePlan plan = PlanOf(MatrixOf(sizes), {.strength = 2});
    EXPECT_LE(plan.rows.size(), most);
    ExpectFullCoverage(plan, 2);
  }
}

// Listing the 4^30 cells would never end.
TEST(Plan, ThirtyAxesWithNotApplicableRules) {
  std::string rules = "exclude:\n";
  for (int axis = 1; axis < 30; ++axis) {
    const std::string off = absl::StrCat("a", (axis - 1) / 2, " in [0, 1]");
    absl::StrAppend(&rules, "  - when: ", off, " and a", axis, " != 0\n  - when: not ", off,
                    " and a", axis, " == 0\n");
  }
  ExpectFullCoverage(PlanOf(MatrixOf({{4, 30}}, rules), {.strength = 2}), 2);
}

TEST(Plan, KeepsPinsAndCoversAGroupMoreStrongly) {
  const Matrix matrix = MatrixOf({{3, 6}},
                                 "tiers:\n  pr: {strength: 2, pin: [{a0: 2, a5: 1}], groups: "
                                 "[{axes: [a1, a2, a3], strength: 3}]}\n");
  const SuitePlan plan = PlanOf(matrix, {});
  std::set<Row> triples;
  for (const Row& row : plan.rows) triples.insert({row[1], row[2], row[3]});
  EXPECT_EQ(triples.size(), 27);
  EXPECT_LE(plan.rows.size(), 28);
  EXPECT_EQ(std::ranges::count(plan.rows, Row{2, 0, 0, 0, 0, 1}), 1);
  ExpectFullCoverage(plan, 2);
}

TEST(Plan, IsRepeatableAndRotationAccumulatesCoverage) {
  const Matrix matrix = MatrixOf({{3, 6}});
  EXPECT_EQ(PlanOf(matrix, {.strength = 2}).rows, PlanOf(matrix, {.strength = 2}).rows);
  std::vector<Cell> week;
  for (uint64_t night = 0; night < 7; ++night) {
    std::ranges::copy(CellsOf(PlanOf(matrix, {.strength = 2, .rotation = night})),
                      std::back_inserter(week));
  }
  EXPECT_LT(Combinations(CellsOf(PlanOf(matrix, {.strength = 2})), 3).size(), 0.6 * 20 * 27);
  EXPECT_GT(Combinations(week, 3).size(), 0.9 * 20 * 27);
}

TEST(Plan, AddsToKeptCellsOnlyWhatANewValueNeeds) {
  const SuitePlan base = PlanOf(MatrixOf({{3, 5}}), {.strength = 2});
  const SuitePlan head = PlanOf(MatrixOf({{4, 1}, {3, 4}}),
                                {.strength = 2, .rotation = 5, .kept = {{"", CellsOf(base)}}});
  EXPECT_TRUE(std::ranges::includes(head.rows, base.rows));
  EXPECT_EQ(head.rows.size(), base.rows.size() + 3);
  ExpectFullCoverage(head, 2);
}

TEST(Plan, RefusesWhatIsTooLargeAtOnce) {
  const Matrix matrix = MatrixOf({{10, 30}});
  EXPECT_TRUE(Has(PlanCells(matrix, matrix.tiers[0], {}).status().message(), "1e+30 cells"));
  EXPECT_TRUE(
      Has(PlanCells(matrix, matrix.tiers[0], {.strength = 4}).status().message(), "the limit is"));
}

TEST(Budget, TakesTheFailingCellFirstThenWhatHasNotRun) {
  const Matrix matrix = MatrixOf({{3, 2}});
  std::vector<PastCell> before;
  for (const Cell& cell : Must(Product(matrix.axes))) {
    before.push_back({.cell = cell,
                      .seconds = 10,
                      .finished = 1,
                      .failed = CellText(cell) == "a0=2 a1=2",
                      .ran = CellText(cell) != "a0=1 a1=2"});
  }
  before.back().seconds = 50;
  std::vector<SuitePlan> plans = {PlanOf(matrix, {})};
  const BudgetOutcome outcome = Must(FitToBudget(65, Past(matrix.axes, before), plans));
  EXPECT_EQ(plans[0].rows, (std::vector<Row>{{1, 2}, {2, 2}}));
  EXPECT_EQ(outcome.seconds, 60);
  EXPECT_EQ(outcome.left_out.size(), 7);
  EXPECT_TRUE(
      Has(FitToBudget(1, Past(matrix.axes, before), plans).status().message(), "no cell fits"));
}

TEST(Budget, BalancesByDurationNotByCount) {
  EXPECT_EQ(Balance(std::vector<double>{1, 1, 4, 1, 1}, 2), (std::vector{1, 1, 0, 1, 1}));
}

}  // namespace
}  // namespace gauntlet::matrix
