#include "engine/backends/cuda/lower/lower_step.h"

#include "absl/strings/str_join.h"
#include "engine/backends/cuda/lower/attention.h"
#include "engine/backends/cuda/lower/cudnn_epilogue.h"
#include "engine/backends/cuda/lower/few_rows_gemm.h"
#include "engine/backends/cuda/lower/fused_kernel.h"
#include "engine/backends/cuda/lower/own_products.h"
#include "engine/backends/cuda/lower/packed_gemm.h"
#include "engine/backends/cuda/lower/sort.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

constexpr int kThreads = 256;

using Methods = std::vector<Method>;

Methods LibraryCall(std::string path) { return {{.path = std::move(path)}}; }

Method OneKernel(std::string path, std::vector<KernelLaunch> kernels) {
  return {.path = std::move(path), .kind = Method::Kind::kOneKernel, .kernels = std::move(kernels)};
}

// A constant size needs only one of the two.
Methods BySize(const Dim& size, int64_t limit, Method up_to_limit, Method above_limit) {
  if (size.is_constant()) return {std::move(size.constant() <= limit ? up_to_limit : above_limit)};
  up_to_limit.condition = LessEqual(size, limit);
  return {std::move(up_to_limit), std::move(above_limit)};
}

std::string CudnnPath(const ConvStep& conv) {
  return conv.channels_last ? "cudnn:channels-last" : "cudnn:nchw";
}

Method CudnnWithEpilogue(const Plan& plan, const Step& step) {
  const Kernel kernel = InPlaceEpilogue(step);
  return {.path = CudnnPath(std::get<ConvStep>(step.work)) + "+epilogue",
          .kind = Method::Kind::kConvAndEpilogue,
          .kernels = {LowerFusedKernel(kernel, ScheduleOf(plan, kernel))}};
}

class StepLowerer {
 public:
  StepLowerer(const Target& target, const Plan& plan, Candidates candidates)
      : target_(target), plan_(plan), candidates_(candidates) {}

  Methods operator()(const Kernel& kernel) const {
    std::string path = kernel.reduced_axes > 0 ? "fused:reduction" : "fused:elementwise";
    if (kernel.is_unrolled) path = "fused:unrolled";
    std::vector<KernelLaunch> kernels;
    for (const Schedule& schedule : candidates_ == Candidates::kAll
                                        ? SchedulesToTime(plan_, kernel)
                                        : std::vector{ScheduleOf(plan_, kernel)})
      kernels.push_back(LowerFusedKernel(kernel, schedule));
    return {OneKernel(std::move(path), std::move(kernels))};
  }

  Methods operator()(const GemmStep& gemm) const {
    std::string path = "cublaslt:";
    if (gemm.allow_tf32 && gemm.a.dtype == DType::kF32) {
      path += "tf32";
    } else {
      path += DTypeName(gemm.scaling == Scaling::kMicro16 ? DType::kF4E2M1 : gemm.a.dtype);
    }
    if (gemm.scaling != Scaling::kNone)
      absl::StrAppend(&path, "+", ScalingName(gemm.scaling), "-scales");
    if (gemm.bias) path += "+bias";
    if (gemm.activation != ScalarFn::kIdentity)
      absl::StrAppend(&path, "+", FactsOf(gemm.activation).name);
    Methods methods = FewRowsGemms(target_, plan_, gemm, candidates_);
    methods.push_back({.path = std::move(path)});
    return FirstThatServes(std::move(methods));
  }

  Methods operator()(const PackedGemmStep& gemm) const {
    return BySize(gemm.x.shape[0], kMostPackedGemmRows,
                  OneKernel(gemm.x.dtype == DType::kF32 ? "packed-gemm:f32" : "packed-gemm:mma",
                            LowerPackedGemm(target_, gemm, candidates_)),
                  {.path = "packed-gemm:decode+cublaslt",
                   .kind = Method::Kind::kDecodeThenGemm,
                   .kernels = {LowerDecodeWeights(gemm)}});
  }

  Methods operator()(const AttentionStep& attention) const {
    return LowerAttention(target_, attention, candidates_);
  }

  Methods operator()(const ConvStep& conv) const { return LibraryCall(CudnnPath(conv)); }

  Methods operator()(const SparseStep& /*sparse*/) const { return LibraryCall("sparse:csr"); }

  Methods operator()(const CompressStep& /*compress*/) const { return LibraryCall("compress"); }

  Methods operator()(const CompressedGemmStep& gemm) const {
    return LibraryCall(StrCat("sparse:2:4:", DTypeName(gemm.x.dtype), gemm.bias ? "+bias" : ""));
  }

  Methods operator()(const ScatterStep& scatter) const {
    const DType dtype = scatter.out.dtype;
    std::string apply = "*target = update;";
    if (scatter.combiner == ScalarFn::kAdd) {
      apply = "AddAtomically(target, update);";
    } else if (scatter.combiner != ScalarFn::kIdentity) {
      apply = StrCat("CombineAtomically<", ElementBytes(dtype) == 4 ? "U32" : "unsigned long long",
                     ">(target, update, ", CombinerLambda(scatter.combiner, dtype), ");");
    }
    Signature s;
    const std::string body =
        CallOf("Scatter", {s.Pointer(scatter.indices), s.Pointer(scatter.updates),
                           s.Pointer(scatter.out), s.Int64(scatter.indices.shape[0]),
                           s.Int64(scatter.out.shape[0]), s.Int64(scatter.out.shape[1]),
                           s.ErrorFlag(), StrCat("[](auto* target, auto update) { ", apply, " }")});
    return {OneKernel(
        "scatter",
        {std::move(s).Finish("scatter", "indexed.cuh", body,
                             CeilDiv(Product(scatter.updates.shape), kThreads), kThreads)})};
  }

