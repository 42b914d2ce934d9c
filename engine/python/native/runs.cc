#include "engine/python/native/runs.h"

#include "absl/cleanup/cleanup.h"
#include "engine/types/status.h"

namespace gauntlet::python {

void RunPlacing(Held<Context>& context, std::span<const TensorRef> inputs,
                const RunSettings& settings, absl::FunctionRef<void(std::span<TensorRef>)> place) {
  EngineCall call;
  if (settings.is_capturing) {
    call.ForbidLongWork(BadInput(
        "a CUDA graph is being captured, and nothing can be compiled meanwhile: make a call with "
        "the same sizes before the capture"));
  }
  const auto allocate = [&](std::span<TensorRef> outputs) {
    return call.CallBack([&] { place(outputs); });
  };
  call.Run([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(context->SetWeights(settings.weights ? **settings.weights : Weights()));
    // An idle context should not keep what was derived from them.
    const absl::Cleanup forget = [&] { context->SetWeights({}).IgnoreError(); };
    context->AllowGraphs(settings.allow_graphs);
    return context->RunAllocating(inputs, allocate, settings.stream);
  });
}

}  // namespace gauntlet::python
