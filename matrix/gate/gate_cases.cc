#include "matrix/gate/gate_cases.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matrix/base/text.h"
#include "matrix/gate/failures.h"
#include "matrix/gate/gate_metrics.h"
#include "matrix/history/flakes.h"

namespace gauntlet::matrix {
namespace {

using AxesBySuite = std::map<std::string, std::set<std::string>>;

AxesBySuite AxesOf(std::span<const CellResult> cells) {
  AxesBySuite axes;
  for (const CellResult& cell : cells) {
    for (const auto& setting : cell.cell) axes[cell.suite].insert(setting.first);
  }
  return axes;
}

std::pair<std::string, Cell> AsBothSidesSeeIt(const CellResult& cell, std::span<const Axis> own,
                                              AxesBySuite& others) {
  Cell shared = WithoutDefaults(cell.cell, own);
  for (const auto& setting : cell.cell) {
    if (others[cell.suite].contains(setting.first)) shared.insert(setting);
  }
  return {cell.suite, std::move(shared)};
}

class CaseLoader {
 public:
  CaseLoader(Database& store, GateInput& input) : store_(store), input_(input) {}

  void Load(CellResult& head, CellResult* base) {
    // Most cells are as they were, and then the tests that pass need no look.
    const bool is_unchanged =
        base != nullptr && head.status != Status::kSkipped && base->status != Status::kSkipped &&
        std::ranges::none_of(input_.matrix.waivers,
                             [&](const Expectation& waiver) {
                               return waiver.strict && waiver.when.Holds(head.cell);
                             }) &&
        HaveSameStatuses(store_, head.row, base->row);
    const auto read = is_unchanged ? NotableStatusesOfCell : StatusesOfCell;
    const Statuses now = read(store_, head.row);
    const Statuses then = base != nullptr ? read(store_, base->row) : Statuses();
    Statuses only_now;
    Statuses only_then;
    std::ranges::set_difference(now, then, std::back_inserter(only_now));
    std::ranges::set_difference(then, now, std::back_inserter(only_then));
    std::set<int64_t> wanted = Notable(head, now);
    if (base != nullptr) wanted.merge(Notable(*base, then));
    AddStrictlyWaived(head, now, wanted);
    // A new test that passes matters only if it may have replaced a stand-in that is gone.
    bool any_gone = false;
    bool bare_one_gone = false;
    for (const auto& [test, status] : only_then) {
      wanted.insert(test);
      if (std::ranges::binary_search(now, test, {}, &Statuses::value_type::first)) continue;
      any_gone = true;
      bare_one_gone |= CaseAt(store_, base->row, test).value_or(StoredCase()).path.empty();
    }
    for (const auto& entry : bare_one_gone ? now : any_gone ? only_now : Statuses())
      wanted.insert(entry.first);
    Fill(head, wanted);
    if (base != nullptr) Fill(*base, wanted);
  }

  void LoadAll(CellResult& cell) {
    std::set<int64_t> wanted;
    for (const auto& entry : StatusesOfCell(store_, cell.row)) wanted.insert(entry.first);
    Fill(cell, wanted);
  }

 private:
  using Statuses = std::vector<std::pair<int64_t, Status>>;

  std::set<int64_t> Notable(const CellResult& cell, const Statuses& statuses) {
    std::set<int64_t> tests;
    for (const auto& [test, status] : statuses) {
      if (status > Status::kPassed || cell.status == Status::kSkipped) tests.insert(test);
    }
    // Those that the commit's other runs have changed.
    for (const CaseResult& test : cell.cases)
      tests.insert(FindTest(store_, test.path, test.name).value_or(0));
    return tests;
  }

