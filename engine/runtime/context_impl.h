// One thread's calls of an engine: checks them, finds their plans, and runs those.

#ifndef ENGINE_RUNTIME_CONTEXT_IMPL_H_
#define ENGINE_RUNTIME_CONTEXT_IMPL_H_

#include <memory>
#include <span>
#include <vector>

#include "engine/program/live_tensor.h"
#include "engine/program/program_runner.h"
#include "engine/runtime/block_pool.h"
#include "engine/runtime/engine.h"

namespace gauntlet {

// The implementation of Context, which documents these functions.
class ContextImpl {
 public:
  explicit ContextImpl(std::shared_ptr<Engine> engine)
      : engine_(std::move(engine)), program_runner_(engine_->program()) {}

  absl::StatusOr<std::vector<TensorRef>> Prepare(std::span<const TensorRef> inputs, void* stream);
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          std::vector<StepProfile>* profile = nullptr);
  absl::Status Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                   void* stream);
  absl::Status RunAllocating(std::span<const TensorRef> inputs,
                             absl::FunctionRef<absl::Status(std::span<TensorRef>)> allocate,
                             void* stream);

  void set_weights(std::shared_ptr<WeightSet> weights) { weights_ = std::move(weights); }
  void set_may_capture(bool may_capture) { may_capture_ = may_capture; }
  const std::shared_ptr<Engine>& engine() const { return engine_; }

  // Made on first use, so that a model which cannot run can still be prepared.
  absl::StatusOr<Executor*> executor();
  absl::StatusOr<Tensor> Download(const TensorRef& ref, void* stream);

 private:
  class CompilingRunner;

  absl::StatusOr<Resolved> ResolveWhole(std::span<const TensorRef> inputs, InputContents contents,
                                        void* stream);
  absl::StatusOr<Resolved> Resolve(const Piece& piece, std::span<const TensorRef> inputs,
                                   InputContents contents, void* stream);
  LiveTensor::Download DownloadOn(void* stream);
  bool can_run() const;
  absl::Status Execute(const Resolved& resolved, std::span<const TensorRef> inputs,
                       std::span<const TensorRef> outputs, void* stream,
                       std::vector<StepProfile>* profile);
  absl::StatusOr<std::vector<Tensor>> ExecuteOnHostTensors(const Resolved& resolved,
                                                           std::span<const TensorRef> inputs,
                                                           std::vector<StepProfile>* profile);
  // The results are valid until the next call.
  absl::StatusOr<std::vector<LiveTensor>> RunAroundBreaks(std::span<const TensorRef> inputs,
                                                          InputContents contents, void* stream,
                                                          std::vector<StepProfile>* profile);
  absl::Status CheckTypes(std::span<const TensorRef> expected,
                          std::span<const TensorRef> given) const;

  const std::shared_ptr<Engine> engine_;
  std::unique_ptr<Executor> executor_;
  ProgramRunner program_runner_;
  BlockPool between_pieces_;
  std::shared_ptr<WeightSet> weights_;
  bool may_capture_ = true;
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_CONTEXT_IMPL_H_
