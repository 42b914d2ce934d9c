// Inputs that become weights in the caller's memory.

#ifndef ENGINE_ONNX_IMPORT_WEIGHT_INPUTS_H_
#define ENGINE_ONNX_IMPORT_WEIGHT_INPUTS_H_

#include <span>

#include "absl/status/status.h"
#include "engine/onnx/read/model.h"
#include "engine/types/options.h"

namespace gauntlet {

// Moves each from the model's inputs to its constants, and lists it among its shared weights.
absl::Status ShareWeights(OnnxModel& model, std::span<const WeightInput> weights);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_IMPORT_WEIGHT_INPUTS_H_
