// The evaluator's ops, by family. Each fills `out`, which arrives zeroed and not empty.

#ifndef ENGINE_EVAL_KERNELS_H_
#define ENGINE_EVAL_KERNELS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/base/elements.h"
#include "engine/ir/graph.h"
#include "engine/types/dtype.h"

namespace gauntlet::eval {

using Sizes = std::vector<int64_t>;

struct Call {
  const Attributes& attributes;
  Sizes dims;  // attributes.dims, evaluated
  std::span<const Tensor> in;
  Tensor& out;
};

// movement.cc
void Iota(const Call& call);
void Broadcast(const Call& call);
void Transpose(const Call& call);
void Slice(const Call& call);
void Concat(const Call& call);
void Pad(const Call& call);
void Windows(const Call& call);
void Gather(const Call& call);
void Update(const Call& call);
Tensor Transposed(const Tensor& x, const std::vector<int>& axes);
// The position that an index of kGather or kScatter stands for. Throws GraphError.
int64_t CheckedIndex(int64_t index, int64_t size);

// arithmetic.cc
void Map(const Call& call);
void Scatter(const Call& call);
void Reduce(const Call& call);
void Scan(const Call& call);
void ArgSort(const Call& call);
void Softmax(const Call& call);
void Norm(const Call& call);
// In place. A row of nothing but -inf gives zeros or NaN.
void SoftmaxRow(std::span<double> row, bool zero_if_empty);

// contractions.cc
void MatMul(const Call& call);
void Linear(const Call& call);
void PackedLinear(const Call& call);
void SparseLinear(const Call& call);
void Conv(const Call& call);
void Attention(const Call& call);

// Calls `visit(T{})` with double, int64_t or uint64_t, whichever holds every value of `dtype`.
template <typename Visitor>
void VisitWideType(DType dtype, Visitor visit) {
  if (IsFloat(dtype)) return visit(double{});
  if (dtype == DType::kU64) return visit(uint64_t{});
  return visit(int64_t{});
}

template <typename T>
void Read(const Tensor& from, int64_t first, std::vector<T>& values, int64_t stride = 1) {
  ReadElements(from.dtype(),
               static_cast<const char*>(from.data()) + first * ElementBytes(from.dtype()), stride,
               std::ssize(values), values.data());
}

template <typename T>
void Write(Tensor& to, int64_t first, const std::vector<T>& values, int64_t stride = 1) {
  WriteElements(to.dtype(), values.data(), std::ssize(values),
                static_cast<char*>(to.mutable_data()) + first * ElementBytes(to.dtype()), stride,
                /*saturate=*/false);
}

// The product of the sizes from `axis` on.
inline int64_t CountFrom(const Tensor& x, size_t axis) {
  return ElementCount(std::span(x.shape()).subspan(axis));
}

// Steps a position through a shape in row-major order; false once it has wrapped around.
inline bool Advance(Sizes& position, std::span<const int64_t> shape) {
  for (size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace gauntlet::eval

#endif  // ENGINE_EVAL_KERNELS_H_
