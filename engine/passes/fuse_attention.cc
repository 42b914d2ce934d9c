// Replaces the two matmuls and the softmax of an attention, and whatever lies between them, by one
// kAttention. The [M, N] scores then never reach memory.
//
//   before                              after
//   %qs = mul(%q, 0.5)                  %mask = select(%keep, %bias, -1e9)
//   %s  = matmul(%qs, transpose(%k))    %y = attention(%q, %k, %v, %mask, %keep)
//   %a  = div(%s, 4)                         with a scale of 0.125
//   %b  = add(%a, %bias)
//   %m  = select(%keep, %b, -1e9)
//   %p  = softmax(%m)
//   %y  = matmul(%p, %v)
//
// 1. From each matmul, walk back to a softmax over the last axis (FindSoftmax).
// 2. Walk on back to the first matmul, listing each *edit* to the scores on the way (FindScores).
//    Here the edits are: scale by 0.25, add %bias, keep where %keep.
// 3. Multiply the scales on %q, on %k and among the edits into one: 0.5 * 0.25.
// 4. Fold the other edits into a mask that is added, and a *gate* that first zeroes the scores
//    which a select replaced (CombineMasks). Here %keep is the gate.
// 5. If the heads of %k and %v were repeated to match those of %q, use the unrepeated ones.
//
// Both walks look through casts and through reshapes of the leading axes. They give up at a value
// that something else reads, since that would have to be computed anyway.

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ir/composites.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriting.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

constexpr int kMaxEdits = 12;  // between the first matmul and the softmax
// A scale further from 1 than this may be there to keep the product from overflowing, and so must
// stay where it is.
constexpr double kLargestMovedScale = 0x1p20;

// What happens to the scores on their way to the softmax.
struct ScoreEdit {
  enum class Kind : uint8_t { kScale, kTanh, kAdd, kKeepWhere, kFillWhere };
  Kind kind;
  std::optional<NodeView> mask;
  double number = 0;  // the scale or the fill
};

struct Scores {
  NodeView product;
  std::vector<ScoreEdit> edits;  // in the order that they apply
  Shape widest;                  // the scores' shape of highest rank
};

// The operands of kAttention that follow its values.
struct Masks {
  std::optional<Expr> mask;
  std::optional<Expr> gate;
};

bool IsUsableScale(double scale) {
  return scale >= 1 / kLargestMovedScale && scale <= kLargestMovedScale;
}

// A cast, or a reshape of the leading axes only.
bool KeepsMatrices(NodeView x) {
  if (!x.Is(Op::kReshape)) return x.IsRounding();
  return x.rank() >= 2 && x[0].rank() >= 2 &&
         std::equal(x.shape().end() - 2, x.shape().end(), x[0].shape().end() - 2);
}

class Matcher {
 public:
  explicit Matcher(Rewriting& rewriting) : rewriting_(rewriting) {}

  std::optional<Expr> Fuse(NodeView root) {
    if (root.Is(Op::kAttention)) return WithDistinctHeads(root);
    if (!root.Is(Op::kMatMul) || !IsOrdinaryFloat(root[0].dtype())) return {};
    const std::optional<NodeView> softmax = FindSoftmax(root[0]);
    if (!softmax) return {};
    const std::optional<Scores> scores = FindScores((*softmax)[0], kMaxEdits);
    if (!scores) return {};
    ChooseHeads(*scores);

    double scale = 1;
    const Expr q = AsHeads(Unscaled(scores->product[0], scale));
    const Expr k = AsHeads(Unscaled(scores->product[1], scale).SwapAxes(-1, -2));
    const Expr v = AsHeads(rewriting_.Moved(root[1]));
    // c * tanh(a * s) has a cap of c and a scale of a * c.
    double cap = 0;
    for (const ScoreEdit& edit : scores->edits) {
      if (edit.kind == ScoreEdit::Kind::kTanh) cap = 1;
      if (edit.kind != ScoreEdit::Kind::kScale) continue;
      scale *= edit.number;
      cap *= edit.number;
    }
    if (!IsUsableScale(scale) || !q.env().TryAssume(Less(0, heads_), root.node().origin)) return {};
    const Masks masks = CombineMasks(*scores, q.Widened());

    // Models that take the scores in f32 often have 16-bit values.
    const DType dtype = q.dtype() == v.dtype()     ? v.dtype()
                        : q.dtype() == DType::kF64 ? DType::kF64
                                                   : AtLeastF32(v.dtype());
    auto [keys, values] = WithoutRepeatedHeads(k, v);
    std::vector<Expr> operands = {q.Cast(dtype), keys.Cast(dtype), values.Cast(dtype)};
    if (masks.mask) operands.push_back(*masks.mask);
    if (masks.gate) operands.push_back(*masks.gate);
    const Node attention{
        .op = Op::kAttention,
        .attributes = {.scalar = scale, .cap = cap, .zero_nan_rows = clears_nans_}};
    Expr result = NodeOn(attention, operands);
    if (cleared_rows_) {
      Shape rows = cleared_rows_->shape();
      rows.back() = 1;
      // Weights of zero give NaN where a value is not finite.
      result = AsHeads(rewriting_.Moved((*cleared_rows_)[0]).BroadcastTo(std::move(rows)))
                   .Select((v.Cast(dtype) * 0).Sum({2}), result);
    }
    return result.Cast(root.dtype()).Reshape(root.shape());
  }

