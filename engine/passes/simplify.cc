#include <algorithm>
#include <cmath>

#include "engine/eval/evaluator.h"
#include "engine/passes/passes.h"
#include "engine/passes/reshapes.h"
#include "engine/passes/rewriting.h"
#include "engine/passes/scatters.h"
#include "engine/shape/saturating.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

// Larger constant expressions stay as they are, for the back end to compute once on its device.
constexpr int64_t kMaxFolded = 64;
constexpr int kMaxRounds = 8;

Expr Simplified(Expr x);

bool IsSmall(const Node& node) {
  return node.is_weight && Product(node.type.shape).constant() <= kMaxFolded;
}

std::optional<Expr> FoldConstant(const Expr& x) {
  if (!IsSmall(x.node()) || x.node().operands.empty() || x.node().op == Op::kBroadcast) return {};
  std::vector<Tensor> tensors;
  for (const Expr& operand : x.operands()) {
    const NodeView source = NodeView(operand).WithoutBroadcast();
    if (!IsSmall(operand.node()) || !source.Is(Op::kConstant)) return {};
    tensors.push_back(EvaluateNode(operand.node(), {&source.node().tensor, 1}, {}));
  }
  return x.Constant(EvaluateNode(x.node(), tensors, {}));
}

// Whether the way that a float is computed rules out anything below +0, as for a variance.
bool IsNeverNegative(NodeView x, const ShapeEnv& env, int depth = 10) {
  if (const std::optional<double> number = x.Uniform()) return !std::signbit(*number);
  if (x.Is(kAbs) || x.Is(kExp) || (x.Is(kMul) && x[0] == x[1])) return true;
  if (x.Is(Op::kCast) && x[0].Is(Op::kSizes)) {
    return IsOrdinaryFloat(x.dtype()) &&
           std::ranges::all_of(x[0].attributes().dims,
                               [&](const Dim& size) { return env.IsProven(LessEqual(0, size)); });
  }
  if (depth == 0) return false;
  if (x.Is(kAdd) || x.Is(kMul) || x.Is(kDiv))
    return IsNeverNegative(x[1], env, depth - 1) && IsNeverNegative(x[0], env, depth - 1);
  const bool keeps_sign = x.IsRounding() || x.Is(Op::kBroadcast) || x.Is(Op::kReshape) ||
                          (x.Is(Op::kReduce) && x.attributes().fn == kAdd);
  return keeps_sign && IsNeverNegative(x[0], env, depth - 1);
}

std::optional<Expr> SimplifyPower(const Expr& x, double exponent) {
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!IsFloat(x.dtype())) return {};
  if (exponent == -1) return 1 / x;
  // At -inf and -0, a power and a square root differ.
  if (std::abs(exponent) != 0.5 || !IsNeverNegative(NodeView(x), x.env())) return {};
  return exponent > 0 ? x.Apply(kSqrt) : 1 / x.Apply(kSqrt);
}

// Whether fn(x, number) is x, or on the left, fn(number, x).
bool IsNeutral(ScalarFn fn, double number, DType dtype, bool on_left) {
  switch (fn) {
    case kAdd:
    case kOr:
    case kXor:
      return number == 0;
    case kMul:
      return number == 1;
    case kAnd:
      return number == 1 && dtype == DType::kBool;
    case kSub:
      return number == 0 && !on_left;
    case kDiv:
    case kPow:
      return number == 1 && !on_left;
    default:
      return false;
  }
}

std::optional<Expr> SimplifyAlgebra(const Expr& x) {
  const NodeView map(x);
  const ScalarFn fn = map.attributes().fn;
  const std::vector<Expr> operands = x.operands();
  if (fn == kSelect) {
    if (const auto condition = map[0].Uniform()) return operands[*condition != 0 ? 1 : 2];
    if (map[1] == map[2]) return operands[1];
    const auto negated = map[0].WithNumber(kXor);
    if (!negated || negated->number != 1) return {};
    return x.With(negated->node.value()).Select(operands[2], operands[1]);
  }
  if (fn == kNeg && map[0].Is(kNeg)) return operands[0].operand(0);
  if (operands.size() != 2) return {};
  for (int side : {1, 0}) {
    const std::optional<double> number = map[side].Uniform();
    if (!number) continue;
    if (IsNeutral(fn, *number, operands[0].dtype(), side == 0)) return operands[1 - side];
    if (fn == kPow && side == 1) return SimplifyPower(operands[0], *number);
    if (fn == kMax && *number == 0) return operands[1 - side].Apply(kRelu);
    // A position is never negative. Exporters build masks on that.
    if (fn == kLessEqual && side == 0 && *number <= 0) {
      const NodeView position = map[1].WithoutBroadcast();
      if (position.Is(Op::kIota) || (position.Is(Op::kReshape) && position[0].Is(Op::kIota))) {
        return x.Like(1).BroadcastTo(x.shape());
      }
    }
  }
  return {};
}

