// From ONNX's messages to the plain form.

#ifndef ENGINE_ONNX_MODEL_READER_H_
#define ENGINE_ONNX_MODEL_READER_H_

#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/onnx/external_data.h"
#include "engine/onnx/model.h"

namespace gauntlet {

inline constexpr int kNewestOpset = 26;

struct ReadOptions {
  // Whether an operator is lowered directly. Others need a function body.
  bool (*has_lowering)(std::string_view op) = nullptr;
  ExternalData* external = nullptr;
  bool random_weights = false;
};

// Refuses a model with unsupported operators, listing them all with their nodes.
absl::StatusOr<OnnxModel> ReadModel(std::string_view bytes, const ReadOptions& options);

bool HasFunctionBody(const std::string& op, int opset);

// The body that ONNX defines for the node's operator, as a model with the node's inputs and
// outputs.
absl::StatusOr<OnnxModel> ReadFunctionBody(const OnnxNode& node,
                                           std::span<const std::optional<TensorType>> input_types,
                                           const ReadOptions& options);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_MODEL_READER_H_
