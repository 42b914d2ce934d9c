// Finds the layers that a loss comes from. A layer's cost is the error of the outputs when it alone
// is narrowed and quantized, and every other layer is kept in fp32.

#ifndef ENGINE_TUNE_LAYER_COSTS_H_
#define ENGINE_TUNE_LAYER_COSTS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/tune/trials.h"

namespace gauntlet {

struct LayerCost {
  std::string layer;
  double error = 0;
};

class LayerCosts {
 public:
  // Measures on one sample, and on the outputs that miss the goal there. `layers` are in the order
  // that they run. `trials` must outlive the result.
  static absl::StatusOr<LayerCosts> Start(Trials& trials, Options options,
                                          std::vector<std::string> layers, size_t sample);

  // Whether the outputs have a NaN or an infinity that they lack with every layer kept.
  bool overflows() const;
  // The first layer that gives them one, when it and those before it are narrowed.
  absl::StatusOr<std::string> FirstOverflow();

  // Finds roughly the costliest remaining layer, by bisection with two trials a level. Nothing once
  // the remaining layers cost almost nothing.
  absl::StatusOr<std::optional<LayerCost>> Next();

 private:
  // The layers from `begin` up to `end`.
  struct Group {
    size_t begin = 0;
    size_t end = 0;
    double error = 0;
  };

  LayerCosts(Trials& trials, Options options, std::vector<std::string> layers, size_t sample)
      : trials_(&trials),
        options_(std::move(options)),
        layers_(std::move(layers)),
        sample_(sample) {}

  absl::StatusOr<Group> Measure(size_t begin, size_t end);

  Trials* trials_;
  Options options_;
  std::vector<std::string> layers_;
  size_t sample_;
  std::vector<size_t> watched_outputs_;
  double error_of_none_ = 0;
  double error_of_all_ = 0;
  std::vector<Group> open_;
};

}  // namespace gauntlet

#endif  // ENGINE_TUNE_LAYER_COSTS_H_
