#include "engine/runtime/context_impl.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/base/elements.h"
#include "engine/program/evaluate_piece.h"
#include "engine/types/dtype.h"
#include "engine/types/refs.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

std::vector<TensorRef> OutputTypesOf(const Resolved& resolved) {
  std::vector<TensorRef> outputs;
  outputs.reserve(resolved.variant->outputs.size());
  for (const TensorType& type : resolved.variant->outputs)
    outputs.push_back({type.dtype, Evaluate(type.shape, resolved.bindings)});
  return outputs;
}

std::vector<TensorRef> TypesOf(std::span<const LiveTensor> tensors) {
  std::vector<TensorRef> types;
  for (const LiveTensor& tensor : tensors)
    types.push_back({tensor.ref().dtype, tensor.ref().shape});
  return types;
}

absl::Status CheckMemory(const TensorRef& ref, const std::string& name) {
  const absl::StatusOr<int64_t> bytes = CheckedBytes(ref.dtype, ref.shape);
  ABSL_RETURN_IF_ERROR(At(name, bytes.status()));
  if (*bytes > 0 && ref.data == nullptr) return BadInput(name, " has no data");
  if (reinterpret_cast<uintptr_t>(ref.data) % ElementBytes(ref.dtype) != 0)
    return BadInput(name, " is not aligned to its elements");
  return absl::OkStatus();
}

// Memory that was only allocated is all zeros, or is NaN where someone has marked it as unset.
bool HoldData(std::span<const TensorRef> inputs) {
  bool has_nonzero = false;
  for (const TensorRef& input : inputs) {
    if (input.on_device || !CheckMemory(input, "").ok()) return false;
    std::vector<float> values(ElementCount(input.shape));
    ReadElements(input.dtype, input.data, 1, std::ssize(values), values.data());
    if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return false;
    has_nonzero |= std::ranges::any_of(values, [](float value) { return value != 0; });
  }
  return has_nonzero;
}

}  // namespace

// Runs the pieces between graph breaks, and leaves their results on the device.
class ContextImpl::CompilingRunner : public PieceRunner {
 public:
  CompilingRunner(ContextImpl& context, InputContents contents, void* stream,
                  std::vector<StepProfile>* profile)
      : context_(context),
        contents_(contents),
        stream_(stream),
        profile_(profile),
        can_run_(context.can_run()) {}

  absl::StatusOr<PieceResult> Run(const Piece& piece, std::span<const LiveTensor> inputs) override {
    std::vector<TensorRef> refs;
    for (const LiveTensor& input : inputs) refs.push_back(input.ref());
    ABSL_ASSIGN_OR_RETURN(const Resolved resolved,
                          context_.Resolve(piece, refs, contents_, stream_));
    if (resolved.variant->graph_break)
      return PieceResult{.graph_break = resolved.variant->graph_break};
    // With no device, the next piece still needs the sizes that this one's values decide.
    if (!can_run_) return EvaluatePiece(piece, inputs);
    ABSL_ASSIGN_OR_RETURN(Executor * device, context_.executor());
    std::vector<TensorRef> outputs = OutputTypesOf(resolved);
    PieceResult result;
    for (TensorRef& output : outputs) {
      ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(output.dtype, output.shape));
      ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> block,
                            context_.between_pieces_.Take(*device, bytes));
      output.data = block.get();
      output.on_device = true;
      result.outputs.emplace_back(output, std::move(block), context_.DownloadOn(stream_));
    }
    ABSL_RETURN_IF_ERROR(context_.Execute(resolved, refs, outputs, stream_, profile_));
    return result;
  }

 private:
  ContextImpl& context_;
  const InputContents contents_;
  void* const stream_;
  std::vector<StepProfile>* const profile_;
  const bool can_run_;
};

bool ContextImpl::can_run() const {
  return engine_->reporter().report().evidence != Evidence::kCompiled;
}

absl::StatusOr<Executor*> ContextImpl::executor() {
  if (executor_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(executor_, engine_->backend().NewExecutor());
  }
  return executor_.get();
}

absl::StatusOr<Tensor> ContextImpl::Download(const TensorRef& ref, void* stream) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(ref.dtype, ref.shape));
  if (tensor.bytes() == 0) return tensor;
  if (ref.data == nullptr)
    return BadInput("the values of an input decide a shape, and it has no data");
  if (!ref.on_device) {
    std::memcpy(tensor.mutable_data(), ref.data, tensor.bytes());
    return tensor;
  }
  ABSL_ASSIGN_OR_RETURN(Executor * device, executor());
  ABSL_RETURN_IF_ERROR(device->Copy({.data = ref.data, .on_device = true},
                                    {.data = tensor.mutable_data()}, tensor.bytes(), stream));
  return tensor;
}

