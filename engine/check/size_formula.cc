#include "engine/check/size_formula.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace gauntlet {
namespace {

// Bounds the recursion.
constexpr size_t kLongestFormula = 512;

// NaN stands for text that is no formula.
class FormulaReader {
 public:
  FormulaReader(std::string_view text, const std::function<int64_t(const std::string&)>& size_of)
      : rest_(text), size_of_(size_of) {}

  double Whole() {
    const double value = Sum();
    return absl::StripAsciiWhitespace(rest_).empty() ? value : NAN;
  }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  double Sum() {
    for (double value = Product();;) {
      if (Take("+")) {
        value += Product();
      } else if (Take("-")) {
        value -= Product();
      } else {
        return value;
      }
    }
  }

  double Product() {
    for (double value = Factor();;) {
      if (Take("*")) {
        value *= Factor();
      } else if (Take("//")) {
        value = std::floor(value / Factor());
      } else if (Take("/")) {
        value /= Factor();
      } else {
        return value;
      }
    }
  }

  // A hyphen between letters is part of a name, as in "batch-size". Exporters put spaces around a
  // minus.
  std::string Word() {
    const auto is_letter = [&](size_t i) {
      return i < rest_.size() && absl::ascii_isalpha(rest_[i]);
    };
    size_t length = 0;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      const bool is_hyphen =
          c == '-' && length > 0 && is_letter(length - 1) && is_letter(length + 1);
      if (!absl::ascii_isalnum(c) && c != '_' && !is_hyphen) break;
    }
    std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return word;
  }

  double Factor() {
    if (Take("-")) return -Factor();
    const std::string word = Word();
    if (Take("(")) return Call(absl::AsciiStrToLower(word));
    int64_t number = 0;
    if (word.empty()) return NAN;
    return static_cast<double>(absl::SimpleAtoi(word, &number) ? number : size_of_(word));
  }

  double Call(const std::string& function) {
    double value = Sum();
    while (Take(",")) {
      const double next = Sum();
      if (function == "min" || function == "max") {
        value = function == "min" ? std::min(value, next) : std::max(value, next);
      } else {
        value = absl::EndsWith(function, "div") ? value / next : NAN;
      }
    }
    if (!Take(")")) return NAN;
    if (absl::StartsWith(function, "ceil")) return std::ceil(value);
    return absl::StartsWith(function, "floor") ? std::floor(value) : value;
  }

  std::string_view rest_;
  const std::function<int64_t(const std::string&)>& size_of_;
};

}  // namespace

std::optional<int64_t> EvaluateSizeFormula(
    std::string_view text, const std::function<int64_t(const std::string&)>& size_of) {
  const double value = text.size() <= kLongestFormula ? FormulaReader(text, size_of).Whole() : NAN;
  return value >= 0 && value < 0x1p53 ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

}  // namespace gauntlet
