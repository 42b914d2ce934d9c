// Suites with `models`, which run `gauntlet check` on each model in place of a command.

#ifndef MATRIX_SPEC_MODEL_SUITE_H_
#define MATRIX_SPEC_MODEL_SUITE_H_

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/base/files.h"
#include "matrix/spec/matrix.h"

namespace gauntlet::matrix {

// A copy of the engine's axes, since the matrix does not link the engine. A test keeps the two
// equal.
inline constexpr std::array<std::string_view, 10> kEngineAxes = {
    "gpu",       "dtype",  "shapes",   "quant",  "sparse",
    "cudagraph", "fusion", "autotune", "layout", "fullgraph"};

// "logits:top1>=0.99"
struct ModelRequirement {
  static absl::StatusOr<ModelRequirement> Parse(const std::string& text);
  // Whether whatever meets this meets `other`.
  bool Implies(const ModelRequirement& other) const;

  std::string output;
  std::string metric;
  bool is_at_least = false;
  double limit = 0;
};

// Gives the suite its `run` and `framework`. It varies only over the engine's axes and those that
// its keys use as placeholders: any other is dropped, or is an error if the suite `names_its_axes`.
absl::Status CompleteModelSuite(Suite& suite, bool names_its_axes);

// Fails for an axis that every suite has dropped so, as it is probably misspelt.
absl::Status CheckModelSuitesUseAxes(const Matrix& matrix);

// The .onnx files and case folders that the glob matches, sorted, and as relative as it is. `**/`
// stands for any depth of folders.
std::vector<std::string> ModelsMatching(const Path& directory, const std::string& glob);

// The files that a bundle must carry for the suite's models, in any cell. They are each model, its
// external data, neighbours named after it such as model.onnx.data, and a case's data sets. An
// absolute glob adds nothing, since it names files on the runner.
std::set<Path> FilesOfModels(const Suite& suite, const Path& directory);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_MODEL_SUITE_H_
