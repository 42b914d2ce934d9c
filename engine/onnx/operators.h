// Which ONNX operators there are, and how each is supported.

#ifndef ENGINE_ONNX_OPERATORS_H_
#define ENGINE_ONNX_OPERATORS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gauntlet {

enum class OperatorSupport : uint8_t { kNone, kDirect, kFunctionBody };

// ONNX's own up to the newest supported opset, and those of other domains that are supported.
std::map<std::string, OperatorSupport> AllOperators();

// The operator of each node of the model's main graph, named as in AllOperators.
absl::StatusOr<std::vector<std::string>> OperatorsOfModel(const std::string& path);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_OPERATORS_H_
