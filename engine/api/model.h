// Load a model, compile it with options, and run it. docs/api.md has examples.
//
// Errors: InvalidArgument, NotFound and DataLoss for bad input; Unimplemented for what the engine
// refuses by name; Unavailable and ResourceExhausted when the machine fails. After any of them the
// model can still be used, unless the GPU's context itself was lost.

#ifndef ENGINE_API_MODEL_H_
#define ENGINE_API_MODEL_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/api/options.h"
#include "engine/api/report.h"
#include "engine/api/tensor.h"
#include "engine/api/tensor_ref.h"
#include "engine/types/declared.h"  // IWYU pragma: export

namespace gauntlet {

class ContextImpl;
class Engine;
class WeightSet;

// Values for the LoadOptions::weight_inputs of one compiled model, with what has been derived from
// them. Thread-safe, and cheap to copy.
class Weights {
 public:
  // No values.
  Weights() = default;

 private:
  friend class CompiledModel;
  friend class Context;

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<WeightSet> set_;
};

// One thread's way into a compiled model, with its own scratch memory and CUDA graphs. It keeps the
// model alive. A `stream` is a cudaStream_t of the device's primary context.
class Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // The outputs are the caller's to keep.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs);

  // Compiles what these inputs need, and gives the outputs' types and shapes. It reads an input's
  // data only if that decides a shape; a model with graph breaks has to be run for the answer.
  // With quant=auto, compiling waits for the first Run, whose inputs it is tuned on. A model that
  // cannot run is tuned on these, unless they are null, all zeros or have a NaN.
  absl::StatusOr<std::vector<TensorRef>> Prepare(std::span<const TensorRef> inputs,
                                                 void* stream = nullptr);

  // Buffers may be new at each call, and an output may be an input's memory. If all are on the
  // device, this returns once the work is on the stream; otherwise once it is done.
  absl::Status Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                   void* stream = nullptr);

  // As that, for a caller that does not know the outputs' shapes. `allocate` is given their types
  // and shapes, and sets each one's `data` and `on_device`.
  absl::Status RunAllocating(std::span<const TensorRef> inputs,
                             const std::function<absl::Status(std::span<TensorRef>)>& allocate,
                             void* stream = nullptr);

  // These two hold for all later calls. With `allowed` false, no call uses a CUDA graph of the
  // context's own: that suits sizes which will not come again.
  absl::Status SetWeights(const Weights& weights);
  void AllowGraphs(bool allowed);

  // Waits for this context's calls, and reports an index that one of them found out of range.
  absl::Status Synchronize();

  // Runs once, timing each step apart.
  absl::StatusOr<std::vector<StepProfile>> Profile(std::span<const Tensor> inputs);

  // The copies wait for this context's calls.
  absl::StatusOr<DeviceTensor> Allocate(DType dtype, std::vector<int64_t> shape);
  absl::StatusOr<DeviceTensor> Upload(const Tensor& tensor);
  absl::StatusOr<Tensor> Download(const TensorRef& ref);

 private:
  friend class CompiledModel;
  explicit Context(std::shared_ptr<Engine> engine);

  std::unique_ptr<ContextImpl> impl_;
};

// Thread-safe, and cheap to copy. Plans are built when calls first need them.
class CompiledModel {
 public:
  Context NewContext() const;
  Counters counters() const;
  Report report() const;

  // Takes the values of LoadOptions::weight_inputs, in that order. Memory of the model's device is
  // read in place. It must hold its values already, and keep them while calls use the result. After
  // a change, share them again: only what depends on a new `version` is derived anew.
  absl::StatusOr<Weights> Share(std::vector<SharedWeight> values) const;

  // With quant=auto, what the first call chose. As an option, it compiles with no tuning.
  Quantization quantization() const;

  // Forgets the plans, and which sizes have changed. Counters keep counting.
  void Reset() const;

 private:
  friend class Model;
  friend struct ModelAccess;
  explicit CompiledModel(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<Engine> engine_;
};

// Thread-safe, and cheap to copy.
class Model {
 public:
  static absl::StatusOr<Model> Load(const std::string& path, const LoadOptions& options = {});
  // From the bytes of a file with no external data. `name` stands for it in messages.
  static absl::StatusOr<Model> Parse(const std::string& bytes, const std::string& name,
                                     const LoadOptions& options = {});

  // In the order that calls use.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  // The same, with the types and shapes that the model declares.
  std::vector<DeclaredTensor> inputs() const;
  std::vector<DeclaredTensor> outputs() const;

  // While a compiled model lives, equal options give that same one, with its plans and counters.
  absl::StatusOr<CompiledModel> Compile(const Options& options = {}) const;

 private:
  friend struct ModelAccess;
  struct State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace gauntlet

#endif  // ENGINE_API_MODEL_H_
