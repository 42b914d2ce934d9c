// Whether two failures are the same one. sameness.cc has the rules.

#ifndef MATRIX_HISTORY_SAMENESS_H_
#define MATRIX_HISTORY_SAMENESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

struct Likeness {
  bool same = false;
  bool wandered = false;  // it is the same tolerance check, with other numbers
  // The lines in which they differ, each starting with "base: " or "head: ".
  std::vector<std::string> differences;
};

// The failure is the same if the base has every symptom of the head. So mending one of two failing
// subtests is not a new failure.
Likeness CompareFailures(const Attempt& base, const Attempt& head);

// The lines of a message that say what went wrong. pytest marks them with "E", amid the test's
// source.
std::string Essence(std::string_view message);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_SAMENESS_H_