  // Such a test is an unexpected pass, though it was stored as a pass before its waiver existed.
  void AddStrictlyWaived(const CellResult& cell, const Statuses& statuses,
                         std::set<int64_t>& wanted) {
    for (const Expectation& waiver : input_.matrix.waivers) {
      if (!waiver.strict || !waiver.when.Holds(cell.cell)) continue;
      absl::flat_hash_map<int64_t, bool>& matches = matches_[{cell.suite, waiver.test}];
      for (const auto& [test, status] : statuses) {
        const auto [match, is_new] = matches.try_emplace(test);
        if (is_new) match->second = waiver.Matches(cell.suite, TestIdAt(store_, test), cell.cell);
        if (match->second) wanted.insert(test);
      }
    }
  }

  void Fill(CellResult& cell, const std::set<int64_t>& wanted) {
    std::map<std::string, size_t> positions;
    for (size_t i = 0; i < cell.cases.size(); ++i) positions[cell.cases[i].id()] = i;
    for (const int64_t test : wanted) {
      std::optional<StoredCase> result = CaseAt(store_, cell.row, test);
      if (!result) continue;
      input_.test_rows[result->id()] = test;
      if (positions.emplace(result->id(), cell.cases.size()).second)
        cell.cases.push_back(*std::move(result));
    }
    if (cell.status != Status::kFailed) return;
    // Where two reports have a test fail, each way of failing is judged.
    for (const CaseResult& other : OutrankedCases(store_, cell.row)) {
      if (other.status == Status::kFailed && positions.contains(other.id()))
        cell.cases[positions[other.id()]].attempts.push_back(other.LastAttempt());
    }
  }

