// What is known of a model apart from any cell: its expected outputs, and whether it gives them.

#ifndef ENGINE_CHECK_ORACLE_H_
#define ENGINE_CHECK_ORACLE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/api/model.h"
#include "engine/cases/data_sets.h"
#include "engine/check/small_values.h"
#include "engine/check/survey.h"
#include "engine/check/verdict.h"
#include "engine/tune/output_cache.h"
#include "engine/tune/trials.h"

namespace gauntlet {

// Some minutes of the evaluator's time, in multiply-adds.
inline constexpr double kMostReferenceWork = 1e11;
// The same limit for the CPU back end.
inline constexpr double kMostCpuWork = 2e12;

class Oracle {
 public:
  Oracle(std::shared_ptr<const Program> program, DataSets data_sets, Criteria criteria);

  const std::shared_ptr<const Program>& program() const { return program_; }
  const Model& model() const { return model_; }
  const DataSets& data_sets() const { return data_sets_; }
  const Criteria& criteria() const { return criteria_; }
  // What makes the verdicts so far weaker than they look.
  const std::set<std::string>& caveats() const { return caveats_; }

  // Whether any data set that was read so far has outputs of its own.
  bool has_expected_outputs() const { return has_expected_outputs_; }

  // A model too large for the reference is compared with an unfused run. That run is on the CPU
  // until this names a GPU.
  void UseDeviceOf(const Options& trial);

  absl::StatusOr<const Survey*> SurveyOf(size_t data_set);
  // The data set with expected outputs: its own, or else the reference's.
  absl::StatusOr<DataSet> Read(size_t data_set);
  // The error allowed to the model in its own types. The data set must have been surveyed.
  double ToleranceOf(size_t data_set, size_t output, DType dtype) const;
  // How an output in the model's own types has lost its small values, if it has.
  absl::StatusOr<std::optional<std::string>> DescribeLostSmallValues(size_t data_set,
                                                                     const DataSet& data,
                                                                     size_t output,
                                                                     const Tensor& actual);

  // The first part of the verdict. It is decided once.
  absl::StatusOr<std::optional<Failure>> JudgeModel(const ShowActivity& show);
  // Makes that judgement unnecessary. Call it once a cell in the model's own types has given all
  // the expected outputs.
  void NoteModelIsRight() { is_model_judged_ = true; }

  // For a model that is too large for the reference: its outputs with no fusion.
  absl::StatusOr<std::vector<Tensor>> RunUnfused(const DataSet& data, Options options);

 private:
  absl::StatusOr<std::optional<Failure>> JudgeModelOn(size_t data_set,
                                                      std::map<std::string, Context>& contexts);
  absl::StatusOr<std::optional<Failure>> FailureOfModel(size_t data_set, const DataSet& data,
                                                        std::span<const Tensor> outputs);
  // Only for an f32 model that the reference can run.
  bool CanMeasureNoise(size_t data_set) const;
  absl::StatusOr<RoundingNoise> NoiseOf(size_t data_set, const DataSet& data, size_t output);
  absl::Status AllowForCancellation(size_t data_set, const DataSet& data);

  const std::shared_ptr<const Program> program_;
  const Model model_;
  const DataSets data_sets_;
  const Criteria criteria_;
  Options plain_{.gpu = "cpu"};
  std::map<size_t, Survey> surveys_;
  std::map<size_t, std::vector<RoundingNoise>> noise_;
  std::map<std::pair<size_t, size_t>, double> wider_tolerances_;  // by data set and output
  OutputCache expected_;
  std::set<std::string> caveats_;
  bool has_expected_outputs_ = false;
  bool is_model_judged_ = false;
  std::optional<Failure> model_failure_;
};

}  // namespace gauntlet

#endif  // ENGINE_CHECK_ORACLE_H_