  Methods operator()(const ScanStep& scan) const {
    const Shape& shape = scan.x.shape;
    const Dim lines = shape[0] * shape[2];
    const bool by_columns =
        Evaluate(shape[2], plan_.hints) >= 16 && Evaluate(lines, plan_.hints) >= 2048;
    const int threads = by_columns ? 64 : kThreads;
    Signature s;
    const std::string body =
        CallOf(by_columns ? "ScanColumns" : "Scan",
               {s.Pointer(scan.x), s.Pointer(scan.out), s.Int64(lines), s.Int64(shape[1]),
                s.Int64(shape[2]), CombinerLambda(scan.combiner, scan.x.dtype)});
    return {OneKernel("scan", {std::move(s).Finish(
                                  "scan", "indexed.cuh", body,
                                  CeilDiv(lines, by_columns ? threads : threads / 32), threads)})};
  }

  Methods operator()(const SortStep& sort) const {
    return BySize(
        sort.x.shape[1], kLongestCountedLine, OneKernel("sort", {LowerCountingSort(sort)}),
        {.path = "sort", .kind = Method::Kind::kSortPasses, .kernels = {LowerSortPass(sort)}});
  }

 private:
  const Target& target_;
  const Plan& plan_;
  const Candidates candidates_;
};

}  // namespace

Capabilities CapabilitiesOf(const Target& target) {
  const Architecture& architecture = target.architecture;
  Capabilities capabilities{
      .symbolic_shapes = true,
      .gemm_types = {{DType::kI8, DType::kI32}},
      .gemm_epilogues = true,
      .takes_epilogue =
          [target](const Plan& plan, const Step& step) {
            return HasOwnProduct(target, plan, step) || CudnnEpilogueOf(step);
          },
      .why_no_compressed_gemm = [target](DType operand) -> std::optional<std::string> {
        if (!target.architecture.is_in_table)
          return StrCat("Gauntlet does not know what sm_", target.architecture.compute_capability,
                        " can do");
        if (!target.architecture.structured_sparsity)
          return target.name + " has no sparse tensor cores";
        if (Is16BitFloat(operand) || operand == DType::kI8 ||
            (operand == DType::kF8E4M3 && target.architecture.fp8_gemm))
          return {};
        return StrCat("the sparse tensor cores of ", target.name, " do not take ",
                      DTypeName(operand));
      },
      .has_attention =
          [target](DType dtype, int64_t key_size, int64_t value_size) {
            return HasAttentionKernel(target, dtype, key_size, value_size);
          },
      .attention_has_structure = true,
      .updates_in_place = true,
      .parallel_rows = int64_t{8} * target.multiprocessors,
      .has_tf32 = architecture.tf32_mma,
      .writes_strided_rows = true,
      .prefers_channels_last = true,
      .prefers_weights_by_rows = true,
      .keeps_weights_packed = true,
      .reports_missing_steps = true,
      .sparse_costs = {.csr_density_against_narrow_gemm = 0.0002,
                       .smallest_matrix_worth_csr = int64_t{1} << 20,
                       .unrolling_pays = true},
  };
  for (DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16}) {
    if (dtype == DType::kBF16 && !architecture.bf16_mma) continue;
    capabilities.gemm_types.emplace(dtype, dtype);
    capabilities.conv_types.insert(dtype);
    if (dtype != DType::kF64) capabilities.grouped_gemm_types.insert(dtype);
    if (Is16BitFloat(dtype)) {
      capabilities.gemm_types.emplace(dtype, DType::kF32);
      capabilities.packed_gemm_types.insert(dtype);
    } else {
      // Narrower sparse products are widened, so that no partial sum is rounded to 16 bits.
      capabilities.sparse_types.insert(dtype);
    }
  }
  if (architecture.fp8_gemm) capabilities.gemm_scalings.insert(Scaling::kTensor);
  if (architecture.fp8_row_scales) capabilities.gemm_scalings.insert(Scaling::kRow);
  if (architecture.fp8_block_scales) capabilities.gemm_scalings.insert(Scaling::kBlock128);
  if (architecture.microscaled_gemm)
    capabilities.gemm_scalings.insert({Scaling::kMicro32, Scaling::kMicro16});
  return capabilities;
}

absl::StatusOr<std::vector<Method>> LowerStep(const Target& target, const Plan& plan,
                                              const Step& step, Candidates candidates) {
  std::optional<Method> only = OwnProduct(target, plan, step, candidates);
  if (!only && CudnnEpilogueOf(step)) only = CudnnWithEpilogue(plan, step);
  if (step.epilogue && !only)
    return EngineBug(step.origin, ": no kernel of ", target.name, " takes its epilogue");
  Methods methods = only ? Methods{*std::move(only)}
                         : std::visit(StepLowerer(target, plan, candidates), step.work);
  for (const Method& method : methods) {
    for (const KernelLaunch& kernel : method.kernels) {
      if (kernel.shared_bytes <= target.architecture.shared_memory_per_block) continue;
      return EngineBug(step.origin, ": ", method.path, " needs ", kernel.shared_bytes,
                       " bytes of shared memory, and ", target.name, " has ",
                       target.architecture.shared_memory_per_block);
    }
  }
  return methods;
}

KernelSource CopyKernel() {
  return {"copy_blocks",
          StrCat("#include \"engine/backends/cuda/kernels/indexed.cuh\"\n\nextern \"C\" __global__ "
                 "void copy_blocks(const __grid_constant__ CopyList<",
                 kCopiesPerLaunch, "> list) {\n  CopyBlocks(list);\n}\n")};
}

}  // namespace gauntlet::cuda