LiveTensor::Download ContextImpl::DownloadOn(void* stream) {
  return [this, stream](const TensorRef& ref) { return Download(ref, stream); };
}

absl::StatusOr<Resolved> ContextImpl::Resolve(const Piece& piece, std::span<const TensorRef> inputs,
                                              InputContents contents, void* stream) {
  CallInputs call(inputs, contents, DownloadOn(stream), weights_.get());
  return engine_->Resolve(piece, call);
}

absl::StatusOr<Resolved> ContextImpl::ResolveWhole(std::span<const TensorRef> inputs,
                                                   InputContents contents, void* stream) {
  const Program& program = engine_->program();
  ABSL_RETURN_IF_ERROR(program.CheckInputs(inputs));
  ABSL_RETURN_IF_ERROR(
      At(program.name(), CheckBounds(engine_->options(), program.inputs(), inputs)));
  absl::StatusOr<Resolved> resolved = Resolve(program.whole(), inputs, contents, stream);
  if (!resolved.ok()) return program.NotingUnequalNamesakes(resolved.status(), inputs);
  return resolved;
}

absl::Status ContextImpl::Execute(const Resolved& resolved, std::span<const TensorRef> inputs,
                                  std::span<const TensorRef> outputs, void* stream,
                                  std::vector<StepProfile>* profile) {
  ABSL_ASSIGN_OR_RETURN(Executor * device, executor());
  Call call{.executable = resolved.executable,
            .bindings = resolved.bindings,
            .stream = stream,
            .profile = profile,
            .may_capture = may_capture_};
  for (const TensorRef& input : inputs) call.inputs.push_back({input.data, input.on_device});
  for (const TensorRef& output : outputs) call.outputs.push_back({output.data, output.on_device});
  return At(engine_->program().name(), device->Run(call));
}

absl::StatusOr<std::vector<Tensor>> ContextImpl::ExecuteOnHostTensors(
    const Resolved& resolved, std::span<const TensorRef> inputs,
    std::vector<StepProfile>* profile) {
  std::vector<Tensor> outputs;
  for (TensorRef& type : OutputTypesOf(resolved)) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), Tensor::Zeros(type.dtype, std::move(type.shape)));
  }
  ABSL_RETURN_IF_ERROR(Execute(resolved, inputs, RefsOf(outputs), nullptr, profile));
  return outputs;
}

absl::StatusOr<std::vector<LiveTensor>> ContextImpl::RunAroundBreaks(
    std::span<const TensorRef> inputs, InputContents contents, void* stream,
    std::vector<StepProfile>* profile) {
  const Program& program = engine_->program();
  std::vector<LiveTensor> borrowed;
  for (const TensorRef& input : inputs) {
    ABSL_RETURN_IF_ERROR(At("a model with graph breaks has to be run",
                            CheckMemory(input, program.inputs()[borrowed.size()].name)));
    borrowed.emplace_back(input, nullptr, DownloadOn(stream));
  }
  CompilingRunner pieces(*this, contents, stream, profile);
  absl::StatusOr<std::vector<LiveTensor>> outputs = program_runner_.Run(borrowed, pieces);
  for (const GraphBreak& graph_break : program_runner_.graph_breaks())
    engine_->NoteGraphBreak(graph_break);
  // The last piece may have met a bad index, and no block may be freed while it is in use.
  const absl::Status finished = executor_ == nullptr ? absl::OkStatus() : executor_->Synchronize();
  between_pieces_.DropUnused();
  if (!outputs.ok()) return program.NotingUnequalNamesakes(outputs.status(), inputs);
  ABSL_RETURN_IF_ERROR(At(program.name(), finished));
  return outputs;
}

absl::StatusOr<std::vector<TensorRef>> ContextImpl::Prepare(std::span<const TensorRef> inputs,
                                                            void* stream) {
  // Where nothing can run, no later call could give the values to tune on.
  const bool tunes = engine_->options().quant.automatic && !can_run() && HoldData(inputs);
  ABSL_ASSIGN_OR_RETURN(
      const Resolved resolved,
      ResolveWhole(inputs, tunes ? InputContents::kFilled : InputContents::kOnlyShapes, stream));
  if (!resolved.variant->graph_break) return OutputTypesOf(resolved);
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<LiveTensor> outputs,
      RunAroundBreaks(inputs, tunes ? InputContents::kFilled : InputContents::kUnsure, stream,
                      nullptr));
  return TypesOf(outputs);
}

