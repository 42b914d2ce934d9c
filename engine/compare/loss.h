// What an output has lost, in the metrics that a model's owner can set limits on.

#ifndef ENGINE_COMPARE_LOSS_H_
#define ENGINE_COMPARE_LOSS_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/compare/compare.h"
#include "engine/types/tensor.h"

namespace gauntlet {

enum class Metric : uint8_t { kError, kMaxAbs, kCosine, kTop1, kKl };
inline constexpr std::array<std::string_view, 5> kMetricNames = {"error", "max_abs", "cosine",
                                                                 "top1", "kl"};

inline std::string_view NameOf(Metric metric) { return kMetricNames[static_cast<int>(metric)]; }
inline bool IsBetterWhenHigher(Metric metric) {
  return metric == Metric::kCosine || metric == Metric::kTop1;
}

// The larger of two deviations: that of the whole tensor, and that without the fills and outliers
// of `expected`.
Deviation ErrorOf(const Tensor& actual, const Tensor& expected);

// The loss of one output, on one data set or on many. A row runs along the last axis.
struct Loss {
  // The worst for `error`, `max_abs` and `cosine`; the mean over the rows for `top1` and `kl`.
  double Of(Metric metric) const;
  void Add(const Loss& other);

  double error = 0;
  std::string detail;  // the worst element, or what else is wrong
  double max_abs = 0;
  double cosine = 1;
  int64_t rows = 0;
  int64_t agreeing_rows = 0;
  double summed_kl = 0;
};

// With every metric. If the error is infinite, each has its worst value.
Loss LossOf(const Tensor& actual, const Tensor& expected);

}  // namespace gauntlet

#endif  // ENGINE_COMPARE_LOSS_H_
