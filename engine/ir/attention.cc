#include "engine/ir/attention.h"

#include <limits>

namespace gauntlet {

AttentionOperands OptionalOperandsOf(const Graph& graph, std::span<const Value> operands) {
  AttentionOperands found;
  for (int i = 3; i < std::ssize(operands); ++i) {
    const TensorType& type = graph[operands[i]].type;
    (type.rank() == 2           ? found.spans
     : i == 3                   ? found.mask
     : type.dtype == DType::kU8 ? found.tiles
                                : found.gate) = i;
  }
  return found;
}

Band BandOf(const Attributes& attention) {
  return attention.dims.empty() ? Band() : Band{attention.dims[0], attention.dims[1]};
}

Attention Attention::Of(Builder& builder, const Node& node, std::span<const Value> operands) {
  const auto at = [&](std::optional<int> index) {
    return index ? std::optional(Expr(builder, operands[*index])) : std::nullopt;
  };
  const AttentionOperands optional = OptionalOperandsOf(builder.graph(), operands);
  const Attributes& attributes = node.attributes;
  return {.q = {builder, operands[0]},
          .k = {builder, operands[1]},
          .v = {builder, operands[2]},
          .mask = at(optional.mask),
          .gate = at(optional.gate),
          .tiles = at(optional.tiles),
          .spans = at(optional.spans),
          .band = BandOf(attributes),
          .scale = attributes.scalar,
          .cap = attributes.cap,
          .zero_empty_rows = attributes.zero_empty_rows,
          .zero_nan_rows = attributes.zero_nan_rows};
}

Expr Attention::Add() const {
  std::vector<Expr> operands = {q, k, v};
  for (const std::optional<Expr>& over_scores : {mask, gate}) {
    if (over_scores)
      operands.push_back(over_scores->BroadcastTo({q.dim(0), q.dim(1), q.dim(2), k.dim(2)}));
  }
  if (tiles) operands.push_back(*tiles);
  if (spans) operands.push_back(*spans);
  return NodeOn({.op = Op::kAttention,
                 .attributes = {.scalar = scale,
                                .cap = cap,
                                .dims = band.keeps_all() ? Shape() : Shape{band.lower, band.upper},
                                .zero_empty_rows = zero_empty_rows,
                                .zero_nan_rows = zero_nan_rows}},
                operands);
}

std::optional<Expr> Attention::KeptByPosition() const {
  std::optional<Expr> kept;
  const auto keep = [&](const Expr& condition) { kept = kept ? *kept & condition : condition; };
  const auto span = [&](int column) { return spans->At(1, column).Cast(DType::kI64).Along(0, 4); };
  const Expr key = k.Positions(2).Along(3, 4);
  const Expr query = spans ? q.Positions(2) + span(1) : q.Positions(2);
  if (band.has_lower()) keep(key >= query + band.lower);
  if (band.has_upper()) keep(key <= query + band.upper);
  if (spans) keep(key < span(0));
  return kept;
}

Attention Attention::WithPositionsInMask() const {
  const std::optional<Expr> kept = KeptByPosition();
  if (!kept) return *this;
  Attention plain = *this;
  plain.band = {};
  plain.spans.reset();
  if (spans) {
    const Expr exists = k.Positions(2) < spans->At(1, 0).Cast(DType::kI64).Along(0, 4);
    plain.k = exists.Select(k, 0);
    plain.v = exists.Select(v, 0);
  }
  if (!mask || mask->dtype() == DType::kBool) {
    plain.mask = mask ? *mask & *kept : *kept;
  } else {
    plain.mask = kept->Select(*mask, -std::numeric_limits<double>::infinity());
  }
  return plain;
}

Expr SpansOf(const Expr& lengths, const Expr& firsts) {
  return Stack({lengths.Cast(DType::kI32), firsts.Cast(DType::kI32)}, 1);
}

}  // namespace gauntlet
