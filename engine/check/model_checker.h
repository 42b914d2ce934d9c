// Judges one model under one set of options after another.

#ifndef ENGINE_CHECK_MODEL_CHECKER_H_
#define ENGINE_CHECK_MODEL_CHECKER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/check/measured_cell.h"
#include "engine/check/oracle.h"

namespace gauntlet {

struct CheckResult {
  enum class Verdict : uint8_t { kPassed, kFailed, kRefused };

  Verdict verdict = Verdict::kPassed;
  std::string message;             // why it failed, or was refused; further lines say what to do
  std::optional<Failure> failure;  // unless it failed before it gave outputs
  // If it computed values: the error, which may be infinite, and each metric that is required. Each
  // is of the worst output.
  std::map<Metric, double> losses;
  std::optional<double> latency_ms;
  std::string timed_data_set;
  std::vector<std::string> timed_inputs;  // such as "f32[8,256]"
  double seconds = 0;
  bool is_too_large_to_interpret = false;
  bool has_expected_outputs = false;  // if not, the reference supplied them

  bool has_model = false;  // whether the options were accepted, so that the rest is filled in
  Report report;
  Counters counters;
  Options options;        // with what each `auto` chose
  bool is_tuned = false;  // an `auto` chose something, so repeating the cell needs a recipe
};

struct CheckEffort {
  bool finds_wide_layers = false;
  bool diagnoses = true;
  bool measures_latency = true;
};

class ModelChecker {
 public:
  // `data_sets` is not empty. `auto` tunes on `samples`, or on the data sets if there are no
  // samples.
  ModelChecker(std::shared_ptr<const Program> program, DataSets data_sets, DataSets samples,
               Criteria criteria)
      : oracle_(std::move(program), std::move(data_sets), std::move(criteria)),
        samples_(std::move(samples)) {}

  // An error means bad input or a broken machine. What the engine gets wrong or refuses is a
  // result.
  absl::StatusOr<CheckResult> Check(const Options& cell, const CheckEffort& effort,
                                    const ShowActivity& show);

  Oracle& oracle() { return oracle_; }

 private:
  class Attempt;

  Oracle oracle_;
  const DataSets samples_;
};

}  // namespace gauntlet

#endif  // ENGINE_CHECK_MODEL_CHECKER_H_
