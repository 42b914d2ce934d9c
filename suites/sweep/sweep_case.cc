#include "suites/sweep/sweep_case.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/check/sample_inputs.h"
#include "engine/ir/graph_error.h"
#include "engine/testing/onnx_text.h"
#include "engine/types/dtype.h"

namespace gauntlet::sweep {
namespace {

// Drawing every element of a large tensor would take longer than all the rest.
Tensor RepeatedRandom(DType dtype, const Sizes& shape, double scale, uint64_t seed) {
  constexpr int64_t kPeriod = 65'521;  // a prime, so that rows differ
  const Tensor block = RandomTensor(dtype, {std::min(kPeriod, ElementCount(shape))}, seed, scale);
  Tensor tensor = ValueOrThrow(Tensor::Zeros(dtype, shape));
  for (int64_t done = 0; done < tensor.bytes(); done += block.bytes()) {
    std::memcpy(static_cast<char*>(tensor.mutable_data()) + done, block.data(),
                std::min(block.bytes(), tensor.bytes() - done));
  }
  return tensor;
}

std::string_view TypeName(DType dtype) {
  return dtype == DType::kF16 ? "float16" : dtype == DType::kBool ? "bool" : "int64";
}

std::string Transpose(std::string_view to, std::string_view from, int rank, bool to_last) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, to_last ? axes.begin() + 2 : axes.end() - 1, axes.end());
  return absl::StrFormat("%s = Transpose <perm = [%s]> (%s)\n", to, absl::StrJoin(axes, ","), from);
}

// Its last node gives `name` in place of `y`.
void RenameResult(Case& sweep_case, const std::string& name) {
  sweep_case.nodes.replace(sweep_case.nodes.rfind("y = "), 1, name);
  sweep_case.nodes += "\n";
}

}  // namespace

Case WithChannelsLast(Case image_case) {
  const int rank = static_cast<int>(image_case.inputs[0].shape.size());
  RenameResult(image_case, "first");
  for (Input& input : image_case.inputs) {
    if (std::ssize(input.shape) != rank) continue;
    image_case.nodes.insert(0, Transpose(input.name, input.name + "_last", rank, false));
    input.name += "_last";
    std::rotate(input.shape.begin() + 1, input.shape.begin() + 2, input.shape.end());
  }
  image_case.nodes += Transpose("y", "first", rank, true);
  return image_case;
}

Case BetweenConvolutions(Case image_case, int64_t channels) {
  const size_t rank = image_case.inputs[0].shape.size();
  const auto convolution = [&](const std::string& to, const std::string& from, int64_t width) {
    Sizes& shape = image_case.weights["w_" + to] = Sizes(rank, 1);
    shape[0] = shape[1] = width;
    return absl::StrFormat("[%s_%s] %s = Conv(%s, w_%s)\n", kSurroundings, to, to, from, to);
  };
  RenameResult(image_case, "inner");
  for (Input& input : image_case.inputs) {
    if (input.shape.size() != rank) continue;
    image_case.nodes.insert(0, convolution(input.name, input.name + "_outer", input.shape[1]));
    input.name += "_outer";
  }
  image_case.nodes += convolution("y", "inner", channels);
  image_case.name += "_after_conv";
  return WithChannelsLast(std::move(image_case));
}

absl::StatusOr<std::shared_ptr<const Program>> ProgramOf(const Case& sweep_case) {
  TextModelOptions parts;
  for (const auto& [name, shape] : sweep_case.weights) {
    const auto fan_in = static_cast<double>(ElementCount(shape)) / static_cast<double>(shape[0]);
    parts.initializers[name] =
        RepeatedRandom(DType::kF16, shape, 1 / std::sqrt(fan_in), parts.initializers.size());
  }
  const auto declare = [](std::string* out, const Input& input) {
    absl::StrAppendFormat(out, "%s[%s] %s", TypeName(input.dtype), absl::StrJoin(input.shape, ","),
                          input.name);
  };
  return ProgramFromText(absl::StrFormat("%s (%s) => (%s[] y) {\n%s\n}", sweep_case.name,
                                         absl::StrJoin(sweep_case.inputs, ", ", declare),
                                         TypeName(sweep_case.result), sweep_case.nodes),
                         parts);
}

std::vector<Tensor> InputsOf(const Case& sweep_case) {
  std::vector<Tensor> inputs;
  inputs.reserve(sweep_case.inputs.size());
  for (const Input& input : sweep_case.inputs)
    inputs.push_back(RepeatedRandom(input.dtype, input.shape, input.scale, 100 + inputs.size()));
  return inputs;
}

}  // namespace gauntlet::sweep
