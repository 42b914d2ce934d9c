// Finds steps by binary segmentation of the values' logarithms, once a series has five results. A
// clear step needs only two results after it: see IsClearStep.

#include "matrix/history/change_points.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "matrix/base/statistics.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

// The chance of a false step in one stretch of a series.
constexpr double kFalseAlarmRate = 5e-4;
constexpr size_t kLeastValues = 5;

// A few noisy values give Student's t too little to go on, even where the eye has no doubt:
//   3.4  5.8  5.3  4.7  5.0 | 28  50  30
// Such a step leaves a gap between the two sides of at least a factor of two, and wider than
// either.
bool IsClearStep(std::span<const double> logs, int cut) {
  constexpr int kNeighbours = 8;
  const auto before = logs.first(cut).last(std::min(cut, kNeighbours));
  const auto after = logs.subspan(cut).first(std::min<size_t>(logs.size() - cut, kNeighbours));
  if (before.size() < 2 || after.size() < 2 || before.size() + after.size() < kLeastValues)
    return false;
  const auto [low_before, high_before] = std::ranges::minmax(before);
  const auto [low_after, high_after] = std::ranges::minmax(after);
  return std::max(low_after - high_before, low_before - high_after) >
         std::max({std::numbers::ln2, high_before - low_before, high_after - low_after});
}

// Binary segmentation: cuts at the best place while Student's t, corrected for the choice of the
// place, says that it is real.
void Split(std::span<const double> logs, int offset, double noise, double degrees,
           std::vector<int>& cuts) {
  const auto size = static_cast<double>(logs.size());
  const double total = std::accumulate(logs.begin(), logs.end(), 0.0);
  double left = 0;
  double best_score = 0;
  int best = 0;
  for (int cut = 1; cut < std::ssize(logs); ++cut) {
    left += logs[cut - 1];
    const double score = std::abs((total - left) / (size - cut) - left / cut) /
                         std::sqrt(1.0 / cut + 1 / (size - cut));
    if (score > best_score) {
      best_score = score;
      best = cut;
    }
  }
  if (best == 0 || (2 * size * StudentTail(best_score / noise, degrees) > kFalseAlarmRate &&
                    !IsClearStep(logs, best)))
    return;
  Split(logs.first(best), offset, noise, degrees, cuts);
  cuts.push_back(offset + best);
  Split(logs.subspan(best), offset + best, noise, degrees, cuts);
}

// Estimates the noise from the differences between neighbours, since a step affects only one of
// those. The largest are left out.
double NoiseOf(std::span<const double> logs) {
  std::vector<double> gaps;
  for (size_t i = 1; i < logs.size(); ++i) gaps.push_back(std::abs(logs[i] - logs[i - 1]));
  const double far = 5 * Median(gaps);
  std::erase_if(gaps, [&](double gap) { return gap > far; });
  const double squares = std::inner_product(gaps.begin(), gaps.end(), gaps.begin(), 0.0);
  return std::max(std::sqrt(squares / static_cast<double>(2 * gaps.size())), 1e-6);
}

void FlattenSpikes(double noise, std::vector<double>& logs) {
  for (size_t i = 1; i + 1 < logs.size(); ++i) {
    const double middle =
        std::clamp(logs[i], std::min(logs[i - 1], logs[i + 1]), std::max(logs[i - 1], logs[i + 1]));
    if (std::abs(logs[i] - middle) > 3 * noise) logs[i] = middle;
  }
}

}  // namespace

std::vector<ChangePoint> FindChangePoints(std::span<const double> values, double least_share) {
  if (values.size() < kLeastValues) return {};
  std::vector<double> logs;
  for (const double value : values) logs.push_back(std::log(std::max(value, 1e-30)));
  const double noise = NoiseOf(logs);
  FlattenSpikes(noise, logs);
  std::vector<int> cuts = {0};
  Split(logs, 0, noise, 0.7 * static_cast<double>(logs.size()), cuts);
  cuts.push_back(static_cast<int>(values.size()));
  const auto level = [&](size_t stretch) {
    return Median({values.begin() + cuts[stretch], values.begin() + cuts[stretch + 1]});
  };
  std::vector<ChangePoint> points;
  for (size_t i = 1; i + 1 < cuts.size(); ++i) {
    const ChangePoint point{cuts[i], level(i - 1), level(i)};
    if (std::abs(point.after - point.before) > least_share * std::min(point.before, point.after))
      points.push_back(point);
  }
  return points;
}

}  // namespace gauntlet::matrix
