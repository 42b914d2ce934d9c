// Reads one entry of a matrix file's `suites`.

#ifndef MATRIX_SPEC_SUITE_READER_H_
#define MATRIX_SPEC_SUITE_READER_H_

#include <vector>

#include "matrix/spec/matrix.h"
#include "matrix/spec/yaml_node.h"

namespace gauntlet::matrix {

// `all_axes` are the file's.
absl::StatusOr<Suite> ReadSuiteOf(const YamlNode& node, const std::vector<Axis>& all_axes);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_SUITE_READER_H_
