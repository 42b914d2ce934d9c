// Judges one model in one cell after another.

#ifndef TOOLS_CLI_ENGINE_MODEL_CHECKER_H_
#define TOOLS_CLI_ENGINE_MODEL_CHECKER_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/api/model.h"
#include "engine/check/sample_inputs.h"
#include "engine/onnx/case_dir.h"
#include "matrix/result/result.h"

namespace gauntlet::cli {

class ModelChecker {
 public:
  // For a case that has its expected outputs.
  explicit ModelChecker(ModelCase model_case);

  // A model with no data sets gets generated ones: of `sizes` if it names any, else of two sizes.
  static absl::StatusOr<ModelChecker> Load(const std::string& path, bool random_weights,
                                           const SampleSizes& sizes);

  struct Outcome {
    matrix::CaseResult result;
    Report report;
    Quantization quantization;
  };
  // An error means bad input or a broken machine. What the engine gets wrong or refuses is a
  // result.
  absl::StatusOr<Outcome> Check(Options options, std::optional<double> tolerance);

  const ModelCase& model_case() const { return case_; }
  double tolerance_of_formats() const { return tolerance_of_formats_; }

 private:
  absl::Status Survey();
  absl::Status FillExpected(DataSet& data, const Options& options);
  absl::StatusOr<std::vector<Tensor>> RunUnfused(const DataSet& data, const Options& options);
  absl::Status Run(const CompiledModel& model, double tolerance, matrix::CaseResult& result);

  ModelCase case_;
  Model model_;
  double tolerance_of_formats_ = 0;
  bool is_too_large_for_reference_ = false;
  std::set<std::string> caveats_;  // about the expected outputs that were filled in
};

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_MODEL_CHECKER_H_