// An op on broadcasts is done on what was broadcast.
std::optional<Expr> HoistBroadcast(const Expr& x) {
  Node inner = x.node();
  std::vector<Expr> sources;
  for (const Expr& operand : x.operands()) {
    if (operand.node().op != Op::kBroadcast) return {};
    sources.push_back(operand.operand(0));
  }
  if (inner.op == Op::kSlice) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (sources[0].node().type.shape[axis] != 1) continue;
      inner.attributes.dims[axis] = 0;
      inner.attributes.steps[axis] = 1;
      inner.type.shape[axis] = 1;
    }
  }
  const Expr small =
      inner.op == Op::kMap ? Map(inner.attributes.fn, sources) : NodeOn(inner, sources);
  if (small.value() == x.value()) return {};
  return Simplified(small).BroadcastTo(x.shape());
}

std::optional<Expr> SimplifyReshape(const Expr& x) {
  const Expr inner = x.operand(0);
  if (inner.node().op == Op::kBroadcast) {
    const std::optional<Expr> hoisted = ReshapeBeforeBroadcast(x);
    if (!hoisted || hoisted->node().op != Op::kBroadcast) return hoisted;
    const std::optional<Expr> folded = FoldConstant(hoisted->operand(0));
    return folded ? folded->BroadcastTo(x.shape()) : hoisted;
  }
  if (inner.node().op != Op::kTranspose) return {};
  if (KeepsElementOrder(inner)) return inner.operand(0).Reshape(x.shape());
  // In reshape(transpose(reshape(x))), moving the transpose outward lets the two reshapes merge.
  // One exporter transposes every attention's keys this way.
  return inner.operand(0).node().op == Op::kReshape ? ReshapeBeforeTranspose(x) : std::nullopt;
}

std::optional<Expr> SimplifySlice(const Expr& x) {
  Node slice = x.node();
  const Expr inner = x.operand(0);
  const Attributes within = inner.node().attributes;
  if (inner.node().op == Op::kSlice) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      Dim& start = slice.attributes.dims[axis];
      start = within.dims[axis] + start * within.steps[axis];
      slice.attributes.steps[axis] =
          SaturatingMul(slice.attributes.steps[axis], within.steps[axis]);
    }
    return NodeOn(slice, {inner.operand(0)});
  }
  if (inner.node().op != Op::kConcat || slice.attributes.steps[within.axis] != 1) return {};
  const ShapeEnv& env = x.env();
  Dim& start = slice.attributes.dims[within.axis];
  for (const Expr& part : inner.operands()) {
    if (!env.IsProven(LessEqual(0, start))) break;
    if (env.IsProven(LessEqual(start + x.dim(within.axis), part.dim(within.axis)))) {
      return NodeOn(slice, {part});
    }
    start = start - part.dim(within.axis);
  }
  return {};
}

std::optional<Expr> DropEmptyParts(const Expr& x) {
  const int axis = x.node().attributes.axis;
  std::vector<Expr> parts = x.operands();
  std::erase_if(parts, [&](const Expr& part) { return part.dim(axis) == 0; });
  if (parts.empty()) return {};
  return Concat(parts, axis);
}

// Rotary angles are exported as frequencies [.., F, 1] times positions [.., 1, S]. As a matmul that
// is a launch of its own, and a narrow `dtype` would round the positions.
std::optional<Expr> OuterProduct(const Expr& x) {
  const auto is_weight = [&](int operand) {
    return NodeView(x)[operand].WithoutBroadcast().node().is_weight;
  };
  if (x.operand(0).dim(-1) != 1 || !IsOrdinaryFloat(x.dtype()) ||
      x.operand(0).dtype() != x.dtype() || !(is_weight(0) || is_weight(1)))
    return {};
  return x.operand(0) * x.operand(1);
}

std::optional<Expr> SimplifiedOnce(const Expr& x) {
  const Op op = x.node().op;
  if (op == Op::kMap || op == Op::kCast || op == Op::kTranspose || op == Op::kSlice) {
    if (std::optional<Expr> hoisted = HoistBroadcast(x)) return hoisted;
  }
  if (std::optional<Expr> folded = FoldConstant(x)) return folded;
  switch (op) {
    case Op::kMap:
      return SimplifyAlgebra(x);
    case Op::kReshape:
      return SimplifyReshape(x);
    case Op::kTranspose:
      if (!NodeView(x)[0].Is(Op::kReshape) || !NodeView(x)[0][0].Is(Op::kTranspose)) return {};
      return CancelTransposesAroundReshape(x);
    case Op::kSlice:
      return SimplifySlice(x);
    case Op::kConcat:
      return DropEmptyParts(x);
    case Op::kScatter:
      return ScatterBeforeTranspose(x);
    case Op::kMatMul:
      return OuterProduct(x);
    default:
      return {};
  }
}

Expr Simplified(Expr x) {
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::optional<Expr> simpler = SimplifiedOnce(x);
    if (!simpler || simpler->value() == x.value()) break;
    x = *simpler;
  }
  return x;
}

}  // namespace

Graph Simplify(const Graph& graph, ShapeEnv& env) {
  return Rewriting::Run(graph, env, [](Rewriting& rewriting, NodeView old) {
    return Simplified(rewriting.Copy(old));
  });
}

}  // namespace gauntlet
