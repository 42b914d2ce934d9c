#include <algorithm>
#include <array>

#include "absl/base/no_destructor.h"
#include "engine/backends/cuda/device/cublaslt_api.h"
#include "engine/backends/cuda/interpreted/arrays.h"
#include "engine/backends/cuda/interpreted/libraries.h"
#include "engine/backends/cuda/interpreted/library_call.h"
#include "engine/backends/cuda/interpreted/matmul.h"
#include "engine/backends/cuda/interpreted/session.h"

namespace gauntlet::cuda::interpreted {
namespace cublaslt {
namespace {

constexpr auto kCodeOf = CodeOf<CUBLAS_STATUS_NOT_SUPPORTED>;

// This also serves as the algorithm, which may rely on whatever the heuristic was promised.
struct Preference {
  uint64_t workspace_bytes = 0;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};  // of A, B, C and D
  uint32_t bias_alignment = 1;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  bool has_bad_attribute = false;
};

template <typename Description, typename Opaque, typename Set>
cublasStatus_t Change(Opaque* opaque, const Set& set) {
  auto description = Unpack<Description>(opaque);
  const bool is_set = set(description);
  description.has_bad_attribute |= !is_set;
  Pack(description, opaque);
  return is_set ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t SetOfOperation(cublasLtMatmulDesc_t opaque, cublasLtMatmulDescAttributes_t attribute,
                              const void* value, size_t bytes) {
  return Change<MatmulOperation>(opaque, [&](MatmulOperation& operation) {
    const auto set = [&](auto& field) { return SetAttribute(field, value, bytes); };
    // clang-format off
    switch (attribute) {
      case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation.of_a);
      case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation.of_b);
      case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation.epilogue);
      case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation.bias);
      case CUBLASLT_MATMUL_DESC_A_SCALE_MODE: return set(operation.a_scales.mode);
      case CUBLASLT_MATMUL_DESC_B_SCALE_MODE: return set(operation.b_scales.mode);
      case CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: return set(operation.a_scales.data);
      case CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: return set(operation.b_scales.data);
      default: return false;
    }
    // clang-format on
  });
}

cublasStatus_t SetOfLayout(cublasLtMatrixLayout_t opaque, cublasLtMatrixLayoutAttribute_t attribute,
                           const void* value, size_t bytes) {
  return Change<MatmulLayout>(opaque, [&](MatmulLayout& layout) {
    if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
      return SetAttribute(layout.batch, value, bytes);
    return attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET &&
           SetAttribute(layout.batch_stride, value, bytes);
  });
}

