// Measures what a model loses on samples, under one set of options after another.

#ifndef ENGINE_TUNE_TRIALS_H_
#define ENGINE_TUNE_TRIALS_H_

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/api/model.h"
#include "engine/cases/data_sets.h"
#include "engine/compare/goal.h"
#include "engine/tune/output_cache.h"

namespace gauntlet {

// Is told, often, what is being worked on.
using ShowActivity = std::function<void(std::string_view activity)>;

// Options that compute the cell's types and scheme quickly: on its own device if that is here, and
// else on the CPU.
Options TrialOptionsOf(Options cell, Evidence evidence);
// The model in its own types, unquantized, on the same device.
Options PlainOptionsOf(const Options& trial);

// Whether the options name a scheme that no layer of the compiled model got.
bool QuantizesNothing(const Options& options, const Report& report);

struct TrialOutcome {
  std::vector<Loss> losses;    // by output, over all the samples
  std::vector<double> shares;  // by sample, as they were given: Goal::ShareUsedBy
  size_t worst_sample = 0;
  bool quantizes_nothing = false;
};

class Trials {
 public:
  // Outputs are compared with what the model gives under `baseline`. If that is plain, a sample's
  // own expected outputs take their place. `samples` must outlive this.
  Trials(Model model, const DataSets& samples, Goal goal, Options baseline, ShowActivity show)
      : model_(std::move(model)),
        samples_(samples),
        goal_(std::move(goal)),
        baseline_(std::move(baseline)),
        show_(std::move(show)) {}

  const Goal& goal() const { return goal_; }
  std::vector<size_t> AllSamples() const;

  absl::StatusOr<TrialOutcome> Run(const Options& options, std::span<const size_t> samples);

 private:
  absl::StatusOr<std::vector<Tensor>> ExpectedOf(size_t sample, const DataSet& data);

  const Model model_;
  const DataSets& samples_;
  const Goal goal_;
  const Options baseline_;
  const ShowActivity show_;
  std::optional<Context> baseline_context_;
  OutputCache expected_;
  int count_ = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TUNE_TRIALS_H_
