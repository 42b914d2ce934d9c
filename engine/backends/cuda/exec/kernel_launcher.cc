#include "engine/backends/cuda/exec/kernel_launcher.h"

#include <algorithm>
#include <array>
#include <climits>

#include "absl/container/inlined_vector.h"
#include "engine/backends/cuda/lower/lower_step.h"

namespace gauntlet::cuda {
namespace {

using Kind = KernelArgument::Kind;

uint32_t ParameterBytesOf(Kind kind) {
  if (kind == Kind::kTensorMap) return sizeof(CUtensorMap);
  return kind == Kind::kInt32 || kind == Kind::kFloat || kind == Kind::kStepNumber ? 4 : 8;
}

// A tensor map without its address.
struct MapGeometry {
  size_t argument = 0;
  TiledTensor tensor;
};

MapGeometry GeometryOf(const KernelLaunch& launch, size_t argument, const Bindings& bindings) {
  const KernelArgument& map = launch.arguments[argument];
  const std::vector<int64_t> shape = Evaluate(map.shape, bindings);
  const std::vector<int64_t> strides = Evaluate(map.strides, bindings);
  TiledTensor tensor{.rank = static_cast<int>(shape.size()),
                     .box = {kPanelColumns, static_cast<uint32_t>(map.panel_rows), 1, 1, 1},
                     .has_windows = !map.windows.empty()};
  for (int i = 0; i < tensor.rank; ++i) {
    const int axis = tensor.rank - 1 - i;
    // The driver checks sizes and strides even for an empty tensor or an axis of size 1, so give it
    // valid ones.
    tensor.sizes[i] = std::max<int64_t>(shape[axis], 1);
    if (i == 0) continue;
    tensor.byte_strides[i - 1] = shape[axis] > 1 ? std::max<int64_t>(2 * strides[axis], 16) : 16;
    if (!tensor.has_windows || axis == 0) continue;
    const WindowStarts& starts = map.windows[axis - 1];
    tensor.lower[i - 1] = static_cast<int>(starts.lower);
    tensor.upper[i - 1] = static_cast<int>(starts.upper);
    tensor.steps[i] = static_cast<uint32_t>(starts.step);
  }
  return {argument, tensor};
}

}  // namespace

absl::StatusOr<Launch> PrepareKernel(const Device& device, const LoadedKernel& kernel,
                                     const KernelLaunch& launch, const Bindings& bindings,
                                     int step_number) {
  const int64_t blocks = Evaluate(launch.blocks, bindings);
  if (blocks == 0) return Launch();
  if (blocks > INT_MAX)
    return Refusal(launch.source.name, " would need ", blocks,
                   " blocks, and a grid has at most 2^31 - 1");
  // Each parameter gets a 64-bit word. The driver reads only the bytes that it needs, which on x86
  // are the first.
  std::vector<int64_t> words;
  words.reserve(launch.arguments.size());
  std::vector<uint32_t> parameter_bytes;
  parameter_bytes.reserve(launch.arguments.size());
  std::vector<MapGeometry> geometries;
  for (const KernelArgument& argument : launch.arguments) {
    parameter_bytes.push_back(ParameterBytesOf(argument.kind));
    if (argument.kind == Kind::kTensorMap)
      geometries.push_back(GeometryOf(launch, words.size(), bindings));
    words.push_back(argument.kind == Kind::kStepNumber ? step_number
                                                       : Evaluate(argument.value, bindings));
  }
  const Grid grid{.blocks = static_cast<uint32_t>(blocks),
                  .threads = static_cast<uint32_t>(launch.threads),
                  .shared_bytes = static_cast<uint32_t>(launch.shared_bytes)};
  auto enqueue = [&device, &kernel, &launch, words = std::move(words),
                  geometries = std::move(geometries), parameter_bytes = std::move(parameter_bytes),
                  grid](const LaunchContext& context) -> absl::Status {
    absl::InlinedVector<int64_t, 48> values(words.begin(), words.end());
    absl::InlinedVector<void*, 48> parameters;
    for (size_t i = 0; i < values.size(); ++i) {
      const KernelArgument& argument = launch.arguments[i];
      if (argument.kind == Kind::kPointer)
        values[i] += reinterpret_cast<int64_t>(context.addresses[argument.buffer]);
      if (argument.kind == Kind::kErrorFlag)
        values[i] = reinterpret_cast<int64_t>(context.error_flag);
      if (argument.kind == Kind::kWorkspace)
        values[i] = reinterpret_cast<int64_t>(context.workspace);
      parameters.push_back(&values[i]);
    }
    std::vector<CUtensorMap> maps(geometries.size());
    for (size_t i = 0; i < maps.size(); ++i) {
      const size_t argument = geometries[i].argument;
      ABSL_RETURN_IF_ERROR(device.EncodeTensorMap(
          geometries[i].tensor,
          context.addresses[launch.arguments[argument].buffer] + words[argument], maps[i]));
      parameters[argument] = &maps[i];
    }
    return device.LaunchKernel(kernel, grid, {parameters.data(), parameters.size()},
                               parameter_bytes, context.stream);
  };
  return Launch{std::move(enqueue), Evaluate(launch.workspace_bytes, bindings)};
}

absl::Status CopyBlocks(const Device& device, const LoadedKernel& kernel,
                        std::span<const BlockCopy> copies, CUstream stream) {
  constexpr int kThreads = 256;
  while (!copies.empty()) {
    const auto batch = copies.first(std::min<size_t>(copies.size(), kCopiesPerLaunch));
    copies = copies.subspan(batch.size());
    std::array<BlockCopy, kCopiesPerLaunch> list;
    std::ranges::copy(batch, list.begin());
    const int64_t largest = std::ranges::max(batch, {}, &BlockCopy::bytes).bytes;
    const Grid grid{.blocks = static_cast<uint32_t>(
                        std::min<int64_t>(largest / (int64_t{16} * kThreads) + 1, 4096)),
                    .block_rows = static_cast<uint32_t>(batch.size()),
                    .threads = kThreads};
    void* parameter = list.data();
    constexpr uint32_t kListBytes = sizeof list;
    ABSL_RETURN_IF_ERROR(
        device.LaunchKernel(kernel, grid, {&parameter, 1}, {&kListBytes, 1}, stream));
  }
  return absl::OkStatus();
}

}  // namespace gauntlet::cuda
