#include "engine/backends/cuda/lower/few_rows_gemm.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

// Reading a smaller weight takes less time than a launch, so compiling a kernel for it cannot pay.
constexpr int64_t kSmallestWeight = 1 << 18;

struct Tiling {
  int row_tiles, column_tiles, warps, ahead;
};

bool HasVectorRows(const View& matrix, int along) {
  return matrix.strides[along] == 1 && IsMultipleOf(matrix.offset, 8) &&
         (matrix.shape[1 - along] == 1 || IsMultipleOf(matrix.strides[1 - along], 8));
}

bool Suits(const Plan& plan, const GemmStep& gemm) {
  const Dim elements = Product(gemm.b.shape);
  return gemm.a.shape.size() == 2 && Is16BitFloat(gemm.a.dtype) && elements.is_constant() &&
         elements.constant() >= kSmallestWeight &&
         plan.buffers[gemm.b.buffer].kind == Buffer::Kind::kWeight &&
         IsMultipleOf(gemm.b.shape[0], 8) && HasVectorRows(gemm.a, 1) && HasVectorRows(gemm.b, 0);
}

Tiling TilingOf(const Target& target, const GemmStep& gemm, int row_tiles) {
  const int64_t pieces = CeilDiv(gemm.b.shape[0], 64).constant();
  const int64_t tiles = CeilDiv(gemm.b.shape[1], 16).constant();
  // Each block reads all the rows, so with several tiles of them it should make more columns.
  const int column_tiles = row_tiles > 1 && tiles >= int64_t{4} * target.multiprocessors ? 2 : 1;
  // With few blocks, each needs more loads on their way to keep memory busy.
  const int warps = tiles < int64_t{2} * target.multiprocessors && pieces >= 64 ? 16 : 8;
  const int64_t ahead = std::min<int64_t>(4 / column_tiles, (pieces + warps - 1) / warps);
  return {row_tiles, column_tiles, warps, static_cast<int>(ahead)};
}

KernelLaunch KernelOf(const GemmStep& gemm, Tiling tiling) {
  Signature s(Signature::Sizes::kApart);
  const auto rows = [&](std::string_view type, const View& view, int axis) {
    const std::string data = s.Pointer(view);
    return StrCat("Rows<", type, ">{", data, ", ", s.Int64(view.strides[axis]), "}");
  };
  const std::string format(gemm.out.dtype == DType::kF32 ? "F32" : FormatOf(gemm.out.dtype));
  std::string finish = "[=](float sum, int column) { ";
  if (gemm.bias)
    absl::StrAppend(&finish, "sum += ", format, "::Decode(", s.Pointer(*gemm.bias), "[column]); ");
  absl::StrAppend(&finish, "return ", format, "::Encode(",
                  ScalarExpression(gemm.activation, {"sum"}), "); }");
  const std::string body = CallOf(
      StrCat("FewRowsGemm<", FormatOf(gemm.a.dtype), ", ", gemm.b.shape[0], ", ", tiling.row_tiles,
             ", ", tiling.column_tiles, ", ", tiling.warps, ", ", tiling.ahead, ">"),
      {rows("const U16", gemm.a, 0), rows("const U16", gemm.b, 1),
       rows(StoredTypeOf(gemm.out.dtype), gemm.out, 0), s.Int32(gemm.a.shape[0]),
       s.Int32(gemm.b.shape[1]), finish});
  const Dim blocks = CeilDiv(gemm.b.shape[1], int64_t{16} * tiling.column_tiles);
  return std::move(s).Finish("few_rows_gemm", "few_rows_gemm.cuh", body,
                             blocks * Min(gemm.a.shape[0], 1), 32 * tiling.warps);
}

}  // namespace

std::vector<Method> FewRowsGemms(const Target& target, const Plan& plan, const GemmStep& gemm,
                                 Candidates candidates) {
  std::vector<Method> methods;
  if (!Suits(plan, gemm)) return methods;
  for (const int row_tiles : {1, 2, 4}) {
    const Tiling likely = TilingOf(target, gemm, row_tiles);
    Method method{.path = "few-rows-gemm",
                  .kind = Method::Kind::kOneKernel,
                  .kernels = {KernelOf(gemm, likely)},
                  .condition = LessEqual(gemm.a.shape[0], int64_t{8} * row_tiles)};
    if (candidates == Candidates::kAll) {
      Tiling other = likely;
      other.warps /= 2;
      method.kernels.push_back(KernelOf(gemm, other));
    }
    methods.push_back(std::move(method));
  }
  return methods;
}

}  // namespace gauntlet::cuda
