#include "matrix/gate/speed.h"

#include <algorithm>
#include <cmath>

#include "matrix/base/statistics.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

std::vector<double> Logs(std::vector<double> values) {
  for (double& value : values) value = std::log(std::max(value, 1e-30));
  return values;
}

// Clamps values to within a few median deviations of the median. Otherwise one stalled process
// could widen the spread and hide a slowdown.
std::vector<double> Winsorized(std::vector<double> values) {
  const double middle = Median(values);
  std::vector<double> deviations;
  for (const double value : values) deviations.push_back(std::abs(value - middle));
  const double radius = 6 * Median(deviations);
  for (double& value : values) value = std::clamp(value, middle - radius, middle + radius);
  return values;
}

// The one-sided p-value of the head being worse.
double PValue(const Comparison& comparison) {
  if (!CanBeTested(comparison)) return 1;
  const std::vector<double> base = Winsorized(Logs(comparison.base));
  const std::vector<double> head = Winsorized(Logs(comparison.head));
  const auto base_size = static_cast<double>(base.size());
  const auto head_size = static_cast<double>(head.size());
  const double a = Variance(base) / base_size + 1e-18;
  const double b = Variance(head) / head_size + 1e-18;
  const double shift =
      std::copysign(Mean(head) - Mean(base),
                    Worsening(comparison.metric, std::exp(Mean(base)), std::exp(Mean(head))));
  return StudentTail(shift / std::sqrt(a + b),
                     (a + b) * (a + b) / (a * a / (base_size - 1) + b * b / (head_size - 1)));
}

double WorseningOf(const Comparison& comparison) {
  return Worsening(comparison.metric, Median(comparison.base), Median(comparison.head));
}

bool IsPastLimit(const Comparison& comparison, const Limits& limits) {
  const std::optional<double> limit = LimitOf(limits, comparison.metric);
  return limit && WorseningOf(comparison) > *limit;
}

}  // namespace

bool CanBeTested(const Comparison& timing) {
  return timing.base.size() >= 3 && timing.head.size() >= 3;
}

std::vector<size_t> FindRegressions(std::span<const Comparison> comparisons, const Limits& limits) {
  std::vector<size_t> found;
  std::vector<std::pair<double, size_t>> timings;
  const auto add_if_large = [&](size_t index) {
    if (IsPastLimit(comparisons[index], limits)) found.push_back(index);
  };
  for (size_t index = 0; index < comparisons.size(); ++index) {
    if (IsTiming(comparisons[index].metric)) {
      timings.emplace_back(PValue(comparisons[index]), index);
    } else {
      add_if_large(index);
    }
  }
  std::ranges::sort(timings);
  for (size_t rank = 0; rank < timings.size(); ++rank) {
    if (timings[rank].first * static_cast<double>(timings.size() - rank) > kFalseAlarmRate) break;
    add_if_large(timings[rank].second);
  }
  std::ranges::sort(found);
  return found;
}

size_t DecisiveComparison(std::span<const Comparison> latest_first, const Limits& limits) {
  std::optional<size_t> surest;
  for (size_t index = 0; index < latest_first.size(); ++index) {
    const Comparison& comparison = latest_first[index];
    if (!CanBeTested(comparison)) continue;
    if (!IsPastLimit(comparison, limits)) return surest.value_or(index);
    if (!surest || PValue(comparison) < PValue(latest_first[*surest])) surest = index;
  }
  return surest.value_or(0);
}

bool LooksSlower(const Comparison& comparison, const Limits& limits) {
  return WorseningOf(comparison) > LimitOf(limits, comparison.metric).value_or(0) / 3;
}

}  // namespace gauntlet::matrix
