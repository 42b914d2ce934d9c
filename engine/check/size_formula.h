// The formulas that exporters write as names of dimensions, such as "((height - 1)//2) + 1".

#ifndef ENGINE_CHECK_SIZE_FORMULA_H_
#define ENGINE_CHECK_SIZE_FORMULA_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gauntlet {

// Knows + - * / //, brackets, and ceil, floor, min and max in their usual spellings. Gives nothing
// for other text.
std::optional<int64_t> EvaluateSizeFormula(
    std::string_view text, const std::function<int64_t(const std::string&)>& size_of);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_SIZE_FORMULA_H_
