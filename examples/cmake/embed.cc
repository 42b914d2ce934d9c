// Runs a BERT on eight tokens, and prints the size and the first value of each output.

#include <algorithm>
#include <iostream>

#include "engine/api/model.h"

namespace {

absl::Status Embed(const std::string& path) {
  const absl::StatusOr<gauntlet::Model> model = gauntlet::Model::Load(path);
  if (!model.ok()) return model.status();
  const absl::StatusOr<gauntlet::CompiledModel> compiled = model->Compile();
  if (!compiled.ok()) return compiled.status();

  // Ones serve as the tokens, their mask and their types.
  absl::StatusOr<gauntlet::Tensor> ones = gauntlet::Tensor::Zeros(gauntlet::DType::kI64, {1, 8});
  if (!ones.ok()) return ones.status();
  std::ranges::fill(ones->mutable_values<int64_t>(), 1);
  const std::vector<gauntlet::Tensor> inputs(model->input_names().size(), *ones);

  const absl::StatusOr<std::vector<gauntlet::Tensor>> outputs = compiled->NewContext().Run(inputs);
  if (!outputs.ok()) return outputs.status();
  for (size_t i = 0; i < outputs->size(); ++i) {
    const std::span<const float> values = (*outputs)[i].values<float>();
    std::cout << model->output_names()[i] << ": " << values.size() << " values from " << values[0]
              << ", on " << compiled->report().device << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Embed(argv[1]) : absl::InvalidArgumentError("usage: embed MODEL.onnx");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 2;
}
