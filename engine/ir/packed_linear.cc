#include "engine/ir/packed_linear.h"

#include "engine/ir/composites.h"

namespace gauntlet {

int OperandsBeforeBias(const Graph& graph, std::span<const Value> operands) {
  const bool has_bias = operands.size() > 2 && graph[operands.back()].type.rank() == 1;
  return static_cast<int>(operands.size()) - (has_bias ? 1 : 0);
}

PackedLinear PackedLinear::Of(Builder& builder, std::span<const Value> operands) {
  PackedLinear parts{{builder, operands[0]}, {builder, operands[1]}, {builder, operands[2]}};
  const int before_bias = OperandsBeforeBias(builder.graph(), operands);
  if (before_bias == 4) parts.zeros.emplace(builder, operands[3]);
  if (before_bias < std::ssize(operands)) parts.bias.emplace(builder, operands.back());
  return parts;
}

Expr PackedLinear::Add() const {
  std::vector<Expr> operands = {x, codes, scales};
  if (zeros) operands.push_back(*zeros);
  if (bias) operands.push_back(*bias);
  return NodeOn(
      {.op = Op::kPackedLinear, .type = {x.dtype()}, .attributes = {.scaling = Scaling::kGroups}},
      operands);
}

Expr PackedLinear::Decoded() const {
  const Dim depth = x.dim(-1);
  const Dim groups = scales.dim(1);
  const int64_t bits = codes.dim(1).constant() * 8 / depth.constant();
  const DType wide = AtLeastF32(scales.dtype());
  const Expr steps =
      UnpackedCodes(codes, bits).ReshapeAxes(1, 2, {groups, FloorDiv(depth, groups)}).Cast(wide);
  Expr zero = steps.Like(1 << (bits - 1));
  if (zeros) {
    zero = zeros->dtype() == DType::kU8 ? UnpackedCodes(*zeros, bits).Slice(1, 0, groups) : *zeros;
    zero = zero.Cast(wide).Unsqueeze(2);
  }
  return ((steps - zero) * scales.Cast(wide).Unsqueeze(2))
      .Cast(x.dtype())
      .ReshapeAxes(1, 3, {depth});
}

Expr UnpackedCodes(const Expr& bytes, int64_t bits) {
  const Expr shifts = (Iota(bytes.builder(), 8 / bits) * Dim(bits)).Cast(DType::kU8);
  const Expr values =
      bytes.Unsqueeze(-1).Apply(ScalarFn::kShiftRight, shifts) & Dim((1 << bits) - 1);
  return values.ReshapeAxes(bytes.rank() - 1, bytes.rank() + 1, {bytes.dim(-1) * (8 / bits)});
}

}  // namespace gauntlet
