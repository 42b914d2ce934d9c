// Load a model, compile it with options, and run it. docs/api.md has examples.
//
//   Model --Compile--> CompiledModel --NewContext--> Context --Run--> outputs
//
// Ownership: each object keeps alive what it was made from, so they may be destroyed in any order.
// The engine borrows only the memory behind a TensorRef, and a model's external weight files.
//
// Threads: Model, CompiledModel and Weights are handles. Any number of threads may call one at
// once, but as with a shared_ptr, none may assign to it meanwhile. Give each thread its own
// Context.
//
// Errors: InvalidArgument, NotFound and DataLoss mean bad input. Unimplemented means that the
// engine declines valid input, and says what. Unavailable and ResourceExhausted mean that the
// machine failed. The model is still usable after any of them, unless the GPU's context was lost.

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

// Values for the LoadOptions::weight_inputs of one compiled model. It keeps that model alive, and
// owns what was derived from the values, such as quantized copies. It does not own the values
// themselves: see CompiledModel::Share. Thread-safe, and cheap to copy.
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

// Runs a compiled model. It owns its scratch memory and CUDA graphs, and keeps the model alive.
//
// One thread at a time may use a context. Its calls run in order, even on different streams, and
// its destructor waits for them. After a move, the old object may only be assigned to or destroyed.
//
// A `stream` is a cudaStream_t of the device's primary context, and stays the caller's. If the
// caller captures a call into a CUDA graph of its own, the context must outlive that graph.
class Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // Returns when the outputs are complete. They are new memory, which the caller owns.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs);

  // Compiles what these inputs need, and returns the outputs' types and shapes. It reads an input's
  // data only if that data decides a shape. A model with graph breaks is run to find the answer.
  //
  // With quant=auto, compiling waits for the first Run, since tuning needs real inputs. A model
  // that cannot run on this machine is tuned on these inputs, unless they are null, all zeros or
  // have a NaN.
  absl::StatusOr<std::vector<TensorRef>> Prepare(std::span<const TensorRef> inputs,
                                                 void* stream = nullptr);

  // Runs on the caller's buffers. They may be new at each call, and an output may use an input's
  // memory.
  //
  // If every buffer is on the device, this returns as soon as the work is on the stream. The memory
  // must then stay valid, and the inputs unchanged, until the stream has done that work. Otherwise
  // it returns when the work is done. The TensorRef objects themselves are never kept.
  absl::Status Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                   void* stream = nullptr);

  // Like Run, for a caller that does not know the outputs' shapes. `allocate` is called on this
  // thread with their types and shapes, and sets each one's `data` and `on_device`. That memory
  // stays the caller's.
  absl::Status RunAllocating(std::span<const TensorRef> inputs,
                             const std::function<absl::Status(std::span<TensorRef>)>& allocate,
                             void* stream = nullptr);

  // Later calls use these weights. The context keeps its own handle to them.
  absl::Status SetWeights(const Weights& weights);
  // With `allowed` false, later calls use none of the context's CUDA graphs. That saves capturing
  // sizes that will not come again.
  void AllowGraphs(bool allowed);

  // Waits for this context's calls, and reports an index that one of them found out of range.
  absl::Status Synchronize();

  // Runs once, timing each step apart.
  absl::StatusOr<std::vector<StepProfile>> Profile(std::span<const Tensor> inputs);

  // Device memory for a caller with no CUDA code. The result owns its memory, and may outlive the
  // context. Upload and Download first wait for this context's calls, and return when the copy is
  // done.
  absl::StatusOr<DeviceTensor> Allocate(DType dtype, std::vector<int64_t> shape);
  absl::StatusOr<DeviceTensor> Upload(const Tensor& tensor);
  absl::StatusOr<Tensor> Download(const TensorRef& ref);

 private:
  friend class CompiledModel;
  explicit Context(std::shared_ptr<Engine> engine);

  std::unique_ptr<ContextImpl> impl_;
};

// A model under one set of options. It owns the plans, which are built when calls first need them,
// and their weights. Thread-safe, and cheap to copy: copies share everything.
class CompiledModel {
 public:
  Context NewContext() const;
  // These two return snapshots.
  Counters counters() const;
  Report report() const;

  // Takes the values of LoadOptions::weight_inputs, in that order. Their memory stays the caller's.
  // It must hold the values already, and keep them until the last call that uses the result is
  // done. Memory on the model's device is read in place.
  //
  // After changing a value, share them all again with a new `version` for that one. Only what
  // depends on it is derived again.
  absl::StatusOr<Weights> Share(std::vector<SharedWeight> values) const;

  // With quant=auto, the choices that the first call made. Put them in Options::quant to compile
  // the same model without tuning.
  Quantization quantization() const;

  // Forgets the plans, and which sizes have changed. Counters keep counting. Calls that are under
  // way finish on their old plans.
  void Reset() const;

 private:
  friend class Model;
  friend struct ModelAccess;
  explicit CompiledModel(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<Engine> engine_;
};

// A parsed and checked model. Thread-safe, and cheap to copy.
class Model {
 public:
  // External weight files are mapped into memory, not copied. They must not be overwritten or
  // truncated while this model, or anything made from it, lives.
  static absl::StatusOr<Model> Load(const std::string& path, const LoadOptions& options = {});
  // From the bytes of a file with no external data. `bytes` is not kept. `name` stands for the file
  // in messages.
  static absl::StatusOr<Model> Parse(const std::string& bytes, const std::string& name,
                                     const LoadOptions& options = {});

  // In the order that calls use.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;
  // The same, with the types and shapes that the model declares.
  std::vector<DeclaredTensor> inputs() const;
  std::vector<DeclaredTensor> outputs() const;

  // Copies the options. While a compiled model lives, equal options return that same one, with its
  // plans and counters.
  absl::StatusOr<CompiledModel> Compile(const Options& options = {}) const;

 private:
  friend struct ModelAccess;
  struct State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace gauntlet

#endif  // ENGINE_API_MODEL_H_
