#include "matrix/history/metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace gauntlet::matrix {
namespace {

// Such as cosine, top1 or val_top5.
bool IsAgreement(std::string_view metric) {
  const std::string_view word = metric.substr(metric.find_last_of("_./") + 1);
  int count = 0;
  return word == "cosine" || (word.starts_with("top") && absl::SimpleAtoi(word.substr(3), &count));
}

}  // namespace

double Worsening(std::string_view metric, double before, double after) {
  if (IsRate(metric)) std::swap(before, after);
  if (IsAgreement(metric)) {
    before = -before;
    after = -after;
  }
  // Errors at the level of float32's rounding are all alike.
  if (metric == "error") {
    before = std::max(before, 1e-6);
    after = std::max(after, 1e-6);
  }
  if (before == after) return 0;
  return before == 0 ? std::copysign(std::numeric_limits<double>::infinity(), after)
                     : (after - before) / std::abs(before);
}

std::optional<double> LimitOf(const Limits& limits, const std::string& metric) {
  if (const auto given = limits.find(metric); given != limits.end()) return given->second;
  if (metric == "compile_ms" || metric == "first_result_ms") return 0.15;
  if (metric == "error") return 0.5;
  if (metric == "recompiles" || metric == "graph_breaks" || metric == "without_expected_outputs")
    return 0;
  if (metric == "peak_memory_bytes" || IsTiming(metric)) return 0.05;
  return std::nullopt;
}

std::string DescribeChange(std::string_view metric, double before, double after) {
  const std::string share =
      before > 0 ? absl::StrFormat(" (%+.0f%%)", 100 * (after / before - 1)) : "";
  return absl::StrFormat("%s %.4g -> %.4g%s", metric, before, after, share);
}

}  // namespace gauntlet::matrix
