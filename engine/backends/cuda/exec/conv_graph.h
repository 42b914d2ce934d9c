// One convolution at given sizes, as a graph of cuDNN's with the engine that will run it.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_CONV_GRAPH_H_
#define ENGINE_BACKENDS_CUDA_EXEC_CONV_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/cuda/device/cudnn_api.h"
#include "engine/types/tensor.h"

namespace gauntlet::cuda {

// out = relu(convolution(x, w) + residual + bias), where the last three are optional.
struct ConvProblem {
  struct Array {
    std::vector<int64_t> shape;  // channels come second, whatever the layout
    int64_t alignment = 0;       // of its address, in bytes
  };

  DType dtype = DType::kF32;
  Array x, w, out;
  std::optional<Array> residual, bias;
  std::vector<int64_t> padding, steps, dilations;  // for two or three axes
  bool has_relu = false;
  bool transposed = false;
  bool channels_last = false;
  bool allow_tf32 = false;
};

// One of cuDNN's ways to run a graph, with its settings.
struct ConvEngine {
  int64_t index = 0;
  std::vector<std::pair<cudnnBackendKnobType_t, int64_t>> knobs;
};

// For one thread. The handle must outlive it.
class ConvGraph {
 public:
  enum class Search : uint8_t {
    kLikeliest,  // the first few of kReady, which is several times quicker
    kReady,      // engines that the heuristic ranks, and that need no compiling
    kAny,        // also those that compile first, or are slow
  };
  struct Addresses {
    void *x, *w, *out, *residual, *bias;
  };
  struct Library {
    const Cudnn& api;
    cudnnHandle_t handle;
    int64_t most_workspace_bytes;
  };

  // Both return a refusal if there is no such engine.
  static absl::StatusOr<std::unique_ptr<ConvGraph>> Find(const Library& library,
                                                         const ConvProblem& problem, Search search);
  static absl::StatusOr<std::unique_ptr<ConvGraph>> With(const Library& library,
                                                         const ConvProblem& problem,
                                                         const ConvEngine& engine);
  virtual ~ConvGraph() = default;

  virtual std::optional<ConvEngine> engine() const = 0;
  virtual int64_t workspace_bytes() const = 0;
  virtual absl::Status Enqueue(const Addresses& addresses, void* workspace,
                               cudaStream_t stream) const = 0;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_CONV_GRAPH_H_
