#include "engine/compiler/operand_layouts.h"

#include <algorithm>

#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int64_t kVectorBytes = 16;

int RankOf(const Strided& view) { return static_cast<int>(view.shape.size()); }

std::optional<Strided> Contiguous(const Strided& view, DType dtype) {
  if (!IsContiguous(view) || !IsMultipleOf(view.offset * ElementBytes(dtype), kVectorBytes))
    return {};
  return Strided{view.offset, view.shape, ContiguousStrides(view.shape)};
}

// Rows or columns must be dense, and must not overlap.
std::optional<Strided> Matrices(const std::optional<Strided>& view, const ShapeEnv& env) {
  if (!view) return {};
  const int rank = RankOf(*view);
  const auto is_dense_along = [&](int dense, int other) {
    return (view->shape[dense] == 1 || view->strides[dense] == 1) &&
           (view->shape[other] == 1 ||
            env.IsProven(LessEqual(view->shape[dense], view->strides[other])));
  };
  if (IsContiguous(*view))
    return Strided{view->offset, view->shape, ContiguousStrides(view->shape)};
  const bool goes_forward = std::ranges::all_of(
      view->strides, [&](const Dim& stride) { return env.IsProven(LessEqual(0, stride)); });
  if (goes_forward && (is_dense_along(rank - 1, rank - 2) || is_dense_along(rank - 2, rank - 1)))
    return view;
  return {};
}

std::optional<Strided> Rows(const Strided& view) { return MergeAxes(view, 0, RankOf(view) - 1); }

// Tensor cores are fed whole vectors of each row.
bool HasVectorRows(const Strided& view, DType dtype) {
  const int64_t elements = kVectorBytes / ElementBytes(dtype);
  for (int axis = 0; axis + 1 < RankOf(view); ++axis) {
    if (view.shape[axis] != 1 && !IsMultipleOf(view.strides[axis], elements)) return false;
  }
  return view.strides.back() == 1 && IsMultipleOf(view.offset, elements);
}

}  // namespace

bool IsOwnStep(Op op) {
  switch (op) {
    case Op::kScatter:
    case Op::kScan:
    case Op::kArgSort:
    case Op::kMatMul:
    case Op::kLinear:
    case Op::kScaledLinear:
    case Op::kPackedLinear:
    case Op::kSparseLinear:
    case Op::kCompress:
    case Op::kCompressedLinear:
    case Op::kConv:
    case Op::kAttention:
      return true;
    default:
      return false;
  }
}

std::optional<Strided> AsStepOperand(const Graph& graph, const Node& node, int operand,
                                     const Strided& view, const Capabilities& capabilities,
                                     const ShapeEnv& env) {
  const DType dtype = graph[node.operands[operand]].type.dtype;
  switch (node.op) {
    case Op::kMatMul:
      return Matrices(RankOf(view) - 2 > capabilities.gemm_batch_axes
                          ? MergeAxes(view, 0, RankOf(view) - 2)
                          : view,
                      env);
    case Op::kLinear:
      if (operand == 1 && capabilities.prefers_weights_by_rows && Is16BitFloat(dtype) &&
          graph[node.operands[1]].is_weight && view.strides[1] != 1)
        return Contiguous(view, dtype);
      // 8-bit GEMMs need both operands dense along K.
      if (operand < 2 && ElementBytes(dtype) > 1) return Matrices(Rows(view), env);
      [[fallthrough]];
    case Op::kScaledLinear:
    case Op::kPackedLinear: {
      const std::optional<Strided> dense = Contiguous(view, dtype);
      return dense && operand == 0 ? Matrices(Rows(*dense), env) : dense;
    }
    case Op::kSparseLinear:
      if (operand == 0)
        return IsMultipleOf(view.offset, kVectorBytes) ? Matrices(Rows(view), env) : std::nullopt;
      break;
    case Op::kAttention:
      if (RankOf(view) == 2) break;  // the spans
      if (operand > 3) return view;  // the tiles
      if (operand == 3 ? view.strides[3] == 1 || view.shape[3] == 1
                       : !Is16BitFloat(dtype) || HasVectorRows(view, dtype))
        return view;
      break;
    default:
      break;
  }
  return Contiguous(view, dtype);
}

}  // namespace gauntlet
