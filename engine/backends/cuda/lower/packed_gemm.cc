#include "engine/backends/cuda/lower/packed_gemm.h"

#include "absl/strings/str_cat.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

// The template arguments that say how to read the weights.
std::string CodesAndDepth(const PackedGemmStep& gemm) {
  const int64_t depth = gemm.x.shape[1].constant();
  if (gemm.scaling == Scaling::kGroup128) return StrCat("Int4Codes, ", depth);
  if (gemm.scaling != Scaling::kGroups)
    return StrCat(gemm.codes.dtype == DType::kI8 ? "Int8Codes, " : "Fp8Codes, ", depth);
  std::string_view zeros = "MiddleZeros";
  if (gemm.zeros)
    zeros = gemm.zeros->dtype == DType::kU8 ? "PackedZeros" : FloatFormatOf(gemm.zeros->dtype);
  return StrCat("GroupedCodes<", gemm.codes.shape[1].constant() * 8 / depth, ", ",
                depth / gemm.scales.shape[1].constant(), ", ", FloatFormatOf(gemm.scales.dtype),
                ", ", zeros, ">, ", depth);
}

std::string_view HeaderOf(const PackedGemmStep& gemm) {
  return gemm.scaling == Scaling::kGroups ? "grouped_gemm.cuh" : "packed_gemm.cuh";
}

std::string WeightsOf(const PackedGemmStep& gemm, Signature& s) {
  const std::string codes = s.Pointer(gemm.codes);
  const std::string scales = s.Pointer(gemm.scales);
  return StrCat("{(U8*)", codes, ", ", scales, ", ",
                gemm.zeros ? s.Pointer(*gemm.zeros) : "nullptr", "}");
}

// A block makes 16 columns of `tile_rows` rows.
KernelLaunch FewRows(const PackedGemmStep& gemm, std::string_view function, int tile_rows,
                     int warps) {
  const Dim& rows = gemm.x.shape[0];
  const Dim& columns = gemm.out.shape[1];
  Signature s;
  const std::string body = CallOf(function, {s.Pointer(gemm.x), WeightsOf(gemm, s),
                                             gemm.bias ? s.Pointer(*gemm.bias) : "nullptr",
                                             s.Pointer(gemm.out), s.Int32(rows), s.Int32(columns)});
  return std::move(s).Finish("packed_gemm", HeaderOf(gemm), body,
                             CeilDiv(rows, tile_rows) * CeilDiv(columns, 16), 32 * warps);
}

}  // namespace

std::vector<KernelLaunch> LowerPackedGemm(const Target& target, const PackedGemmStep& gemm,
                                          Candidates candidates) {
  if (gemm.x.dtype == DType::kF32)
    return {FewRows(gemm, StrCat("GroupedGemmF32<", CodesAndDepth(gemm), ">"), 4, 4)};
  const auto with = [&](int warps, int ahead) {
    return FewRows(gemm,
                   StrCat("PackedGemm<", FormatOf(gemm.x.dtype), ", ", CodesAndDepth(gemm), ", ",
                          warps, ", ", ahead, ">"),
                   8, warps);
  };
  // With few columns, more warps share each column's depth, to fill the GPU. If the depth is short
  // too, all of a block's weights are then loading before the previous kernel ends.
  const int64_t columns = gemm.out.shape[1].constant();
  const int64_t blocks_each = columns / 16 / target.multiprocessors;
  const int64_t bytes_of_column = gemm.codes.shape[1].constant();
  int warps = blocks_each >= 4 && bytes_of_column > 1024 ? 4 : 8;
  if (blocks_each < 2 && bytes_of_column >= 4096) warps = 16;
  const int ahead = gemm.scaling == Scaling::kRow ? 3 : 2;
  std::vector<KernelLaunch> kernels = {with(warps, ahead)};
  for (const int other_warps : {4, 8}) {
    for (const int other_ahead : {2, 3, 6}) {
      if (candidates == Candidates::kAll && (other_warps != warps || other_ahead != ahead))
        kernels.push_back(with(other_warps, other_ahead));
    }
  }
  return kernels;
}

KernelLaunch LowerDecodeWeights(const PackedGemmStep& gemm) {
  constexpr int kThreads = 256;
  const Dim count = Product(gemm.scratch.shape);
  Signature s;
  const std::string body =
      CallOf(StrCat("DecodeWeights<", FloatFormatOf(gemm.x.dtype), ", ", CodesAndDepth(gemm), ">"),
             {WeightsOf(gemm, s), s.Pointer(gemm.scratch), s.Int64(count)});
  return std::move(s).Finish("decode_weights", HeaderOf(gemm), body,
                             CeilDiv(count, int64_t{8} * kThreads), kThreads);
}

}  // namespace gauntlet::cuda
