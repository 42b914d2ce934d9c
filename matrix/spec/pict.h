#ifndef MATRIX_SPEC_PICT_H_
#define MATRIX_SPEC_PICT_H_

#include <string>

#include "absl/status/statusor.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

// A PICT model as a matrix with no suites and one pairwise tier. A sub-model becomes a group.
// Aliases, weights, negative values and result parameters are refused by name.
absl::StatusOr<Matrix> ParsePictModel(const std::string& text, const std::string& path);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_PICT_H_
