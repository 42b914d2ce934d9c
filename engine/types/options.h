// Everything that changes how a model is loaded, compiled or run. No environment variable changes a
// plan. The environment says only where NVIDIA's libraries are found, and which GPUs are visible.
//
// These are plain values. The engine copies them, so the caller may change or destroy its own
// afterwards. Copies share only the `allocator`.

#ifndef ENGINE_TYPES_OPTIONS_H_
#define ENGINE_TYPES_OPTIONS_H_

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/types/allocator.h"
#include "engine/types/quantizer.h"

namespace gauntlet {

enum class Precision : uint8_t { kModel, kFp32, kTf32, kFp16, kBf16 };
enum class ShapeMode : uint8_t { kAuto, kStatic, kDynamic };
enum class SparseMode : uint8_t { kAuto, kDense, kCsr, kCodegen, kTwoOfFour };
enum class GraphMode : uint8_t { kAuto, kOn, kOff };
enum class Layout : uint8_t { kAuto, kChannelsFirst, kChannelsLast };

// Overrides `shapes` for one dimension. A size outside the bounds is an error.
struct DimensionRule {
  ShapeMode mode = ShapeMode::kAuto;  // kAuto: as `shapes` says
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();

  bool operator==(const DimensionRule&) const = default;
};

// Applies to the matmuls with constant weights. A layer is named after its ONNX node.
struct Quantization {
  Quantizer quantizer;
  // Shell patterns, matched against the names of the node and of its weight. With no `include`,
  // every layer is included.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  // Choices for single layers, as a recipe holds them. They override the fields above.
  std::map<std::string, Quantizer> layers;
  // Chooses each layer's quantizer on the first call's inputs, keeping each output's relative error
  // well within the budget. One call says nothing about other inputs, so prefer `gauntlet check`,
  // which tunes on many.
  bool automatic = false;
  double error_budget = 0.05;

  bool operator==(const Quantization&) const = default;
};

struct Options {
  // The axes of the matrix.
  std::string gpu;  // "cpu" or a GPU model; empty for the local GPU if there is one
  Precision dtype = Precision::kModel;
  ShapeMode shapes = ShapeMode::kAuto;
  Quantization quant;
  SparseMode sparse = SparseMode::kAuto;
  GraphMode cudagraph = GraphMode::kAuto;
  bool fusion = true;
  bool autotune = false;
  Layout layout = Layout::kAuto;
  bool fullgraph = false;

  // By the model's name for a dimension, or as "INPUT:AXIS".
  std::map<std::string, DimensionRule> dimensions;
  // At this many plans, `shapes=auto` makes every unmarked dimension dynamic. A new plan then
  // replaces the least recently used one, or is an error with `fail_at_recompile_limit`.
  int recompile_limit = 32;
  bool fail_at_recompile_limit = false;
  // CUDA graphs kept by each context.
  int graph_cache_size = 64;

  // A model for a GPU that is not present is only compiled. With `emulate` it runs on the local
  // GPU instead, through PTX; with `compile_only` it runs nowhere.
  bool emulate = false;
  bool compile_only = false;
  // The number of a visible GPU; -1 for the first one of the model that `gpu` names.
  int device = -1;
  // The most threads that a call on the CPU uses; 0 for every core that the process may use.
  // Results do not depend on it.
  int cpu_threads = 0;
  // Where compiled kernels and tuning choices persist; empty for nowhere.
  std::string cache_directory;

  // For debugging: fill scratch memory and outputs with NaN before each call, verify the IR after
  // each pass, skip passes by name, and write the IR after each pass into a folder.
  bool poison_buffers = false;
  bool verify_passes = false;
  std::vector<std::string> disabled_passes;
  std::string dump_directory;

  // With `sparse=2:4`, zeroes the two smallest of every four weights in the layers that do not
  // follow the pattern. The report's decisions give each layer's loss. As text: `2:4+prune`.
  bool prune = false;

  // Runs the plan of `gpu` on the CPU, whether or not that GPU is present: its kernels as PTX, and
  // its library calls from their descriptors. `compile_only` overrides this. A call that would take
  // more than `interpret_budget` seconds of one core is refused.
  bool interpret = false;
  double interpret_budget = 120;

  // Matmuls, convolutions and attention that `dtype` does not narrow and `quant` does not quantize.
  // Each is a name or a shell pattern, matched as those of Quantization::include.
  std::vector<std::string> keep_fp32;

  // Where weights and arenas on a real GPU come from; null for the driver.
  std::shared_ptr<Allocator> allocator;

  // Sets an axis from its text, as in `--set quant=fp8-row`.
  absl::Status Set(std::string_view axis, std::string_view value);

  bool operator==(const Options&) const = default;
};

// An input of the model that is a weight in the caller's memory.
struct WeightInput {
  std::string name;
  std::vector<int64_t> shape;
};

struct LoadOptions {
  // Stands seeded random values in for an absent weights file.
  bool random_weights = false;
  // Matrix inputs that calls give in CSR form, with a pattern that may change. Each NAME is
  // replaced by three inputs: NAME.offsets, NAME.columns and NAME.values. See engine/api/csr.h.
  std::vector<std::string> sparse_inputs;
  // Inputs that have a default in the model, but that calls will supply. They follow the other
  // inputs, in the model's order. Any other input with a default is a constant.
  std::vector<std::string> overridden_inputs;
  // Inputs whose values come from CompiledModel::Share, not from each call. They are fused and
  // quantized like the model's own weights, and one plan serves any values. The parts of a sparse
  // input may be among them.
  std::vector<WeightInput> weight_inputs;
};

struct OptionAxis {
  std::string_view name;
  std::vector<std::string> values;  // the default comes first, except for `gpu`
};
// The result lives as long as the process. Thread-safe.
std::span<const OptionAxis> OptionAxes();

}  // namespace gauntlet

#endif  // ENGINE_TYPES_OPTIONS_H_
