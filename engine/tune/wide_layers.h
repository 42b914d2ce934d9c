// `--keep-fp32 auto`: a small set of layers that, left in fp32, let a cell meet its goal.

#ifndef ENGINE_TUNE_WIDE_LAYERS_H_
#define ENGINE_TUNE_WIDE_LAYERS_H_

#include <string>
#include <vector>

#include "engine/tune/trials.h"

namespace gauntlet {

struct WideLayers {
  std::vector<std::string>
      layers;            // none if none are needed, or if only all, or not even all, would do
  std::string decision;  // for the report
};

// `layers` are in the order that they run. The goal is met on all the samples of `trials`.
absl::StatusOr<WideLayers> ChooseWideLayers(Trials& trials, const Options& options,
                                            const std::vector<std::string>& layers);

}  // namespace gauntlet

#endif  // ENGINE_TUNE_WIDE_LAYERS_H_
