#include "engine/reference/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "engine/base/dtype.h"
#include "engine/base/elements.h"

namespace gauntlet {
namespace {

template <typename T, typename IsClose>
std::optional<std::string> FirstElement(const std::vector<T>& actual,
                                        const std::vector<T>& expected, IsClose is_close) {
  const auto [got, wanted] = std::ranges::mismatch(actual, expected, is_close);
  if (got == actual.end()) return {};
  return absl::StrCat("element ", got - actual.begin(), " is ", *got, ", not ", *wanted,
                      " (off by ", static_cast<double>(*got) - static_cast<double>(*wanted), ")");
}

std::optional<std::string> Difference(const Tensor& actual, const Tensor& expected,
                                      const Allowance& allowance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return absl::StrCat("it is ", TypeText(actual.dtype(), actual.shape()), ", not ",
                        TypeText(expected.dtype(), expected.shape()));
  }
  if (!IsFloat(expected.dtype())) {
    return FirstElement(ToVector<int64_t>(actual), ToVector<int64_t>(expected), std::equal_to<>());
  }
  const std::vector<double> wanted = ToVector<double>(expected);
  double largest = 0;
  for (double value : wanted)
    largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  const double floor = allowance.absolute + allowance.of_largest * largest;
  return FirstElement(ToVector<double>(actual), wanted, [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= floor + allowance.relative * std::abs(b);
  });
}

}  // namespace

std::optional<std::string> FirstDifference(std::span<const Tensor> actual,
                                           std::span<const Tensor> expected,
                                           const Allowance& allowance) {
  if (actual.size() != expected.size()) {
    return absl::StrCat("there are ", actual.size(), " outputs, not ", expected.size());
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (const auto difference = Difference(actual[i], expected[i], allowance)) {
      return absl::StrCat("output ", i, ": ", *difference);
    }
  }
  return {};
}

}  // namespace gauntlet