 private:
  bool IsUnshared(NodeView x) const { return rewriting_.uses(x) == 1; }

  NodeView SkipViews(NodeView x) const {
    for (int i = 0; i < kMaxEdits && IsUnshared(x) && KeepsMatrices(x); ++i) x = x[0];
    return x;
  }

  std::optional<NodeView> FindSoftmax(NodeView weights) {
    NodeView x = SkipViews(weights);
    if (!IsUnshared(x)) return {};
    // ONNX's function body of Attention clears whole rows.
    if (x.Is(kSelect) && x[0].Is(Op::kBroadcast) && x[0][0].shape().back() == 1 &&
        x[1].Uniform() == 0.0) {
      cleared_rows_ = x[0];
      x = SkipViews(x[2]);
      if (!IsUnshared(x)) return {};
    }
    if (x.Is(kSelect) && x[0].Is(kIsNan) && x[0][0] == x[2] && x[1].Uniform() == 0.0) {
      if (!IsUnshared(x[0]) || rewriting_.uses(x[2]) != 2) return {};
      clears_nans_ = true;
      x = x[2];
      if (KeepsMatrices(x)) {
        x = SkipViews(x[0]);
        if (!IsUnshared(x)) return {};
      }
    }
    if (!x.Is(Op::kSoftmax) || x.attributes().axis != x.rank() - 1) return {};
    return x;
  }

  std::optional<Scores> FindScores(NodeView x, int budget) const {
    if (budget == 0 || !IsUnshared(x)) return {};
    if (x.Is(Op::kMatMul)) {
      return IsOrdinaryFloat(x[0].dtype()) ? std::optional(Scores{x, {}, x.shape()}) : std::nullopt;
    }
    const auto after = [&](NodeView inner, std::optional<ScoreEdit> edit) {
      std::optional<Scores> scores = FindScores(inner, budget - 1);
      if (scores && edit) scores->edits.push_back(*edit);
      if (scores && x.shape().size() > scores->widest.size()) scores->widest = x.shape();
      return scores;
    };
    if (KeepsMatrices(x)) return after(x[0], {});
    if (const auto scaled = x.Scaled(); scaled && IsUsableScale(scaled->number)) {
      return after(scaled->node, ScoreEdit{ScoreEdit::Kind::kScale, {}, scaled->number});
    }
    if (x.Is(kTanh)) {
      // A cap comes once, and before any mask.
      const std::optional<Scores> scores = after(x[0], ScoreEdit{ScoreEdit::Kind::kTanh});
      const auto is_scale = [](const ScoreEdit& edit) {
        return edit.kind == ScoreEdit::Kind::kScale;
      };
      return scores && std::all_of(scores->edits.begin(), scores->edits.end() - 1, is_scale)
                 ? scores
                 : std::nullopt;
    }
    for (int side = 0; side < 2; ++side) {
      std::optional<Scores> scores;
      if (x.Is(kAdd)) scores = after(x[side], ScoreEdit{ScoreEdit::Kind::kAdd, x[1 - side]});
      const std::optional<double> fill = x.Is(kSelect) ? x[2 - side].Uniform() : std::nullopt;
      if (fill) {
        const ScoreEdit::Kind kind =
            side == 0 ? ScoreEdit::Kind::kKeepWhere : ScoreEdit::Kind::kFillWhere;
        scores = after(x[1 + side], ScoreEdit{kind, x[0], *fill});
      }
      if (scores) return scores;
    }
    return {};
  }

  // Splits the leading axes into batch and heads. A model may multiply [batch * heads, M, D], but
  // then it has reshaped its scores or its queries from four axes, which give the split.
  void ChooseHeads(const Scores& scores) {
    Shape shape = scores.widest;
    const NodeView q = scores.product[0];
    if (shape.size() < 4 && q.Is(Op::kReshape) && KeepsMatrices(q)) shape = q[0].shape();
    shape.resize(shape.size() - 2);
    heads_ = shape.size() >= 2 ? shape.back() : 1;
    if (shape.size() >= 2) shape.pop_back();
    batch_ = Product(shape);
  }

