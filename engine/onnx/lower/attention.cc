// Attention, in which a row with no key to attend to gives zeros, and FlexAttention.

#include "engine/ir/attention.h"

#include <algorithm>
#include <cmath>

#include "engine/ir/composites.h"
#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyLengths };
constexpr int kScoresOutput = 3;

// [batch, heads, sequence, size]
Expr AsHeads(const NodeContext& n, const Expr& x, std::string_view count) {
  if (x.rank() == 4) return x;
  Require(x.rank() == 3 && n.Int(count) > 0, "needs rank 4, or rank 3 and a positive ", count);
  return x.ReshapeAxes(2, 3, {n.Int(count), FloorDiv(x.dim(2), n.Int(count))}).SwapAxes(1, 2);
}

std::optional<Expr> MaskOf(const NodeContext& n, const Expr& q, const Expr& k) {
  if (!n.Has(kMask)) return {};
  const bool is_bool = n[kMask].dtype() == DType::kBool;
  const Expr mask = is_bool ? n[kMask] : n[kMask].Cast(q.dtype());
  // Keys past the end of the mask are masked.
  if (mask.rank() > 0 && n.Decide(Less(mask.dim(-1), k.dim(2))) &&
      !n.Decide(Equal(mask.dim(-1), 1))) {
    return mask.Pad(-1, 0, k.dim(2) - mask.dim(-1), is_bool ? 0 : -kInfinity);
  }
  return mask;
}

// With a cache, the queries are its newest entries.
Band BandOfNode(const NodeContext& n) {
  const Dim past = n.Has(kPastKey) ? n[kPastKey].dim(2) : 0;
  const int64_t left = n.Int("left_window_size", -1);
  const int64_t right = n.Int("right_window_size", -1);
  Require(left >= -1 && right >= -1, "a window's size is ", std::min(left, right));
  Band band;
  if (left >= 0 && left < Band::kNoLimit) band.lower = past - left;
  if (right >= 0 && right < Band::kNoLimit) band.upper = past + right;
  if (n.Flag("is_causal")) band.upper = past;
  return band;
}

std::optional<Expr> SpansOfNode(const NodeContext& n, const Expr& q) {
  if (!n.Has(kKeyLengths)) return {};
  const Expr lengths = n[kKeyLengths].BroadcastTo({q.dim(0)}).Clamp(0, Dim(Band::kNoLimit / 2));
  return SpansOf(lengths,
                 n.Has(kPastKey) ? lengths.Like(0).BroadcastTo({q.dim(0)}) : lengths - q.dim(2));
}

double ScaleOf(const NodeContext& n, const Expr& q) {
  return n.HasAttribute("scale") ? n.Float("scale", 1) : 1 / std::sqrt(n.Pin(q.dim(3)));
}

Expr ScaledScores(const NodeContext& n, const Expr& q, const Expr& k) {
  return MatMul(n, q, RepeatHeads(k, q.dim(1), 1).SwapAxes(2, 3), AtLeastF32(q.dtype())) *
         ScaleOf(n, q);
}

