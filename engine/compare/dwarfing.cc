// Two kinds of value are large enough to hide errors in the rest:
//
// - *Fills* are -9,000 or below, 65,504, or 10^8 and above, if all others are 64 times smaller.
// - *Outliers* lie at least 16 times above nearly all others. The others must reach 2^-7, or they
//   are taken for rounding noise.

#include "engine/compare/dwarfing.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <utility>

namespace gauntlet {
namespace {

// Masks use -10000 and below, or the largest number of a type. A large positive value is more often
// a real peak, as in a spectrum, beside which there may be only rounding noise.
bool CanBeFill(double value) { return value <= -9000 || value == 65504 || value >= 1e8; }
constexpr double kGapBelowFills = 64;

// Smaller values may be rounding noise, or the tail of a softmax, which nobody reads on its own.
constexpr int kLeastCountedExponent = -7;
constexpr int kLeastCeilingExponent = -3;

// Marks the largest of the unmarked values if they are fills, and says whether it did.
bool MarkLargestFills(std::span<const double> values, std::vector<bool>& marked) {
  double top = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!marked[i] && std::fabs(values[i]) > std::fabs(top)) top = values[i];
  }
  if (!CanBeFill(top)) return false;
  // A mask that is added gives values near the fill.
  const auto is_fill = [&](double value) { return value / top > 0.5; };
  bool has_others = false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (marked[i] || is_fill(values[i])) continue;
    if (std::fabs(values[i]) > std::fabs(top) / kGapBelowFills && !CanBeFill(values[i]))
      return false;
    has_others = true;
  }
  for (size_t i = 0; has_others && i < values.size(); ++i)
    marked[i] = marked[i] || is_fill(values[i]);
  return has_others;
}

// Finds the powers of two that separate ordinary values from outliers. Above such a ceiling comes a
// nearly empty band, and then some values.
//
// In a smooth distribution, the band up to 16 times the ceiling holds about 15 times as many values
// as lie below the ceiling. It counts as empty if it holds at most a 16th as many as lie below. If
// only a few lie below, the band must be wider.
std::vector<double> CeilingsOf(std::span<const double> values, const std::vector<bool>& fills) {
  std::map<int, int64_t> by_exponent;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!fills[i] && values[i] != 0 && std::ilogb(values[i]) >= kLeastCountedExponent)
      ++by_exponent[std::ilogb(values[i])];
  }
  std::vector<double> ceilings;
  int64_t below = 0;
  for (auto bin = by_exponent.begin(); bin != by_exponent.end(); ++bin) {
    below += bin->second;
    const int ceiling = std::max(bin->first + 1, kLeastCeilingExponent);
    const int64_t width = std::max<int64_t>(4, (16 + below - 1) / below);
    int64_t in_band = 0;
    auto above = std::next(bin);
    if (above != by_exponent.end() && above->first < ceiling) continue;
    for (; above != by_exponent.end() && above->first < ceiling + width; ++above)
      in_band += above->second;
    if (above != by_exponent.end() && 16 * in_band <= below)
      ceilings.push_back(std::ldexp(1.0, ceiling));
  }
  return ceilings;
}

// A channel or row of outliers has some small values by chance. They carry its rounding error, so
// they are marked too.
void MarkStrays(int64_t row_length, std::vector<bool>& outliers) {
  const int64_t rows = std::ssize(outliers) / row_length;
  std::vector<int64_t> in_row(rows);
  std::vector<int64_t> in_column(row_length);
  for (int64_t i = 0; i < std::ssize(outliers); ++i) {
    in_row[i / row_length] += outliers[i];
    in_column[i % row_length] += outliers[i];
  }
  const auto is_nearly_all = [](int64_t count, int64_t length) {
    return length >= 4 && length - count <= std::max<int64_t>(1, length / 10);
  };
  for (int64_t i = 0; rows > 1 && row_length > 1 && i < std::ssize(outliers); ++i) {
    if (is_nearly_all(in_row[i / row_length], row_length) ||
        is_nearly_all(in_column[i % row_length], rows))
      outliers[i] = true;
  }
}

}  // namespace

std::vector<bool> FillsIn(std::span<const double> values) {
  std::vector<bool> fills(values.size());
  for (size_t i = 0; i < values.size(); ++i) fills[i] = !std::isfinite(values[i]);
  while (MarkLargestFills(values, fills)) {
  }
  return fills;
}

std::vector<std::vector<bool>> DwarfingGroupsIn(std::span<const double> values,
                                                int64_t row_length) {
  const std::vector<bool> fills = FillsIn(values);
  std::vector<std::vector<bool>> groups;
  if (std::ranges::count(fills, true) > 0) groups.push_back(fills);
  for (const double ceiling : CeilingsOf(values, fills)) {
    std::vector<bool> marked(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      marked[i] = !fills[i] && std::fabs(values[i]) >= ceiling;
    MarkStrays(row_length, marked);
    for (size_t i = 0; i < values.size(); ++i) marked[i] = marked[i] || fills[i];
    groups.push_back(std::move(marked));
  }
  return groups;
}

}  // namespace gauntlet
