#include "engine/backends/cuda/exec/step_preparer.h"

#include <algorithm>

#include "engine/backends/cuda/lower/sort.h"

namespace gauntlet::cuda {
namespace {

Launch InOrder(std::vector<Launch> launches) {
  std::erase_if(launches, [](const Launch& launch) { return launch.enqueue == nullptr; });
  Launch all;
  if (launches.empty()) return all;
  all.workspace_bytes = std::ranges::max(launches, {}, &Launch::workspace_bytes).workspace_bytes;
  all.enqueue = [launches = std::move(launches)](const LaunchContext& context) -> absl::Status {
    for (const Launch& launch : launches) ABSL_RETURN_IF_ERROR(launch.enqueue(context));
    return absl::OkStatus();
  };
  return all;
}

// The product with the weights that the step's kernel has decoded into its scratch.
GemmStep GemmOfDecoded(const PackedGemmStep& packed) {
  View weights = packed.scratch;
  std::swap(weights.shape[0], weights.shape[1]);
  std::swap(weights.strides[0], weights.strides[1]);
  return {.a = packed.x,
          .b = weights,
          .out = packed.out,
          .bias = packed.bias,
          .allow_tf32 = packed.allow_tf32};
}

template <typename Library, typename Work, typename... Settings>
absl::StatusOr<Launch> PrepareWith(std::unique_ptr<Library>& library, const Work& work,
                                   const Bindings& bindings, const Settings&... settings) {
  if (library == nullptr) {
    ABSL_ASSIGN_OR_RETURN(library, Library::Create(settings...));
  }
  return library->Prepare(work, bindings);
}

}  // namespace

absl::StatusOr<Launch> StepPreparer::PrepareLibraryCall(const Step& step,
                                                        const Bindings& bindings) {
  if (const auto* gemm = std::get_if<GemmStep>(&step.work))
    return PrepareWith(gemms_, *gemm, bindings, device_, tuning_);
  if (const auto* conv = std::get_if<ConvStep>(&step.work))
    return PrepareWith(convolutions_, *conv, bindings, device_);
  if (const auto* sparse = std::get_if<SparseStep>(&step.work))
    return PrepareWith(sparse_products_, *sparse, bindings, device_);
  if (const auto* compress = std::get_if<CompressStep>(&step.work))
    return PrepareWith(compressed_gemms_, *compress, bindings, device_, tuning_);
  if (const auto* gemm = std::get_if<CompressedGemmStep>(&step.work))
    return PrepareWith(compressed_gemms_, *gemm, bindings, device_, tuning_);
  return EngineBug("no library does this step");
}

absl::StatusOr<Launch> StepPreparer::Prepare(const CudaExecutable& executable, int index,
                                             const Bindings& bindings, int step_number) {
  const Step& step = executable.plan->steps[index];
  const LoadedMethod& method = executable.MethodOf(index, bindings);
  if (!method.is_loaded()) {
    ABSL_RETURN_IF_ERROR(executable.load_methods_for(bindings));
  }
  const auto prepare_kernel = [&](size_t choice, const Bindings& arguments) {
    return PrepareKernel(device_, method.kernels[choice], method.lowered.kernels[choice], arguments,
                         step_number);
  };
  std::vector<Launch> launches;
  switch (method.lowered.kind) {
    case Method::Kind::kLibraryCall:
      return PrepareLibraryCall(step, bindings);
    case Method::Kind::kOneKernel: {
      ABSL_ASSIGN_OR_RETURN(const size_t choice, tuner_.Choose(executable, index, bindings));
      return prepare_kernel(choice, bindings);
    }
    case Method::Kind::kInOrder:
      for (size_t kernel = 0; kernel < method.kernels.size(); ++kernel) {
        ABSL_ASSIGN_OR_RETURN(launches.emplace_back(), prepare_kernel(kernel, bindings));
      }
      break;
    case Method::Kind::kDecodeThenGemm: {
      const GemmStep gemm = GemmOfDecoded(std::get<PackedGemmStep>(step.work));
      ABSL_ASSIGN_OR_RETURN(launches.emplace_back(), prepare_kernel(0, bindings));
      ABSL_ASSIGN_OR_RETURN(launches.emplace_back(),
                            PrepareWith(gemms_, gemm, bindings, device_, tuning_));
      break;
    }
    case Method::Kind::kConvAndEpilogue: {
      std::pair both(std::get<ConvStep>(step.work), CudnnEpilogueOf(step).value());
      absl::StatusOr<Launch> fused = PrepareWith(convolutions_, both, bindings, device_);
      if (fused.ok()) fused->needs_no_kernel = true;
      if (!absl::IsUnimplemented(fused.status())) return fused;
      both.first.out = both.second.out;
      ABSL_ASSIGN_OR_RETURN(launches.emplace_back(),
                            PrepareWith(convolutions_, both.first, bindings, device_));
      ABSL_ASSIGN_OR_RETURN(launches.emplace_back(), prepare_kernel(0, bindings));
      break;
    }
    case Method::Kind::kSortPasses:
      for (const Bindings& pass : SortPasses(std::get<SortStep>(step.work), bindings)) {
        ABSL_ASSIGN_OR_RETURN(launches.emplace_back(), prepare_kernel(0, pass));
      }
      break;
  }
  return InOrder(std::move(launches));
}

}  // namespace gauntlet::cuda