  Expr AsHeads(const Expr& x) const { return x.ReshapeAxes(0, x.rank() - 2, {batch_, heads_}); }

  Expr Unscaled(NodeView x, double& scale) const {
    const bool is_transposed = x.Is(Op::kTranspose);
    const auto scaled = (is_transposed ? x[0] : x).Scaled();
    if (!scaled || !IsUsableScale(scaled->number)) return rewriting_.Moved(x);
    scale *= scaled->number;
    const Expr plain = rewriting_.Moved(scaled->node);
    return is_transposed ? plain.Transpose(x.attributes().axes) : plain;
  }

  // Turns the edits into a mask m and a gate g, so that the scores s become (g ? s : 0) + m:
  //
  //   multiplying by c              m * c, and c joins the scale
  //   adding a                      m + a
  //   keep ? .. : fill              keep ? m : fill, and g & keep
  //   keep ? .. : -inf, on its own  keep, as a bool mask
  //
  // Adding the fill would not do in place of the gate: a masked score may be huge, or NaN. `wide`
  // has the type to compute in.
  Masks CombineMasks(const Scores& scores, const Expr& wide) const {
    const bool is_alone = std::ranges::count_if(scores.edits, [](const ScoreEdit& edit) {
                            return edit.mask.has_value();
                          }) == 1;
    std::optional<Expr> mask;
    std::optional<Expr> gate;
    for (const ScoreEdit& edit : scores.edits) {
      if (edit.kind == ScoreEdit::Kind::kTanh) continue;
      if (edit.kind == ScoreEdit::Kind::kScale) {
        if (mask) mask = mask->Cast(wide.dtype()) * edit.number;
        continue;
      }
      const Expr operand = AsHeads(rewriting_.Moved(*edit.mask));
      if (edit.kind == ScoreEdit::Kind::kAdd) {
        mask = mask ? mask->Cast(wide.dtype()) + operand.Cast(wide.dtype()) : operand;
        continue;
      }
      const Expr keep = edit.kind == ScoreEdit::Kind::kFillWhere ? !operand : operand;
      if (is_alone && edit.number == -std::numeric_limits<double>::infinity())
        return {.mask = keep};
      mask = keep.Select(mask ? mask->Cast(wide.dtype()) : wide.Like(0), edit.number);
      gate = gate ? *gate & keep : keep;
    }
    return {mask, gate};
  }

  // [B, G, N, D] from the [B, G * R, N, D] in which each head stands R times.
  std::optional<Expr> DistinctHeads(const Expr& x) const {
    const NodeView wide = NodeView(x).Is(Op::kReshape) ? NodeView(x)[0] : NodeView(x);
    if (!wide.Is(Op::kBroadcast) || wide.rank() < 4 || wide.rank() > 5) return {};
    const Expr source = x.With(wide[0].value());
    Shape full = wide.shape();
    if (full[0] != batch_ || full.back() != x.dim(3) || full.end()[-2] != x.dim(2)) return {};
    full.end()[-3] = 1;
    if (source.shape() != full) return {};
    return source.Reshape({batch_, source.dim(1), x.dim(2), x.dim(3)});
  }

  std::pair<Expr, Expr> WithoutRepeatedHeads(const Expr& k, const Expr& v) const {
    const std::optional<Expr> keys = DistinctHeads(k);
    const std::optional<Expr> values = DistinctHeads(v);
    if (keys && values && keys->dim(1) == values->dim(1)) return {*keys, *values};
    return {k, v};
  }

  // Exporters also repeat the heads of keys for an attention operator, which has no need of that.
  Expr WithDistinctHeads(NodeView attention) {
    std::vector<Expr> operands = rewriting_.Copy(attention).operands();
    batch_ = operands[0].dim(0);
    std::tie(operands[1], operands[2]) = WithoutRepeatedHeads(operands[1], operands[2]);
    return NodeOn(attention.node(), operands);
  }

  Rewriting& rewriting_;
  bool clears_nans_ = false;
  std::optional<NodeView> cleared_rows_;  // a broadcast of one bool for each row of weights
  Dim batch_;
  Dim heads_;
};

}  // namespace

Graph FuseAttention(const Graph& graph, ShapeEnv& env) {
  return Rewriting::Run(graph, env, [](Rewriting& rewriting, NodeView root) {
    return Matcher(rewriting).Fuse(root);
  });
}

}  // namespace gauntlet
