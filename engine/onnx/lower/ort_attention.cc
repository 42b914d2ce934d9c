// ONNX Runtime's MultiHeadAttention, and its Attention, which projects its own input.

#include "engine/onnx/lower/ort_attention.h"

#include <cmath>

#include "engine/ir/composites.h"
#include "engine/onnx/lower/quantized.h"

namespace gauntlet::lower {
namespace {

// The optional inputs that these operators have in common, though at other positions.
struct AttentionExtras {
  std::optional<Expr> padding;
  std::optional<Expr> bias;
  std::optional<Expr> past_key;
  std::optional<Expr> past_value;
  // If set, the past is a buffer of which so many positions are in use.
  std::optional<Expr> past_length;
};

// A mask's keys may end before those of a buffer do.
Expr OverAllKeys(const NodeContext& n, const Expr& x, const Dim& keys, bool is_buffer) {
  if (n.Decide(Equal(x.dim(-1), keys))) return x;
  if (is_buffer && n.Decide(Less(x.dim(-1), keys))) return x.Pad(-1, 0, keys - x.dim(-1), 0);
  Require(n.Decide(Equal(x.dim(-1), 1)), "its mask or bias is for ", n.Hint(x.dim(-1)),
          " keys, and there are ", n.Hint(keys));
  return x;
}

// Whether each key counts. A vector has each sequence's end, and if it is twice as long, its start.
Expr KeptByPadding(const NodeContext& n, const Expr& padding, const Expr& k, bool is_buffer) {
  if (padding.rank() == 2 || padding.rank() == 3) {
    const Expr kept = OverAllKeys(n, padding, k.dim(2), is_buffer).Unsqueeze(1) > 0;
    return padding.rank() == 2 ? kept.Unsqueeze(1) : kept;
  }
  if (padding.rank() != 1) Refuse("a mask of rank ", padding.rank(), " is not supported");
  const Dim batch = k.dim(0);
  const auto bound = [&](const Dim& first) {
    return padding.Slice(0, first, batch).Cast(DType::kI64).Along(0, 4);
  };
  const Expr key = k.Positions(2).Along(3, 4);
  if (n.Decide(Equal(padding.dim(0), batch)) || n.Decide(Equal(padding.dim(0), 3 * batch + 2)))
    return key < bound(0);
  Require(n.Decide(Equal(padding.dim(0), 2 * batch)), "its mask has ", n.Hint(padding.dim(0)),
          " elements for a batch of ", n.Hint(batch));
  return (key < bound(0)) & (key >= bound(batch));
}

// Its keys and values are the operator's `present`.
Attention WithExtras(const NodeContext& n, const Expr& q, const Expr& k, const Expr& v,
                     const AttentionExtras& extras) {
  Require(extras.past_key.has_value() == extras.past_value.has_value(),
          "it has only one of past_key and past_value");
  Attention attention{.q = q, .k = k, .v = v, .scale = OrtScaleOf(n, q)};
  const bool is_buffer = extras.past_key && extras.past_length;
  Dim past = 0;
  if (is_buffer) {
    const Expr starts = AsScalar(*extras.past_length).BroadcastTo({q.dim(0)});
    attention.k = extras.past_key->Update(k, starts, 2);
    attention.v = extras.past_value->Update(v, starts, 2);
    attention.spans = SpansOf(starts + k.dim(2), starts);
  } else if (extras.past_key) {
    past = extras.past_key->dim(2);
    attention.k = Concat({*extras.past_key, k}, 2);
    attention.v = Concat({*extras.past_value, v}, 2);
  }
  // A single query sees every key, even where no past says that it comes last.
  if (n.Flag("unidirectional"))
    attention.band.upper = past + Max(2 - q.dim(2), 0) * Max(k.dim(2) - 1, 0);
  if (extras.bias) attention.mask = OverAllKeys(n, *extras.bias, attention.k.dim(2), is_buffer);
  if (extras.padding) {
    // The penalty is added, not selected. So a sequence that is all padding attends to every key.
    const Expr penalty = KeptByPadding(n, *extras.padding, attention.k, is_buffer)
                             .Select(q.Widened().Like(0), n.Float("mask_filter_value", -10000));
    attention.mask = attention.mask ? attention.mask->Widened() + penalty : penalty;
  }
  return attention;
}

Expr ResultOf(const NodeContext& n, const Attention& attention) {
  return JoinHeads(attention.scale > 0 ? attention.Add() : InStages(n, attention).result);
}

// In a beam search, `origins` [batch, beams, keys] says which beam's row of the buffer has each
// key.
Expr FromBeams(const Expr& buffer, const Expr& origins, const Expr& past_length) {
  const Expr row = buffer.Positions(0).Squeeze(3);
  const Expr key = buffer.Positions(2).Squeeze(3);
  const Expr beam = origins.Cast(DType::kI64).Reshape({buffer.dim(0), 1, buffer.dim(2)});
  const Expr source = (key < AsScalar(past_length).Cast(DType::kI64))
                          .Select(row - Modulo(row, origins.dim(1)) + beam, row);
  return GatherAt(
      buffer,
      {{{source}, {buffer.Positions(1).Squeeze(3), /*trusted=*/true}, {key, /*trusted=*/true}}});
}

void MultiHeadAttention(NodeContext& n) {
  // clang-format off
  enum Input : uint8_t {
    kQ, kK, kV, kBias, kPadding, kScoreBias, kPastK, kPastV, kPastLength, kOrigins
  };
  // clang-format on
  const int64_t heads = n.Int("num_heads");
  // Of [batch, sequence, heads, 2 or 3, size].
  const auto part = [&](int input, int index) { return n[input].At(3, index).SwapAxes(1, 2); };
  const bool is_projected = n.Has(kK) && n[kK].rank() == 4;
  std::vector<Expr> qkv;
  if (n[kQ].rank() == 5) {
    qkv = {part(kQ, 0), part(kQ, 1), part(kQ, 2)};
  } else if (n[kK].rank() == 5) {
    qkv = {SplitHeads(n, n[kQ], heads), part(kK, 0), part(kK, 1)};
  } else {
    for (const int input : {kQ, kK, kV})
      qkv.push_back(input != kQ && is_projected ? n[input] : SplitHeads(n, n[input], heads));
  }
  Dim first = 0;
  // Keys and values that come as heads are an earlier call's, and have their bias.
  for (Expr& x : std::span(qkv).first(!n.Has(kBias) ? 0 : is_projected ? 1 : 3)) {
    x = x + n[kBias].Slice(0, first, heads * x.dim(3)).Reshape({heads, 1, x.dim(3)});
    first = first + heads * x.dim(3);
  }
  const Attention with_own_cache =
      WithExtras(n, qkv[0], qkv[1], qkv[2],
                 {n.Optional(kPadding), n.Optional(kScoreBias), n.Optional(kPastK),
                  n.Optional(kPastV), n.Optional(kPastLength)});
  Attention attention = with_own_cache;
  if (n.Has(kOrigins) && attention.spans && n.Decide(Less(1, n[kOrigins].dim(1)))) {
    attention.k = FromBeams(attention.k, n[kOrigins], n[kPastLength]);
    attention.v = FromBeams(attention.v, n[kOrigins], n[kPastLength]);
  }
  n.Give(ResultOf(n, attention));
  n.Give(with_own_cache.k);
  n.Give(with_own_cache.v);
  if (!n.Wants(3)) return;
  const Expr scores = InStages(n, attention).scores.Cast(attention.q.dtype());
  n.Give(attention.spans ? scores.Slice(3, 0, n.Size(kPastLength) + qkv[1].dim(2)) : scores);
}

// `projected` has the queries, keys and values side by side, and `past` keys and values stacked.
void AttendToProjection(NodeContext& n, const Expr& projected, const std::optional<Expr>& past,
                        AttentionExtras extras) {
  if (n.Flag("do_rotary")) Refuse("do_rotary is not supported; RotaryEmbedding is");
  Require(projected.rank() == 3, "needs an input of rank 3");
  Shape widths = ToShape(n.Ints("qkv_hidden_sizes"));
  if (widths.empty()) widths.assign(3, FloorDiv(projected.dim(2), 3));
  Require(widths.size() == 3, "qkv_hidden_sizes has ", widths.size(), " sizes");
  std::vector<Expr> qkv = SplitInto(n, projected, 2, widths);
  for (Expr& x : qkv) x = SplitHeads(n, x, n.Int("num_heads"));
  if (past) {
    extras.past_key = past->At(0, 0);
    extras.past_value = past->At(0, 1);
  }
  const Attention attention = WithExtras(n, qkv[0], qkv[1], qkv[2], extras);
  n.Give(ResultOf(n, attention));
  if (n.Wants(1)) n.Give(Stack({attention.k, attention.v}, 0));
}

void ProjectingAttention(NodeContext& n) {
  enum Input : uint8_t { kX, kWeights, kBias, kPadding, kPast, kScoreBias, kPastLength };
  AttentionExtras extras{n.Optional(kPadding), n.Optional(kScoreBias)};
  if (n.Flag("past_present_share_buffer")) extras.past_length = n[kPastLength];
  AttendToProjection(n, ScaledMatMul(n, n[kX], n[kWeights], 1, n.Optional(kBias)),
                     n.Optional(kPast), extras);
}

void QuantizedAttention(NodeContext& n) {
  enum Input : uint8_t { kX, kW, kBias, kXScale, kWScale, kPadding, kXZero, kWZero, kPast };
  if (n.Flag("past_present_share_buffer")) Refuse("past_present_share_buffer is not supported");
  const Expr sums = IntegerMatMul(n, n[kX], n.Optional(kXZero), n[kW], n.Optional(kWZero));
  const Expr factor = AsScalar(n[kXScale]).Widened() * n[kWScale].Widened();
  AttendToProjection(n,
                     (sums.Cast(DType::kF32) * factor + n[kBias].Widened()).Cast(n[kBias].dtype()),
                     n.Optional(kPast), {n.Optional(kPadding)});
}

Expr OrtRotaryEmbedding(NodeContext& n) {
  enum Input : uint8_t { kX, kPositions, kCos, kSin };
  if (n.Float("scale", 1) != 1) Refuse("a scale other than 1 is not supported");
  const bool has_heads = n[kX].rank() == 4;
  const Dim size =
      n.Int("rotary_embedding_dim", 0) > 0 ? n.Int("rotary_embedding_dim") : 2 * n[kCos].dim(-1);
  Require(n.Decide(Less(0, size)), "its tables are empty");
  int64_t heads = n.Int("num_heads", 0);
  if (heads == 0 && !has_heads) heads = n.Pin(FloorDiv(n[kX].dim(-1), size));
  const Expr x = has_heads ? n[kX] : SplitHeads(n, n[kX], heads);
  // One number is where every sequence starts.
  const Expr given = n[kPositions].Cast(DType::kI64);
  const Expr positions = given.rank() == 2 ? given : AsScalar(given) + n.Iota(x.dim(2));
  const Expr y = Rotated(x, positions, n[kCos], n[kSin], size, n.Flag("interleaved"));
  return has_heads ? y : JoinHeads(y);
}

}  // namespace

Expr SplitHeads(const NodeContext& n, const Expr& x, int64_t heads) {
  Require(x.rank() == 3, "needs rank 3, and has ", x.rank());
  Require(heads > 0 && n.Decide(Equal(Mod(x.dim(2), heads), 0)), heads, " heads do not divide ",
          n.Hint(x.dim(2)));
  return x.ReshapeAxes(2, 3, {heads, FloorDiv(x.dim(2), heads)}).SwapAxes(1, 2);
}

Expr JoinHeads(const Expr& x) { return x.SwapAxes(1, 2).ReshapeAxes(2, 4, {x.dim(1) * x.dim(3)}); }

double OrtScaleOf(const NodeContext& n, const Expr& q) {
  const double scale = n.Float("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(n.Pin(q.dim(3)));
}

Expr Rotated(const Expr& x, const Expr& positions, const Expr& cos_table, const Expr& sin_table,
             const Dim& size, bool is_interleaved) {
  Builder& builder = x.builder();
  const Dim half = FloorDiv(size, 2);
  Require(builder.Decide(Equal(2 * half, size)) && builder.Decide(LessEqual(size, x.dim(3))),
          "cannot rotate ", x.env().Hint(size), " elements of heads of ", x.env().Hint(x.dim(3)));
  Require(cos_table.rank() == 2 && sin_table.rank() == 2 &&
              builder.Decide(LessEqual(half, cos_table.dim(1))),
          "its tables of cosines and sines need ", x.env().Hint(half), " columns");
  const int pair_axis = is_interleaved ? 4 : 3;
  const auto rows_of = [&](const Expr& table) {
    const Expr rows = table.Gather(positions.BroadcastTo({x.dim(0), x.dim(2)}), 0);
    return rows.Slice(2, 0, half).Widened().Unsqueeze(1).Unsqueeze(pair_axis);
  };
  // (a, b) becomes (a, b) * cos + (-b, a) * sin.
  const Expr pairs = x.Slice(3, 0, size)
                         .Widened()
                         .ReshapeAxes(3, 4, is_interleaved ? Shape{half, 2} : Shape{2, half});
  const Expr signs = (pairs.Positions(pair_axis) * 2 - 1).Cast(pairs.dtype());
  const Expr turned =
      pairs * rows_of(cos_table) + pairs.Reverse(pair_axis) * signs * rows_of(sin_table);
  const Expr front = turned.Cast(x.dtype()).ReshapeAxes(3, 5, {size});
  if (builder.Decide(Equal(size, x.dim(3)))) return front;
  return Concat({front, x.Slice(3, size, x.dim(3) - size)}, 3);
}

AttentionStages InStages(const NodeContext& n, Attention attention,
                         const std::optional<Expr>& sinks) {
  attention = attention.WithPositionsInMask();
  const Expr q = attention.q;
  const Expr keys = RepeatHeads(attention.k, q.dim(1), 1);
  Expr scores = MatMul(n, q, keys.SwapAxes(2, 3), AtLeastF32(q.dtype())) * attention.scale;
  if (attention.cap > 0) scores = (scores / attention.cap).Apply(ScalarFn::kTanh) * attention.cap;
  if (const std::optional<Expr>& mask = attention.mask) {
    scores = mask->dtype() == DType::kBool ? mask->Select(scores, -kInfinity)
                                           : scores + mask->Cast(scores.dtype());
  }
  Expr peak = scores.Reduce(ScalarFn::kMax, {3});
  if (sinks) peak = peak.Max(sinks->Cast(peak.dtype()));
  const Expr terms = (scores - peak).Apply(ScalarFn::kExp);
  Expr total = terms.Sum({3});
  if (sinks) total = total + (sinks->Cast(peak.dtype()) - peak).Apply(ScalarFn::kExp);
  Expr weights = terms / total;
  if (attention.zero_empty_rows) weights = peak.Equals(-kInfinity).Select(0, weights);
  weights = weights.Cast(q.dtype());
  return {scores, weights, MatMul(n, weights, RepeatHeads(attention.v, q.dim(1), 1))};
}

LoweringTable OrtAttentions() {
  return {{"com.microsoft.Attention", ProjectingAttention},
          {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
          {"com.microsoft.QAttention", QuantizedAttention},
          {"com.microsoft.RotaryEmbedding", OrtRotaryEmbedding}};
}

}  // namespace gauntlet::lower