cublasStatus_t SetOfPreference(cublasLtMatmulPreference_t opaque,
                               cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                               size_t bytes) {
  return Change<Preference>(opaque, [&](Preference& preference) {
    const auto set = [&](auto& field) { return SetAttribute(field, value, bytes); };
    // clang-format off
    switch (attribute) {
      case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference.workspace_bytes);
      case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference.reduction_schemes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(preference.alignments[0]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(preference.alignments[1]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(preference.alignments[2]);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(preference.alignments[3]);
      default: return false;
    }
    // clang-format on
  });
}

MatmulDescription Described(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                            cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                            cublasLtMatrixLayout_t d) {
  return {Session::Current().compute_capability(),
          Unpack<MatmulOperation>(operation),
          Unpack<MatmulLayout>(a),
          Unpack<MatmulLayout>(b),
          Unpack<MatmulLayout>(c),
          Unpack<MatmulLayout>(d)};
}

// As in "e4m3 TN to f16, 32-element scales, bias".
std::string VariantOf(const MatmulDescription& p) {
  constexpr std::string_view kScales[] = {"scalar", "16-element",  "32-element",
                                          "row",    "128-element", "128 x 128"};
  const MatmulOperation& operation = p.operation;
  std::string text = absl::StrCat(
      operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? "tf32" : NameOf(p.a.type),
      operation.of_a == CUBLAS_OP_T ? " T" : " N", operation.of_b == CUBLAS_OP_T ? "T" : "N",
      " to ", NameOf(p.d.type), p.d.batch > 1 ? ", batched" : "");
  if (operation.a_scales.data != nullptr)
    absl::StrAppend(&text, ", ", kScales[operation.a_scales.mode], " scales");
  if (p.has_bias()) text += ", bias";
  if ((operation.epilogue & CUBLASLT_EPILOGUE_RELU) != 0) text += ", ReLU";
  if ((operation.epilogue & CUBLASLT_EPILOGUE_GELU) != 0) text += ", GELU";
  return text;
}

cublasStatus_t GetHeuristic(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                            cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                            cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                            cublasLtMatmulPreference_t preference, int most,
                            cublasLtMatmulHeuristicResult_t* results, int* found) {
  const MatmulDescription matmul = Described(operation, a, b, c, d);
  auto promised = Unpack<Preference>(preference);
  // The bias is taken to stay as aligned as it is now, which matters up to a vector.
  const uintptr_t bias = reinterpret_cast<uintptr_t>(matmul.operation.bias) | 16;
  promised.bias_alignment = static_cast<uint32_t>(bias & -bias);
  const uint32_t least_alignment = std::ranges::min(promised.alignments);
  absl::Status status = CheckMatmul(matmul);
  status.Update(
      CheckRules({{!promised.has_bad_attribute, "each preference is known and has its size"},
                  {promised.workspace_bytes >= kWorkspaceBytes, "some workspace is allowed"},
                  {least_alignment >= (matmul.a.type == CUDA_R_8I ? 4 : 1),
                   "int8 has matrices aligned to 4 bytes"},
                  {least_alignment >= (matmul.is_narrow_float() ? 16 : 1),
                   "fp8 and fp4 have matrices aligned to 16 bytes"}}));
  // Two, so that tuning has a choice.
  *found = status.ok() ? std::min(most, 2) : 0;
  for (int i = 0; i < *found; ++i) {
    results[i] = {.workspaceSize = kWorkspaceBytes};
    Pack(promised, &results[i].algo);
  }
  return kCodeOf(status);
}

cublasStatus_t CheckAlgorithm(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                              const cublasLtMatmulAlgo_t* /*algorithm*/,
                              cublasLtMatmulHeuristicResult_t* result) {
  result->workspaceSize = kWorkspaceBytes;
  return kCodeOf(CheckMatmul(Described(operation, a, b, c, d)));
}

// Every attribute of the one algorithm is zero.
cublasStatus_t GetOfAlgorithm(const cublasLtMatmulAlgo_t* /*algorithm*/,
                              cublasLtMatmulAlgoConfigAttributes_t /*attribute*/, void* value,
                              size_t bytes, size_t* written) {
  std::memset(value, 0, bytes);
  *written = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

absl::Status CheckPromises(const MatmulDescription& p, const MatmulArguments& arguments,
                           const Preference& promised) {
  const std::array layouts = {&p.a, &p.b, &p.c, &p.d};
  const std::array pointers = {arguments.a, arguments.b, arguments.c, arguments.d};
  for (size_t i = 0; i < layouts.size(); ++i) {
    const int64_t stride_bytes = layouts[i]->batch_stride * BitsOf(layouts[i]->type) / 8;
    const uint32_t alignment = std::max(promised.alignments[i], 1U);
    ABSL_RETURN_IF_ERROR(
        CheckRules({{IsAligned(pointers[i], alignment) && stride_bytes % alignment == 0,
                     "each matrix is as aligned as the heuristic was told"}}));
  }
  return CheckRules({{IsAligned(p.operation.bias, std::max(promised.bias_alignment, 1U)),
                      "the bias is as aligned as the one that the heuristic saw"}});
}

cublasStatus_t Multiply(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t operation,
                        const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                        const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                        const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                        cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm,
                        void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const MatmulDescription p = Described(operation, a_layout, b_layout, c_layout, d_layout);
  if (const absl::Status status = CheckMatmul(p); !status.ok()) return kCodeOf(status);
  const MatmulArguments arguments{
      ScalarAt(alpha, p.operation.scale_type), ScalarAt(beta, p.operation.scale_type), a, b, c, d};
  absl::Status status = CheckMatmulPointers(p, arguments);
  status.Update(CheckPromises(p, arguments, Unpack<Preference>(algorithm)));
  status.Update(CheckRules({{workspace_bytes >= kWorkspaceBytes && IsAligned(workspace, 256),
                             "the workspace has the algorithm's size, and is aligned to 256"}}));
  if (!status.ok()) return kCodeOf(status);
  const auto batch = static_cast<double>(p.d.batch);
  return kCodeOf(Enqueue(
      stream,
      {.function = "cublasLtMatmul",
       .variant = VariantOf(p),
       .multiply_adds = batch * static_cast<double>(p.m() * p.n()) * static_cast<double>(p.k()),
       .elements = batch * static_cast<double>((p.m() + p.n()) * p.k() + p.m() * p.n()),
       .workspace = workspace,
       .compute = [=](const Allowance& allowance) {
         return ComputeMatmul(p, arguments, allowance);
       }}));
}

CublasLt MakeTable() {
  CublasLt api{.info = {kLibraryVersion}};
  api.cublasLtCreate = [](cublasLtHandle_t* handle) {
    *handle = nullptr;
    return CUBLAS_STATUS_SUCCESS;
  };
  api.cublasLtDestroy = [](cublasLtHandle_t) { return CUBLAS_STATUS_SUCCESS; };
  api.cublasLtGetVersion = [] { return size_t{0}; };
  api.cublasLtGetStatusName = [](cublasStatus_t) { return LatestReason(); };
  api.cublasLtMatmulDescInit_internal = [](cublasLtMatmulDesc_t opaque, size_t,
                                           cublasComputeType_t compute, cudaDataType_t scale) {
    Pack(MatmulOperation{compute, scale}, opaque);
    return CUBLAS_STATUS_SUCCESS;
  };
  api.cublasLtMatrixLayoutInit_internal = [](cublasLtMatrixLayout_t opaque, size_t,
                                             cudaDataType type, uint64_t rows, uint64_t columns,
                                             int64_t leading) {
    Pack(MatmulLayout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading},
         opaque);
    return CUBLAS_STATUS_SUCCESS;
  };
  api.cublasLtMatmulPreferenceInit_internal = [](cublasLtMatmulPreference_t opaque, size_t) {
    Pack(Preference(), opaque);
    return CUBLAS_STATUS_SUCCESS;
  };
  api.cublasLtMatmulDescSetAttribute = SetOfOperation;
  api.cublasLtMatrixLayoutSetAttribute = SetOfLayout;
  api.cublasLtMatmulPreferenceSetAttribute = SetOfPreference;
  api.cublasLtMatmulAlgoGetHeuristic = GetHeuristic;
  api.cublasLtMatmulAlgoCheck = CheckAlgorithm;
  api.cublasLtMatmulAlgoConfigGetAttribute = GetOfAlgorithm;
  api.cublasLtMatmul = Multiply;
  return api;
}

}  // namespace
}  // namespace cublaslt

const CublasLt& InterpretedCublasLt() {
  static const absl::NoDestructor<CublasLt> api(cublaslt::MakeTable());
  return *api;
}

}  // namespace gauntlet::cuda::interpreted
