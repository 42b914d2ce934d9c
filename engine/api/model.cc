#include "engine/api/model.h"

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/api/model_access.h"
#include "engine/onnx/load.h"
#include "engine/runtime/context_impl.h"
#include "engine/runtime/copy_rate.h"
#include "engine/runtime/select_backend.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

std::vector<std::string> NamesOf(std::span<const DeclaredTensor> tensors) {
  std::vector<std::string> names;
  for (const DeclaredTensor& tensor : tensors) names.push_back(tensor.name);
  return names;
}

}  // namespace

Context::Context(std::shared_ptr<Engine> engine)
    : impl_(std::make_unique<ContextImpl>(std::move(engine))) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

absl::StatusOr<std::vector<Tensor>> Context::Run(std::span<const Tensor> inputs) {
  return impl_->Run(inputs);
}

absl::StatusOr<std::vector<TensorRef>> Context::Prepare(std::span<const TensorRef> inputs,
                                                        void* stream) {
  return impl_->Prepare(inputs, stream);
}

absl::Status Context::Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                          void* stream) {
  return impl_->Run(inputs, outputs, stream);
}

absl::Status Context::RunAllocating(
    std::span<const TensorRef> inputs,
    const std::function<absl::Status(std::span<TensorRef>)>& allocate, void* stream) {
  return impl_->RunAllocating(inputs, allocate, stream);
}

absl::Status Context::SetWeights(const Weights& weights) {
  if (weights.engine_ != nullptr && weights.engine_ != impl_->engine())
    return BadInput("the weights were shared with another compiled model");
  impl_->set_weights(weights.set_);
  return absl::OkStatus();
}

void Context::AllowGraphs(bool allowed) { impl_->set_may_capture(allowed); }

absl::Status Context::Synchronize() {
  ABSL_ASSIGN_OR_RETURN(Executor * executor, impl_->executor());
  return executor->Synchronize();
}

absl::StatusOr<std::vector<StepProfile>> Context::Profile(std::span<const Tensor> inputs) {
  std::vector<StepProfile> profile;
  ABSL_RETURN_IF_ERROR(impl_->Run(inputs, &profile).status());
  return profile;
}

absl::StatusOr<DeviceTensor> Context::Allocate(DType dtype, std::vector<int64_t> shape) {
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(dtype, shape));
  ABSL_ASSIGN_OR_RETURN(Executor * executor, impl_->executor());
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, executor->Allocate(bytes));
  return DeviceTensor{{dtype, std::move(shape), memory.get(), /*on_device=*/true}, memory};
}

absl::StatusOr<DeviceTensor> Context::Upload(const Tensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(DeviceTensor uploaded, Allocate(tensor.dtype(), tensor.shape()));
  ABSL_ASSIGN_OR_RETURN(Executor * executor, impl_->executor());
  ABSL_RETURN_IF_ERROR(executor->Copy({.data = TensorRef::Of(tensor).data},
                                      {.data = uploaded.data, .on_device = true}, tensor.bytes(),
                                      /*stream=*/nullptr));
  return uploaded;
}

absl::StatusOr<Tensor> Context::Download(const TensorRef& ref) {
  return impl_->Download(ref, nullptr);
}

Context CompiledModel::NewContext() const { return Context(engine_); }
Counters CompiledModel::counters() const { return engine_->reporter().counters(); }
Report CompiledModel::report() const { return engine_->reporter().report(); }
Quantization CompiledModel::quantization() const { return engine_->quantization(); }
void CompiledModel::Reset() const { engine_->Reset(); }

absl::StatusOr<Weights> CompiledModel::Share(std::vector<SharedWeight> values) const {
  Weights weights;
  weights.engine_ = engine_;
  ABSL_ASSIGN_OR_RETURN(weights.set_, WeightSet::Create(engine_->program(), std::move(values)));
  return weights;
}

struct Model::State {
  std::shared_ptr<const Program> program;
  // Held while an engine is made, so that equal options give one. It comes before an engine's
  // locks.
  absl::Mutex mutex;
  std::vector<std::weak_ptr<Engine>> engines ABSL_GUARDED_BY(mutex);
};

Model ModelAccess::FromProgram(std::shared_ptr<const Program> program) {
  auto state = std::make_shared<Model::State>();
  state->program = std::move(program);
  return Model(std::move(state));
}

absl::StatusOr<double> ModelAccess::MeasureCopyRate(const CompiledModel& model, int64_t bytes) {
  return gauntlet::MeasureCopyRate(model.engine_->backend(), bytes);
}

absl::StatusOr<Model> Model::Load(const std::string& path, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto program, LoadOnnx(path, options));
  return ModelAccess::FromProgram(std::move(program));
}

absl::StatusOr<Model> Model::Parse(const std::string& bytes, const std::string& name,
                                   const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto program, ParseOnnx(bytes, name, options));
  return ModelAccess::FromProgram(std::move(program));
}

std::vector<std::string> Model::input_names() const { return NamesOf(state_->program->inputs()); }
std::vector<std::string> Model::output_names() const { return NamesOf(state_->program->outputs()); }

std::vector<DeclaredTensor> Model::inputs() const {
  const std::span<const DeclaredTensor> declared = state_->program->inputs();
  return {declared.begin(), declared.end()};
}

std::vector<DeclaredTensor> Model::outputs() const {
  const std::span<const DeclaredTensor> declared = state_->program->outputs();
  return {declared.begin(), declared.end()};
}

absl::StatusOr<CompiledModel> Model::Compile(const Options& options) const {
  const absl::MutexLock lock(state_->mutex);
  std::erase_if(state_->engines,
                [](const std::weak_ptr<Engine>& engine) { return engine.expired(); });
  for (const std::weak_ptr<Engine>& known : state_->engines) {
    if (std::shared_ptr<Engine> engine = known.lock();
        engine != nullptr && engine->options() == options)
      return CompiledModel(std::move(engine));
  }
  auto reporter = std::make_shared<Reporter>();
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend, SelectBackend(options, reporter));
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<Engine> engine,
      Engine::Create(state_->program, options, std::move(backend), std::move(reporter)));
  state_->engines.push_back(engine);
  return CompiledModel(std::move(engine));
}

}  // namespace gauntlet
