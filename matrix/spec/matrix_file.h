#ifndef MATRIX_SPEC_MATRIX_FILE_H_
#define MATRIX_SPEC_MATRIX_FILE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

// Errors start with "PATH:LINE: ".
absl::StatusOr<Matrix> ParseMatrix(const std::string& text, const std::string& path);

// The nearest gauntlet.yaml or matrix/gauntlet.yaml, from the current folder upward.
std::optional<std::string> FindMatrixFile();

// Reads a matrix file or a PICT model. An empty path means FindMatrixFile().
absl::StatusOr<Matrix> LoadMatrix(const std::string& path);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_MATRIX_FILE_H_
