#include "matrix/gate/gate_metrics.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "matrix/base/text.h"
#include "matrix/gate/companions.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

void FindUnusableMetrics(Database& store, GateInput& input) {
  const std::map<int64_t, CellResult*> base = BaseByIdentity(input);
  std::vector<std::string> lost;
  for (const CellResult& cell : input.head) {
    const CellResult* before = base.contains(cell.identity) ? base.at(cell.identity) : nullptr;
    const auto passed = [&](int64_t test) {
      return StatusAt(store, cell.row, test) == Status::kPassed ||
             StatusAt(store, cell.row, test) == Status::kFlaky;
    };
    std::set<std::pair<int64_t, std::string>> unusable;
    for (const BadMetric& bad : BadMetricsOf(store, cell.row)) {
      if (!passed(bad.test)) continue;
      unusable.emplace(bad.test, bad.name);
      const std::vector<double> samples = before != nullptr
                                              ? SamplesAt(store, before->row, bad.test, bad.name)
                                              : std::vector<double>();
      input.unusable_metrics.push_back(
          {cell.suite, cell.cell, TestIdAt(store, bad.test), bad.name, bad.value,
           samples.empty() ? std::nullopt : std::optional(Median(samples))});
    }
    if (before == nullptr || before->evidence != cell.evidence) continue;
    ForEachMetric(store, before->row, [&](int64_t test, const std::string& metric, const auto&) {
      if (SamplesAt(store, cell.row, test, metric).empty() && passed(test) &&
          !unusable.contains({test, metric}))
        lost.push_back(absl::StrCat(metric, " of ", TestIdAt(store, test)));
    });
  }
  if (!lost.empty())
    input.notes.push_back(absl::StrCat("The head no longer reports ",
                                       Count(std::ssize(lost), "metric"), " of the base, such as ",
                                       lost[0], "."));
}

enum class MetricKind { kTimings, kOthers };

// Those of the head's passing tests, but for any that is new beside a result of the base.
int CountTimings(Database& store, GateInput& input) {
  const std::map<int64_t, CellResult*> base = BaseByIdentity(input);
  int timings = 0;
  for (const CellResult& cell : input.head) {
    if (cell.evidence != Evidence::kRan) continue;
    const CellResult* before = base.contains(cell.identity) ? base.at(cell.identity) : nullptr;
    const bool is_known = before != nullptr && before->evidence == Evidence::kRan;
    ForEachMetric(store, cell.row, [&](int64_t test, const std::string& metric, const auto&) {
      timings += IsTiming(metric) && StatusAt(store, cell.row, test) == Status::kPassed &&
                 (!is_known || !SamplesAt(store, before->row, test, metric).empty());
    });
  }
  return timings;
}

// The metrics of one kind that both sides have.
std::vector<Comparison> Compare(Database& store, std::span<const CellResult> base,
                                std::span<const CellResult> head, MetricKind kind) {
  std::vector<Comparison> comparisons;
  std::map<int64_t, const CellResult*> before;
  for (const CellResult& cell : base) before.emplace(cell.identity, &cell);
  for (const CellResult& cell : head) {
    const auto found = before.find(cell.identity);
    if (found == before.end() || found->second->evidence != cell.evidence) continue;
    ForEachMetric(
        store, cell.row, [&](int64_t test, const std::string& metric, std::vector<double> samples) {
          std::vector<double> earlier = SamplesAt(store, found->second->row, test, metric);
          if (earlier.empty() || StatusAt(store, cell.row, test) != Status::kPassed) return;
          if (IsTiming(metric) != (kind == MetricKind::kTimings)) return;
          comparisons.push_back({cell.suite, cell.cell, TestIdAt(store, test), metric,
                                 std::move(earlier), std::move(samples)});
        });
  }
  return comparisons;
}

// Adds one comparison for each timing and device. Returns how many of the head's it can judge.
int64_t AddTimings(Database& store, std::span<const TimedCell> timed, GateInput& input) {
  using Timing = std::tuple<int64_t, std::string, std::string>;  // cell identity, test and metric
  std::map<std::pair<Timing, std::string>, std::vector<Comparison>> by_timing_and_device;
  for (const auto& [base, head] : timed) {
    for (Comparison& one : Compare(store, {&base, 1}, {&head, 1}, MetricKind::kTimings)) {
      const Timing timing = {head.identity, one.test, one.metric};
      by_timing_and_device[{timing, head.device}].push_back(std::move(one));
    }
  }
  std::set<int64_t> planned;
  for (const CellResult& cell : input.head) planned.insert(cell.identity);
  const Limits& limits = input.matrix.limits;
  const auto is_slower = [&](const Comparison& one) {
    return !FindRegressions({&one, 1}, limits).empty();
  };
  std::set<Timing> judged;
  std::vector<std::string> lifted;
  for (const auto& [key, comparisons] : by_timing_and_device) {
    const Comparison& decisive = comparisons[DecisiveComparison(comparisons, limits)];
    input.comparisons.push_back(decisive);
    if (CanBeTested(decisive) && planned.contains(std::get<0>(key.first))) judged.insert(key.first);
    const auto slower = std::ranges::find_if(comparisons, is_slower);
    if (slower == comparisons.end() || is_slower(decisive)) continue;
    lifted.push_back(
        absl::StrCat(slower->test, ": ",
                     DescribeChange(slower->metric, Median(slower->base), Median(slower->head))));
  }
  if (!lifted.empty()) {
    input.notes.push_back(absl::StrCat("A later comparison did not bear out ",
                                       Count(std::ssize(lifted), "slowdown"),
                                       " of an earlier one, such as ", lifted[0], "."));
  }
  return std::ssize(judged);
}

}  // namespace

std::map<int64_t, CellResult*> BaseByIdentity(GateInput& input) {
  std::map<int64_t, CellResult*> base;
  for (CellResult& cell : input.base) base.emplace(cell.identity, &cell);
  return base;
}

void AddMetrics(Database& store, const std::string& base_commit, const RunInfo& head,
                GateInput& input) {
  FindUnusableMetrics(store, input);
  const int timings = CountTimings(store, input);
  input.comparisons = Compare(store, input.base, input.head, MetricKind::kOthers);
  const std::vector<TimedCell> timed = TimedCells(store, base_commit, head);
  const int64_t judged = AddTimings(store, timed, input);
  if (timings > judged) {
    input.notes.push_back(absl::StrCat(
        "Speed was not judged (", Count(timings - judged, "timing"), "): that takes ",
        timed.empty()
            ? "`run --against` or `bundle --against`, which time both sides in turn."
            : "three rounds that pass on both sides, on a machine that is fit for the cell."));
  }
}

}  // namespace gauntlet::matrix