absl::StatusOr<std::vector<Tensor>> ContextImpl::Run(std::span<const Tensor> inputs,
                                                     std::vector<StepProfile>* profile) {
  const std::vector<TensorRef> refs = RefsOf(inputs);
  ABSL_ASSIGN_OR_RETURN(const Resolved resolved,
                        ResolveWhole(refs, InputContents::kFilled, nullptr));
  ABSL_RETURN_IF_ERROR(executor().status());
  engine_->reporter().Count(&Counters::calls);
  if (!resolved.variant->graph_break) return ExecuteOnHostTensors(resolved, refs, profile);
  ABSL_ASSIGN_OR_RETURN(const std::vector<LiveTensor> results,
                        RunAroundBreaks(refs, InputContents::kFilled, nullptr, profile));
  // A copy even of what is on the host, which may be an input or one of the model's constants.
  std::vector<Tensor> outputs;
  for (const LiveTensor& result : results) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(), Download(result.ref(), nullptr));
  }
  return outputs;
}

absl::Status ContextImpl::CheckTypes(std::span<const TensorRef> expected,
                                     std::span<const TensorRef> given) const {
  const Program& program = engine_->program();
  if (given.size() != expected.size())
    return BadInput(program.name(), " has ", expected.size(), " outputs, and was given ",
                    given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string& name = program.outputs()[i].name;
    if (given[i].dtype != expected[i].dtype || given[i].shape != expected[i].shape) {
      return BadInput(program.name(), ": output '", name, "' is ",
                      TypeText(expected[i].dtype, expected[i].shape), ", and its buffer is ",
                      TypeText(given[i].dtype, given[i].shape));
    }
  }
  return absl::OkStatus();
}

absl::Status ContextImpl::Run(std::span<const TensorRef> inputs, std::span<const TensorRef> outputs,
                              void* stream) {
  const auto take_given = [&](std::span<TensorRef> expected) {
    absl::Status status = CheckTypes(expected, outputs);
    if (status.ok()) std::ranges::copy(outputs, expected.begin());
    return status;
  };
  return RunAllocating(inputs, take_given, stream);
}

absl::Status ContextImpl::RunAllocating(
    std::span<const TensorRef> inputs,
    absl::FunctionRef<absl::Status(std::span<TensorRef>)> allocate, void* stream) {
  const auto with_memory =
      [&](std::vector<TensorRef> outputs) -> absl::StatusOr<std::vector<TensorRef>> {
    ABSL_RETURN_IF_ERROR(allocate(outputs));
    for (size_t i = 0; i < outputs.size(); ++i)
      ABSL_RETURN_IF_ERROR(CheckMemory(outputs[i], engine_->program().outputs()[i].name));
    return outputs;
  };
  ABSL_ASSIGN_OR_RETURN(const Resolved resolved,
                        ResolveWhole(inputs, InputContents::kFilled, stream));
  for (size_t i = 0; i < inputs.size(); ++i)
    ABSL_RETURN_IF_ERROR(CheckMemory(inputs[i], engine_->program().inputs()[i].name));
  ABSL_ASSIGN_OR_RETURN(Executor * device, executor());
  engine_->reporter().Count(&Counters::calls);
  if (!resolved.variant->graph_break) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<TensorRef> outputs,
                          with_memory(OutputTypesOf(resolved)));
    return Execute(resolved, inputs, outputs, stream, nullptr);
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<LiveTensor> results,
                        RunAroundBreaks(inputs, InputContents::kFilled, stream, nullptr));
  ABSL_ASSIGN_OR_RETURN(const std::vector<TensorRef> outputs, with_memory(TypesOf(results)));
  // A result that is an input's memory could be overwritten by an earlier output.
  for (LiveTensor& result : results) {
    if (!result.is_borrowed()) continue;
    ABSL_ASSIGN_OR_RETURN(Tensor copy, result.OnHost());
    result = LiveTensor(std::move(copy));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorRef& from = results[i].ref();
    ABSL_RETURN_IF_ERROR(device->Copy({from.data, from.on_device},
                                      {outputs[i].data, outputs[i].on_device},
                                      ElementCount(from.shape) * ElementBytes(from.dtype), stream));
  }
  return absl::OkStatus();
}

}  // namespace gauntlet
