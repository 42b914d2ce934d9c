// Inputs that have a default in the model, but that calls will supply.

#ifndef ENGINE_ONNX_IMPORT_OVERRIDDEN_INPUTS_H_
#define ENGINE_ONNX_IMPORT_OVERRIDDEN_INPUTS_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "engine/onnx/read/model.h"

namespace gauntlet {

// Turns these from constants into the model's last inputs.
absl::Status OverrideDefaults(OnnxModel& model, std::span<const std::string> names);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_IMPORT_OVERRIDDEN_INPUTS_H_
