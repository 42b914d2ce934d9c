#include "engine/backends/cuda/lower/few_rows_gemm.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

// Reading a smaller weight takes less time than a launch, so compiling a kernel for it cannot pay.
constexpr int64_t kSmallestWeight = 1 << 18;

constexpr int64_t kPiece = 64;
// Pieces of the depth that a warp loads ahead. Each takes 16 registers.
constexpr int64_t kMostAhead = 4;

std::string RowsOf(std::string_view type, const View& view, int axis, Signature& s) {
  const std::string data = s.Pointer(view);
  return StrCat("Rows<", type, ">{", data, ", ", s.Int64(view.strides[axis]), "}");
}

bool Suits(const Plan& plan, const GemmStep& gemm) {
  const Dim elements = Product(gemm.b.shape);
  return gemm.a.shape.size() == 2 && Is16BitFloat(gemm.a.dtype) && elements.is_constant() &&
         elements.constant() >= kSmallestWeight &&
         plan.buffers[gemm.b.buffer].kind == Buffer::Kind::kWeight &&
         IsMultipleOf(gemm.b.shape[0], 8) && HasVectorRows(gemm.a, 1) && HasVectorRows(gemm.b, 0);
}

// The arguments that all three kernels have: where the result goes, its sizes, and its epilogue.
std::string ResultOf(const GemmStep& gemm, Signature& s) {
  const std::string format(FloatFormatOf(gemm.out.dtype));
  std::string text = RowsOf(StoredTypeOf(gemm.out.dtype), gemm.out, 0, s);
  for (const Dim& size : gemm.out.shape) absl::StrAppend(&text, ", ", s.Int32(size));
  text += ", [=](float sum, int column) { ";
  if (gemm.bias)
    absl::StrAppend(&text, "sum += ", format, "::Decode(", s.Pointer(*gemm.bias), "[column]); ");
  return StrCat(text, "return ", format, "::Encode(", ScalarExpression(gemm.activation, {"sum"}),
                "); }");
}

std::string OperandsOf(const GemmStep& gemm, Signature& s) {
  const std::string x = RowsOf("const U16", gemm.a, 0, s);
  return StrCat(x, ", ", RowsOf("const U16", gemm.b, 1, s));
}

KernelLaunch ForEightRows(const GemmStep& gemm, int64_t warps) {
  const int64_t ahead =
      std::min<int64_t>(kMostAhead, CeilDiv(gemm.b.shape[0], kPiece * warps).constant());
  Signature s(Signature::Sizes::kApart);
  const std::string body = CallOf(StrCat("FewRowsGemm<", FormatOf(gemm.a.dtype), ", ",
                                         gemm.b.shape[0], ", ", warps, ", ", ahead, ">"),
                                  {OperandsOf(gemm, s), ResultOf(gemm, s)});
  return std::move(s).Finish("few_rows_gemm", "few_rows_gemm.cuh", body,
                             CeilDiv(gemm.b.shape[1], 16) * Min(gemm.a.shape[0], 1),
                             static_cast<int>(32 * warps));
}

Method EightRowsMethod(const Target& target, const GemmStep& gemm, Candidates candidates) {
  // With few blocks, each must keep more loads in flight to keep memory busy. With many, small
  // blocks finish sooner and make room for the next layer's, unless the weight is deep.
  const int64_t blocks = CeilDiv(gemm.b.shape[1], 16).constant();
  const int64_t depth = gemm.b.shape[0].constant();
  int64_t warps =
      blocks < int64_t{4} * target.multiprocessors || depth > 8 * kMostAhead * kPiece ? 8 : 4;
  if (blocks < int64_t{2} * target.multiprocessors && depth >= 16 * kMostAhead * kPiece) warps = 16;
  Method method{.path = "few-rows-gemm",
                .kind = Method::Kind::kOneKernel,
                .kernels = {ForEightRows(gemm, warps)},
                .condition = LessEqual(gemm.a.shape[0], 8)};
  if (candidates == Candidates::kAll)
    method.kernels.push_back(ForEightRows(gemm, warps == 8 ? 4 : 8));
  return method;
}

Method SharedRowsMethod(const Target& target, const GemmStep& gemm, int64_t row_tiles) {
  constexpr int64_t kWarps = 4;
  constexpr int kJoiningThreads = 256;
  // Two blocks then fit a multiprocessor. Fewer bytes on their way leave memory partly idle.
  constexpr int64_t kMostSharedBytes = 100 << 10;
  const Dim& rows = gemm.a.shape[0];
  const int64_t stage_bytes = (16 * kWarps + 8 * row_tiles) * kPiece * 2;
  const int64_t stages =
      std::min(kMostSharedBytes, target.architecture.shared_memory_per_block) / stage_bytes;
  const int64_t wide_blocks = CeilDiv(gemm.b.shape[1], 16 * kWarps).constant();
  const int64_t most_splits = std::clamp<int64_t>(gemm.b.shape[0].constant() / (4 * kPiece), 1, 16);
  const int64_t splits =
      std::clamp<int64_t>(int64_t{2} * target.multiprocessors / wide_blocks, 1, most_splits);
  const Dim elements = Product(gemm.out.shape);
  const auto partial = [&](Signature& s) {
    return splits == 1 ? "nullptr"
                       : s.Workspace("float", elements * splits * int64_t{sizeof(float)});
  };
  Method method{.path = "few-rows-gemm",
                .kind = Method::Kind::kInOrder,
                .condition = LessEqual(rows, 8 * row_tiles)};
  Signature s(Signature::Sizes::kApart);
  std::string body = CallOf(StrCat("SharedRowsGemm<", FormatOf(gemm.a.dtype), ", ", gemm.b.shape[0],
                                   ", ", row_tiles, ", ", kWarps, ", ", stages, ", ", splits, ">"),
                            {OperandsOf(gemm, s), ResultOf(gemm, s), partial(s)});
  method.kernels.push_back(std::move(s).Finish("shared_rows_gemm", "shared_rows_gemm.cuh", body,
                                               wide_blocks * splits, 32 * kWarps,
                                               stages * stage_bytes));
  if (splits == 1) return method;
  Signature joining(Signature::Sizes::kApart);
  body = CallOf(StrCat("JoinDepths<", splits, ">"), {ResultOf(gemm, joining), partial(joining)});
  method.kernels.push_back(std::move(joining).Finish("join_depths", "shared_rows_gemm.cuh", body,
                                                     CeilDiv(elements, kJoiningThreads),
                                                     kJoiningThreads));
  return method;
}

}  // namespace

bool HasVectorRows(const View& matrix, int along) {
  return matrix.strides[along] == 1 && IsMultipleOf(matrix.offset, 8) &&
         (matrix.shape[1 - along] == 1 || IsMultipleOf(matrix.strides[1 - along], 8));
}

std::vector<Method> FewRowsGemms(const Target& target, const Plan& plan, const GemmStep& gemm,
                                 Candidates candidates) {
  if (!Suits(plan, gemm)) return {};
  if (!target.architecture.async_copy) return {EightRowsMethod(target, gemm, candidates)};
  return {EightRowsMethod(target, gemm, candidates), SharedRowsMethod(target, gemm, 2),
          SharedRowsMethod(target, gemm, 4)};
}

}  // namespace gauntlet::cuda