  Database& store_;
  GateInput& input_;
  // By suite and pattern: whether it matches each test.
  std::map<std::pair<std::string, std::string>, absl::flat_hash_map<int64_t, bool>> matches_;
};

bool IsInScope(const CellResult& cell, const Flakiness& flake, const Matrix& matrix) {
  const auto without_free_axes = [&](const Cell& settings) {
    Cell rest = WithoutDefaults(settings, matrix.axes);
    for (const std::string& axis : matrix.flakes_across) rest.erase(axis);
    return rest;
  };
  return flake.identity == cell.identity ||
         (!matrix.flakes_across.empty() &&
          without_free_axes(flake.cell) == without_free_axes(cell.cell));
}

std::string Places(std::vector<Flakiness> flakes) {
  constexpr size_t kMostShown = 3;
  std::ranges::stable_sort(flakes, std::greater(), &Flakiness::times);
  std::vector<std::string> places;
  for (const Flakiness& flake : std::span(flakes).first(std::min(flakes.size(), kMostShown))) {
    places.push_back(absl::StrCat(flake.times == 1 ? "once" : Count(flake.times, "time"),
                                  flake.cell.empty() ? "" : " in [" + CellText(flake.cell) + "]"));
  }
  if (flakes.size() > kMostShown)
    places.push_back("and in " +
                     Count(static_cast<int64_t>(flakes.size() - kMostShown), "more cell"));
  return absl::StrJoin(places, ", ");
}

std::string FlakeHistory(const std::vector<Flakiness>& flakes) {
  return "flaky on the main line: " + Places(flakes);
}

// Whether `test` failed only in ways in which it has provably flaked in those cells.
bool FlakedAlike(Database& store, const CaseResult& test, int64_t row,
                 std::span<const Flakiness> flakes) {
  CaseResult seen;
  bool is_proven = false;
  for (const Flakiness& flake : flakes) {
    for (const int64_t cell : flake.proofs) {
      const std::optional<StoredCase> earlier = CaseAt(store, cell, row);
      if (!earlier) continue;
      // Most flakes have one way of failing, and then the first proof settles it.
      if (!std::exchange(is_proven, true) && FailsOnlyAsBefore(test, *earlier)) return true;
      seen.attempts.insert(seen.attempts.end(), earlier->attempts.begin(), earlier->attempts.end());
      seen.attempts.push_back(earlier->LastAttempt());
    }
  }
  return is_proven && FailsOnlyAsBefore(test, seen);
}

UnknownFlake WhyUnknown(Database& store, const CaseResult& test, int64_t row,
                        const std::vector<Flakiness>& flakes) {
  std::vector<Flakiness> alike;
  std::vector<Flakiness> unlike;
  for (const Flakiness& flake : flakes) {
    if (!flake.proofs.empty())
      (FlakedAlike(store, test, row, {&flake, 1}) ? alike : unlike).push_back(flake);
  }
  if (!alike.empty()) return {.history = FlakeHistory(alike), .is_known_elsewhere = true};
  if (!unlike.empty())
    return {.history = "on the main line it flaked with another failure: " + Places(unlike)};
  return {.history =
              "on the main line it failed between two passing commits, which proves no flake: " +
              Places(flakes)};
}

}  // namespace

void PairCells(std::span<const Axis> base_axes, GateInput& input) {
  AxesBySuite of_head = AxesOf(input.head);
  AxesBySuite of_base = AxesOf(input.base);
  if (of_head != of_base) {
    std::map<std::pair<std::string, Cell>, int64_t> heads;
    for (const CellResult& cell : input.head)
      heads.emplace(AsBothSidesSeeIt(cell, input.run->axes, of_base), cell.identity);
    // Cells paired by their defaults go first, so that they win over a match by identity alone.
    std::vector<CellResult> paired;
    std::vector<CellResult> others;
    for (CellResult& cell : input.base) {
      const auto head = heads.find(AsBothSidesSeeIt(cell, base_axes, of_head));
      if (head != heads.end()) cell.identity = head->second;
      (head != heads.end() ? paired : others).push_back(std::move(cell));
    }
    std::ranges::move(others, std::back_inserter(paired));
    input.base = std::move(paired);
  }
  std::set<int64_t> seen;
  std::erase_if(input.base,
                [&](const CellResult& cell) { return !seen.insert(cell.identity).second; });
}

void LoadCases(Database& store, GateInput& input) {
  CaseLoader loader(store, input);
  std::map<int64_t, CellResult*> base = BaseByIdentity(input);
  for (CellResult& cell : input.head) {
    const auto counterpart = base.extract(cell.identity);
    loader.Load(cell, counterpart.empty() ? nullptr : counterpart.mapped());
  }
  if (input.run->kind != RunKind::kIngested) return;
  for (const auto& [identity, undelivered] : base) loader.LoadAll(*undelivered);
}

void AddFlakes(Database& store, GateInput& input) {
  const auto for_each_troubled = [&](const auto& visit) {
    for (const CellResult& cell : input.head) {
      for (const CaseResult& test : cell.cases) {
        if (test.status == Status::kFlaky || test.status == Status::kFailed)
          visit(cell, test,
                SuiteTest(cell.suite, FindTest(store, test.path, test.name).value_or(0)));
      }
    }
  };
  std::set<SuiteTest> troubled;
  for_each_troubled(
      [&](const CellResult&, const CaseResult&, const SuiteTest& test) { troubled.insert(test); });
  const auto flakes = FindFlakes(store, troubled, input.run->revision.commit);
  for_each_troubled([&](const CellResult& cell, const CaseResult& result, const SuiteTest& test) {
    const auto found = flakes.find(test);
    if (found == flakes.end()) return;
    const std::string id = result.id();
    std::string& history = input.flake_histories[{cell.suite, id}];
    if (history.empty()) history = FlakeHistory(found->second);
    if (result.status != Status::kFlaky) return;
    std::vector<Flakiness> in_scope;
    for (const Flakiness& flake : found->second) {
      if (IsInScope(cell, flake, input.matrix)) in_scope.push_back(flake);
    }
    if (FlakedAlike(store, result, test.second, in_scope)) {
      input.known_flakes.emplace(cell.identity, id);
    } else {
      input.unknown_flakes[{cell.suite, cell.cell, id}] =
          WhyUnknown(store, result, test.second, found->second);
    }
  });
}

}  // namespace gauntlet::matrix
