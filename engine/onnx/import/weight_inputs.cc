#include "engine/onnx/import/weight_inputs.h"

#include <algorithm>

#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

bool Fits(const std::vector<DeclaredAxis>& declared, std::span<const int64_t> shape) {
  return std::ranges::equal(declared, shape, [](const DeclaredAxis& axis, int64_t size) {
    return axis.size.value_or(size) == size;
  });
}

absl::Status Share(OnnxModel& model, const WeightInput& weight) {
  OnnxGraph& graph = model.graph;
  const auto declared =
      std::ranges::find(graph.declared_inputs, weight.name, &DeclaredTensor::name);
  if (declared == graph.declared_inputs.end()) return BadInput("the model has no such input");
  const DType dtype = declared->dtype.value();
  ABSL_RETURN_IF_ERROR(CheckedBytes(dtype, weight.shape).status());
  if (declared->shape && !Fits(*declared->shape, weight.shape))
    return BadInput(TypeText(dtype, weight.shape), " is not the shape that the model declares");
  const auto id = graph.inputs.begin() + (declared - graph.declared_inputs.begin());
  model.constants[*id] = {.kind = OnnxConstant::Kind::kShared,
                          .dtype = dtype,
                          .shape = weight.shape,
                          .shared_index = static_cast<int>(model.shared_weights.size())};
  std::vector<DeclaredAxis> axes;
  for (const int64_t size : weight.shape) axes.push_back({.size = size});
  model.shared_weights.push_back({weight.name, dtype, std::move(axes)});
  graph.inputs.erase(id);
  graph.declared_inputs.erase(declared);
  return absl::OkStatus();
}

}  // namespace

absl::Status ShareWeights(OnnxModel& model, std::span<const WeightInput> weights) {
  for (const WeightInput& weight : weights)
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("weight '", weight.name, "'"), Share(model, weight)));
  return absl::OkStatus();
}

}  // namespace gauntlet
