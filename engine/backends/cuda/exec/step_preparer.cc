#include "engine/backends/cuda/exec/step_preparer.h"

namespace gauntlet::cuda {

absl::StatusOr<Launch> StepPreparer::PrepareGemm(const GemmStep& gemm, const Bindings& bindings) {
  if (gemms_ == nullptr) {
    ASSIGN_OR_RETURN(gemms_, Gemms::Create(device_, tuning_));
  }
  return gemms_->Prepare(gemm, bindings);
}

absl::StatusOr<Launch> StepPreparer::PrepareDecodedGemm(const PackedGemmStep& gemm, Launch decode,
                                                        const Bindings& bindings) {
  View weights = gemm.scratch;
  std::swap(weights.shape[0], weights.shape[1]);
  std::swap(weights.strides[0], weights.strides[1]);
  ASSIGN_OR_RETURN(Launch launch, PrepareGemm({gemm.x, weights, gemm.out, gemm.bias}, bindings));
  launch.enqueue = [first = std::move(decode.enqueue),
                    second = std::move(launch.enqueue)](const LaunchContext& context) {
    RETURN_IF_ERROR(first(context));
    return second(context);
  };
  return launch;
}

absl::StatusOr<Launch> StepPreparer::Prepare(const CudaExecutable& executable, int index,
                                             const Bindings& bindings) {
  const Step& step = executable.plan->steps[index];
  const CudaExecutable::LoadedStep& loaded = executable.steps[index];
  if (const auto* gemm = std::get_if<GemmStep>(&step.work)) return PrepareGemm(*gemm, bindings);
  if (const auto* conv = std::get_if<ConvStep>(&step.work)) {
    if (convolutions_ == nullptr) {
      ASSIGN_OR_RETURN(convolutions_, Convolutions::Create(device_));
    }
    return convolutions_->Prepare(*conv, bindings);
  }
  if (const auto* sparse = std::get_if<SparseStep>(&step.work)) {
    if (sparse_products_ == nullptr) {
      ASSIGN_OR_RETURN(sparse_products_, SparseProducts::Create(device_));
    }
    return sparse_products_->Prepare(*sparse, bindings);
  }
  const auto* compress = std::get_if<CompressStep>(&step.work);
  if (const auto* gemm = std::get_if<CompressedGemmStep>(&step.work);
      gemm != nullptr || compress != nullptr) {
    if (compressed_gemms_ == nullptr) {
      ASSIGN_OR_RETURN(compressed_gemms_, CompressedGemms::Create(device_, tuning_));
    }
    return gemm != nullptr ? compressed_gemms_->Prepare(*gemm, bindings)
                           : compressed_gemms_->Prepare(*compress, bindings);
  }
  if (loaded.lowered.for_many_rows && Evaluate(loaded.lowered.excess_rows, bindings) > 0) {
    ASSIGN_OR_RETURN(Launch launch,
                     PrepareKernel(device_, loaded.for_many_rows, *loaded.lowered.for_many_rows,
                                   bindings, index + 1));
    const auto* packed = std::get_if<PackedGemmStep>(&step.work);
    return packed == nullptr ? launch : PrepareDecodedGemm(*packed, std::move(launch), bindings);
  }
  if (loaded.kernels.empty()) return EngineBug("the step has no kernel");
  ASSIGN_OR_RETURN(const size_t choice, tuner_.Choose(executable, index, bindings));
  return PrepareKernel(device_, loaded.kernels[choice], loaded.lowered.kernels[choice], bindings,
                       index + 1);
}

}  // namespace gauntlet::cuda