// When the scores are an output: the result, and the stage that was asked for.
std::pair<Expr, Expr> SpelledOut(const NodeContext& n, const Attention& a) {
  const Expr product = ScaledScores(n, a.q, a.k);
  const Expr capped = a.cap > 0 ? (product / a.cap).Apply(kTanh) * a.cap : product;
  Expr masked = capped;
  if (a.mask) {
    const Expr mask = a.mask->BroadcastTo(capped.shape());
    masked =
        mask.dtype() == DType::kBool ? mask.Select(capped, -kInfinity) : capped + mask.Widened();
  }
  if (const std::optional<Expr> kept = a.KeptByPosition())
    masked = kept->BroadcastTo(capped.shape()).Select(masked, -kInfinity);
  const Expr weights = masked.Reduce(kMax, {3}).Equals(-kInfinity).Select(0, masked.Softmax(3));
  const std::vector<Expr> stages = {product, capped, masked, weights};
  const int64_t stage = n.Int("qk_matmul_output_mode", 0);
  Require(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode is ", stage);
  return {MatMul(n, weights.Cast(a.v.dtype()), RepeatHeads(a.v, a.q.dim(1), 1)), stages[stage]};
}

void AttentionOperator(NodeContext& n) {
  const Expr q = AsHeads(n, n[kQuery], "q_num_heads");
  Expr k = AsHeads(n, n[kKey], "kv_num_heads");
  Expr v = AsHeads(n, n[kValue], "kv_num_heads");
  if (n.Has(kPastKey)) k = Concat({n[kPastKey], k}, 2);
  if (n.Has(kPastValue)) v = Concat({n[kPastValue], v}, 2);
  Attention attention{.q = q,
                      .k = k,
                      .v = v,
                      .mask = MaskOf(n, q, k),
                      .spans = SpansOfNode(n, q),
                      .band = BandOfNode(n),
                      .scale = ScaleOf(n, q),
                      .cap = std::max<double>(n.Float("softcap", 0), 0),
                      .zero_empty_rows = true};
  Expr y = q;
  Expr scores = q;
  if (n.Wants(kScoresOutput) || attention.scale <= 0) {
    std::tie(y, scores) = SpelledOut(n, attention);
  } else {
    attention.v = v.Cast(q.dtype());
    y = attention.Add();
  }
  y = y.Cast(q.dtype());
  n.Give(n[kQuery].rank() == 4 ? y : y.SwapAxes(1, 2).ReshapeAxes(2, 4, {y.dim(1) * y.dim(3)}));
  n.Give(k);
  n.Give(v);
  n.Give(scores.Cast(q.dtype()));
}

// Attention whose scores, and then whose weights, may each go through a subgraph.
class FlexAttention : public ControlFlow {
 public:
  explicit FlexAttention(NodeContext& n) : n_(n), x_(Scores(n)) {}

  std::optional<BodyCall> NextCall() override {
    if (stage_ == Stage::kScores) {
      stage_ = Stage::kWeights;
      if (n_.HasAttribute("score_mod")) return CallOf("score_mod");
    }
    if (stage_ == Stage::kWeights) {
      stage_ = Stage::kResult;
      x_ = x_.Softmax(3);
      if (n_.HasAttribute("prob_mod")) return CallOf("prob_mod");
    }
    const Expr v = RepeatHeads(n_[kValue], x_.dim(1), 1);
    n_.Give(MatMul(n_, x_, v.Cast(x_.dtype())).Cast(n_[kQuery].dtype()));
    return {};
  }

  void TakeResults(std::vector<Item> results) override {
    Require(results.size() == 1, "a subgraph must have one output");
    x_ = n_.TensorOf(results[0]);
  }

 private:
  enum class Stage : uint8_t { kScores, kWeights, kResult };

  static Expr Scores(const NodeContext& n) {
    for (const Expr& input : n.Inputs()) Require(input.rank() == 4, "needs inputs of rank 4");
    const Expr scores = ScaledScores(n, n[kQuery], n[kKey]);
    return scores.Cast(n.Type("softmax_precision", scores.dtype()));
  }

  BodyCall CallOf(std::string_view subgraph) const {
    return {.body = &n_.Subgraph(subgraph), .arguments = {Item::Of(x_.value())}};
  }

  NodeContext& n_;
  Expr x_;  // the scores, and then the weights
  Stage stage_ = Stage::kScores;
};

}  // namespace

Expr RepeatHeads(const Expr& x, const Dim& heads, int axis) {
  const Dim own = x.dim(axis);
  Require(x.builder().Decide(Less(0, own)) && x.builder().Decide(Equal(Mod(heads, own), 0)),
          x.env().Hint(own), " heads do not divide ", x.env().Hint(heads));
  Shape repeated = x.shape();
  repeated.insert(repeated.begin() + axis + 1, FloorDiv(heads, own));
  return x.Unsqueeze(axis + 1)
      .BroadcastTo(std::move(repeated))
      .ReshapeAxes(axis, axis + 2, {heads});
}

LoweringTable Attentions() {
  return {{"Attention", AttentionOperator},
          {"ai.onnx.preview.FlexAttention", Start<FlexAttention>}};
}

}  // namespace gauntlet::lower
