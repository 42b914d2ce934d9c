#include "engine/onnx/constants.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/base/dtype.h"
#include "engine/base/elements.h"
#include "engine/base/hash.h"
#include "engine/reference/evaluator.h"

namespace gauntlet {
namespace {

constexpr int64_t kMaxHashedBytes = 4096;
constexpr int64_t kMaxMadeDense = int64_t{1} << 24;  // elements

// Uniform values, sized so that a layer's output is about as large as its input.
Expr RandomWeight(Builder& builder, const OnnxConstant& constant, const std::string& name) {
  const Shape shape = ToShape(constant.shape);
  const int64_t count = ElementCount(constant.shape);
  const Dim seed = static_cast<int64_t>(StableHash(name) >> 2);
  const Expr bits = (Iota(builder, count) + seed).Apply(ScalarFn::kScramble) & 0xFFFFFF;
  if (!IsFloat(constant.dtype)) {
    // Narrow integers are quantized weights. Wide ones are indices, for which only zero is safe.
    if (ElementBits(constant.dtype) <= 8) return bits.Cast(constant.dtype).Reshape(shape);
    return bits.Like(0).Cast(constant.dtype).BroadcastTo(shape);
  }
  double center = 0;
  double radius = 0.1;
  if (count > 0 &&
      std::ranges::count_if(constant.shape, [](int64_t size) { return size > 1; }) > 1) {
    const int64_t fan_in =
        constant.shape[0] == 1 ? constant.shape.back() : count / constant.shape[0];
    radius = std::sqrt(3 / static_cast<double>(fan_in));
  } else {
    const std::string lower = absl::AsciiStrToLower(name);
    const auto is_named = [&](std::string_view word) { return absl::StrContains(lower, word); };
    center = is_named("bias") || is_named("beta") || is_named("mean") ? 0 : 1;
  }
  const Expr values = bits.Cast(DType::kF32) * (radius * 0x1p-23) + (center - radius);
  return values.Cast(constant.dtype).Reshape(shape);
}

bool KeepsNonZeros(const Node& node) {
  return node.op == Op::kReshape || node.op == Op::kTranspose ||
         (node.op == Op::kCast && node.type.dtype != DType::kF8E8M0);
}

Expr Source(Expr x) {
  while (KeepsNonZeros(x.node())) x = x.operand(0);
  return x;
}

// Where row-major positions go when a tensor of this shape is transposed.
void TransposePositions(std::vector<int64_t>& positions, const std::vector<int64_t>& shape,
                        const std::vector<int>& axes) {
  std::vector<int64_t> coordinates(shape.size());
  for (int64_t& position : positions) {
    for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
      coordinates[axis] = position % shape[axis];
    }
    for (int axis : axes) position = position * shape[axis] + coordinates[axis];
  }
}

}  // namespace

Value Constants::Add(const OnnxConstant& constant, const std::string& name,
                     std::optional<OnnxId> id) {
  if (constant.kind == OnnxConstant::Kind::kRandom) {
    return RandomWeight(builder_, constant, name).value();
  }
  if (constant.kind == OnnxConstant::Kind::kDense) {
    if (!id || constant.values.bytes() <= kMaxHashedBytes)
      return builder_.Constant(constant.values);
    return builder_.Constant(constant.values, CombineHashes(StableHash(name), *id));
  }
  const Expr values(builder_, builder_.Constant(constant.values));
  const Expr zeros = values.Like(0).BroadcastTo({ElementCount(constant.shape), 1});
  const Expr dense =
      zeros.With(builder_.Scatter(zeros.value(), builder_.Constant(constant.positions),
                                  values.Unsqueeze(1).value(), ScalarFn::kIdentity));
  sparse_[dense.node().hash] = {&constant, name};
  return dense.Reshape(ToShape(constant.shape)).value();
}

bool Constants::IsSparse(const Expr& x) const {
  return !sparse_.empty() && x.node().is_weight && sparse_.contains(Source(x).node().hash);
}

Expr Constants::SparseLinear(const Expr& x, const Expr& w, DType result) const {
  const Sparse& sparse = sparse_.at(Source(w).node().hash);
  const int64_t rows = w.dim(0).constant();
  const int64_t width = w.dim(1).constant();
  const int64_t count = sparse.constant->values.size();
  Require(builder_.Decide(Equal(x.dim(-1), width)), "cannot contract a size of ",
          builder_.env().Hint(x.dim(-1)), " with the ", width, " of the sparse '", sparse.name,
          "'");
  if (std::max({rows, width, count}) >= INT32_MAX) {
    throw GraphError(Refusal("the sparse '", sparse.name, "' is too large for 32-bit indices"));
  }

  std::vector<Expr> steps;
  for (Expr step = w; KeepsNonZeros(step.node()); step = step.operand(0)) steps.push_back(step);
  std::vector<int64_t> positions = ToVector<int64_t>(sparse.constant->positions);
  for (const Expr& step : steps | std::views::reverse) {
    if (step.node().op != Op::kTranspose) continue;
    TransposePositions(positions, Evaluate(step.operand(0).shape(), {}),
                       step.node().attributes.axes);
  }
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return positions[i]; });
  std::vector<int64_t> offsets(rows + 1);
  std::vector<int64_t> columns;
  columns.reserve(count);
  for (int64_t i : order) {
    ++offsets[positions[i] / width + 1];
    columns.push_back(positions[i] % width);
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  const Node gather{.op = Op::kGather, .type = {sparse.constant->dtype, {count}}};
  Expr values = x.With(builder_.Constant(EvaluateNode(
      gather, {{sparse.constant->values, FromVector(DType::kI64, {count}, order)}}, {})));
  for (const Expr& step : steps | std::views::reverse) {
    if (step.node().op != Op::kCast) continue;
    values = values.Cast(step.dtype(), step.node().attributes.saturate);
  }
  return x.With(builder_.Add(
      {.op = Op::kSparseLinear,
       .type = {result},
       .operands = {x.value(), builder_.Constant(FromVector(DType::kI32, {rows + 1}, offsets)),
                    builder_.Constant(FromVector(DType::kI32, {count}, columns)),
                    values.value()}}));
}

void Constants::CheckNoneMadeDense(const Graph& graph) const {
  if (sparse_.empty()) return;
  for (const Node& node : graph.nodes) {
    const auto found = sparse_.find(node.hash);
    if (found == sparse_.end()) continue;
    const OnnxConstant& constant = *found->second.constant;
    if (ElementCount(constant.shape) <= kMaxMadeDense) continue;
    throw GraphError(Refusal("the sparse '", found->second.name, "', ",
                             TypeText(constant.dtype, constant.shape),
                             ", is too large to make dense; it can be a matrix of MatMul, Gemm or "
                             "Einsum, and nothing else"));
  }
}

}  // namespace gauntlet
