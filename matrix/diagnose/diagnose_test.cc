#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "matrix/diagnose/bisect.h"
#include "matrix/testing/project.h"

namespace gauntlet::matrix {
namespace {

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
    // One rerun for each setting. A cause of three settings adds five repeats against flakiness,
    // three challenges, three searches for a hidden cause, and two repeated steps.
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
