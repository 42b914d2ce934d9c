// A kernel's source, with what is needed to launch it at any sizes.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_KERNEL_LAUNCH_H_
#define ENGINE_BACKENDS_CUDA_LOWER_KERNEL_LAUNCH_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

struct KernelSource {
  std::string name;
  std::string text;
  // A fused multiply-add rounds once, so a kernel that must match the CPU bit for bit has none.
  bool fuses_multiply_add = true;
  // It runs on its own architecture and no later one, with one block to a multiprocessor.
  bool uses_warpgroups = false;

  auto operator<=>(const KernelSource&) const = default;
};

// The function of kernels/ that does a kernel's work, as in "AttentionF32<64, 64, NoMask>". Empty
// for a fused kernel.
std::string VariantOf(const KernelSource& source);

// What one copy through a tensor map moves, of the last two axes.
inline constexpr int kPanelRows = 64;
inline constexpr int kPanelColumns = 64;

// Along one axis of an image, windows start `step` apart, from `lower` up to the last pixel plus
// `upper`.
struct WindowStarts {
  int64_t lower = 0, upper = 0, step = 1;

  bool operator==(const WindowStarts&) const = default;
};

struct KernelArgument {
  enum class Kind : uint8_t {
    kPointer,
    kInt32,
    kInt64,
    kFloat,
    kErrorFlag,
    kStepNumber,
    kTensorMap,
    kWorkspace
  };
  Kind kind = Kind::kInt64;
  BufferId buffer = 0;
  Dim value;  // of an integer; the offset in bytes of a pointer; the bits of a float
  // For a tensor map, whose other fields are a pointer's. Elements have 16 bits, and are dense
  // along the last axis.
  Shape shape, strides;
  int64_t panel_rows = 0;
  // If there are any, the tensor is a batch of images, and a panel's rows are from their windows.
  // Otherwise it has four axes.
  std::vector<WindowStarts> windows;

  bool operator==(const KernelArgument&) const = default;
};

struct KernelLaunch {
  KernelSource source;
  std::vector<KernelArgument> arguments;
  Dim blocks;
  int threads = 0;
  int64_t shared_bytes = 0;
  Dim workspace_bytes;
};

// Collects a kernel's parameters. Each call returns the expression that names one in the body.
// Sizes and offsets are parameters, so that many steps share one source.
class Signature {
 public:
  // Equal symbolic sizes normally share a parameter. With kApart they do not, so static and dynamic
  // plans get the same source. Use it for a kernel that is slow to compile.
  enum class Sizes : uint8_t { kShared, kApart };
  explicit Signature(Sizes sizes = Sizes::kShared) : sizes_(sizes) {}

  std::string Pointer(BufferId buffer, std::string_view element_type, const Dim& byte_offset);
  std::string Pointer(const View& view);
  std::string Int32(const Dim& value);
  std::string Int64(const Dim& value);
  std::string Float(float value);
  std::string ErrorFlag();
  std::string TensorMap(const View& view, int64_t panel_rows = kPanelRows,
                        std::vector<WindowStarts> windows = {});
  // Memory that the kernels of one step share. It is not initialized.
  std::string Workspace(std::string_view element_type, Dim bytes);

  // Limits each thread's registers, so that this many blocks fit on a multiprocessor.
  void LeaveRoomFor(int blocks) { resident_blocks_ = blocks; }

  // `header` is one of the files in kernels/.
  KernelLaunch Finish(std::string_view name, std::string_view header, std::string_view body,
                      const Dim& blocks, int threads, int64_t shared_bytes = 0) &&;

 private:
  std::string Add(std::string_view type, KernelArgument argument);

  Sizes sizes_;
  Dim workspace_bytes_;
  int resident_blocks_ = 0;
  std::vector<KernelArgument> arguments_;
  std::vector<std::string> parameters_;
};

// A body that only calls `function`. The arguments are a braced list because C++ evaluates that in
// order, so every compiler numbers the parameters alike.
std::string CallOf(std::string_view function, std::initializer_list<std::string> arguments);

// The device's names for how an element is stored and what it is computed in.
std::string_view StoredTypeOf(DType dtype);
std::string_view ComputeTypeOf(DType dtype);
// The struct of prelude.cuh that converts a float narrower than f32; empty for other types.
std::string_view FormatOf(DType dtype);
// The same, or the struct that leaves an f32 as it is.
std::string_view FloatFormatOf(DType dtype);

// The function's expression on these operands.
std::string ScalarExpression(ScalarFn fn, const std::vector<std::string>& operands);
// The same, or a quicker form if the result is about to be rounded to a 16-bit `dtype`.
std::string ExpressionFor(DType dtype, ScalarFn fn, const std::vector<std::string>& operands);
std::string CombinerLambda(ScalarFn combiner, DType dtype);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_KERNEL_LAUNCH_H_
