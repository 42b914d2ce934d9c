// The library converts any number to any integer type, which wraps or is undefined.

#ifndef MATRIX_RESULT_JSON_INTEGER_H_
#define MATRIX_RESULT_JSON_INTEGER_H_

#include <limits>
#include <string>

#include "matrix/result/json.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {

inline constexpr int kMaxShards = 10'000;

// Throws Json::exception, which names it, unless it is a number in that range.
template <typename Integer = int>
Integer IntegerOf(const Json& json, const std::string& name,
                  Integer least = std::numeric_limits<int>::min(),
                  Integer most = std::numeric_limits<int>::max()) {
  const double number = json;
  if (!(number >= static_cast<double>(least) && number <= static_cast<double>(most)))
    throw Json::other_error::create(0, name + " is out of range", nullptr);
  return static_cast<Integer>(number);
}

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_JSON_INTEGER_H_
