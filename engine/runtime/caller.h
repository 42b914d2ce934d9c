// One thread's calls of an engine: checks them, finds their plans, and runs those.

#ifndef ENGINE_RUNTIME_CALLER_H_
#define ENGINE_RUNTIME_CALLER_H_

#include <memory>
#include <span>
#include <vector>

#include "engine/runtime/engine.h"

namespace gauntlet {

// The implementation of Context, which documents these functions.
class Caller {
 public:
  explicit Caller(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  absl::StatusOr<std::vector<TensorRef>> Prepare(std::span<const TensorRef> inputs, void* stream);
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          std::vector<StepProfile>* profile = nullptr);
  absl::Status Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                   void* stream);

  // Made on first use, so that a model which cannot run can still be prepared.
  absl::StatusOr<Executor*> executor();
  absl::StatusOr<Tensor> Download(const TensorRef& ref, void* stream);

 private:
  class Pieces;

  absl::StatusOr<Resolved> ResolveWhole(std::span<const TensorRef> inputs, void* stream);
  absl::StatusOr<Resolved> Resolve(const Piece& piece, std::span<const TensorRef> inputs,
                                   void* stream);
  absl::Status Execute(const Resolved& resolved, std::span<const TensorRef> inputs,
                       std::span<const TensorRef> outputs, void* stream,
                       std::vector<StepProfile>* profile);
  absl::StatusOr<std::vector<Tensor>> ExecuteOnHostTensors(const Resolved& resolved,
                                                           std::span<const TensorRef> inputs,
                                                           std::vector<StepProfile>* profile);
  absl::StatusOr<std::vector<Tensor>> RunAroundBreaks(std::span<const TensorRef> inputs,
                                                      void* stream,
                                                      std::vector<StepProfile>* profile);
  absl::Status CheckOutputs(std::span<const TensorRef> expected,
                            std::span<const TensorRef> given) const;

  const std::shared_ptr<Engine> engine_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_CALLER_H_
