#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/base/dtype.h"
#include "engine/ir/composites.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

constexpr int kMaxSteps = 10;  // between the first matmul and the softmax
// Adding a score to a fill this low changes nothing in f32.
constexpr double kAbsorbingFill = -1e30;
// Beside an ordinary score, a fill this low has no weight.
constexpr double kMaskingFill = -1e4;

// What happens to the scores on their way to the softmax.
struct Step {
  enum class Kind : uint8_t { kScale, kAdd, kKeepWhere, kFillWhere };
  Kind kind;
  std::optional<NodeView> mask;
  double number = 0;  // the scale or the fill
};

struct Scores {
  NodeView product;
  std::vector<Step> steps;  // in the order that they apply
  Shape widest;             // the scores' shape of highest rank
};

bool IsUsableScale(double scale) { return scale > 0 && std::isfinite(scale); }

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
    if (!root.Is(Op::kMatMul) || !IsOrdinaryFloat(root[0].dtype())) return {};
    const std::optional<NodeView> softmax = FindSoftmax(root[0]);
    if (!softmax) return {};
    const std::optional<Scores> scores = FindScores((*softmax)[0], kMaxSteps);
    if (!scores) return {};
    ChooseHeads(*scores);

    double scale = 1;
    Expr q = AsHeads(Unscaled(scores->product[0], scale));
    const Expr k = AsHeads(Unscaled(scores->product[1], scale).SwapAxes(-1, -2));
    const Expr v = AsHeads(rewriting_.Moved(root[1]));
    for (const Step& step : scores->steps)
      scale *= step.kind == Step::Kind::kScale ? step.number : 1;
    if (q.builder().env().Hint(heads_) == 0) return {};
    std::optional<Expr> mask;
    if (!IsUsableScale(scale) || !CombineMasks(*scores, q, mask)) return {};

    // Models that take the scores in f32 often have 16-bit values.
    const DType dtype = q.dtype() == v.dtype()     ? v.dtype()
                        : q.dtype() == DType::kF64 ? DType::kF64
                                                   : AtLeastF32(v.dtype());
    auto [keys, values] = WithoutRepeatedHeads(k, v);
    Node attention{
        .op = Op::kAttention,
        .operands = {q.Cast(dtype).value(), keys.Cast(dtype).value(), values.Cast(dtype).value()},
        .attributes = {.scalar = scale, .zero_empty_rows = clears_nans_}};
    if (mask) attention.operands.push_back(mask->value());
    return q.With(q.builder().Add(std::move(attention))).Cast(root.dtype()).Reshape(root.shape());
  }

 private:
  bool IsUnshared(NodeView x) const { return rewriting_.uses(x) == 1; }

  NodeView SkipViews(NodeView x) const {
    for (int i = 0; i < kMaxSteps && IsUnshared(x) && KeepsMatrices(x); ++i) x = x[0];
    return x;
  }

  std::optional<NodeView> FindSoftmax(NodeView weights) {
    NodeView x = SkipViews(weights);
    if (!IsUnshared(x)) return {};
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
    const auto after = [&](NodeView inner, std::optional<Step> step) {
      std::optional<Scores> scores = FindScores(inner, budget - 1);
      if (scores && step) scores->steps.push_back(*step);
      if (scores && x.shape().size() > scores->widest.size()) scores->widest = x.shape();
      return scores;
    };
    if (KeepsMatrices(x)) return after(x[0], {});
    if (const auto scaled = x.Scaled(); scaled && IsUsableScale(scaled->second)) {
      return after(scaled->first, Step{Step::Kind::kScale, {}, scaled->second});
    }
    for (int side = 0; side < 2; ++side) {
      std::optional<Scores> scores;
      if (x.Is(kAdd)) scores = after(x[side], Step{Step::Kind::kAdd, x[1 - side]});
      const std::optional<double> fill = x.Is(kSelect) ? x[2 - side].Uniform() : std::nullopt;
      if (fill && *fill <= kMaskingFill) {
        const Step::Kind kind = side == 0 ? Step::Kind::kKeepWhere : Step::Kind::kFillWhere;
        scores = after(x[1 + side], Step{kind, x[0], *fill});
      }
      if (scores) return scores;
    }
    return {};
  }

  // A model that folds its heads into the batch has had them apart somewhere.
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
    if (!scaled || !IsUsableScale(scaled->second)) return rewriting_.Moved(x);
    scale *= scaled->second;
    const Expr plain = rewriting_.Moved(scaled->first);
    return is_transposed ? plain.Transpose(x.attributes().axes) : plain;
  }

  // A bool mask is a quarter the size, and lets a kernel skip what is masked.
  Expr AdditiveMask(NodeView mask, bool is_alone) const {
    const NodeView source = mask.WithoutBroadcast().WithoutRounding();
    for (int side = 0; side < 2 && is_alone && source.Is(kSelect); ++side) {
      if (source[1 + side].Uniform() != 0.0 ||
          source[2 - side].Uniform() != -std::numeric_limits<double>::infinity()) {
        continue;
      }
      const Expr condition = rewriting_.Moved(source[0]);
      return AsHeads((side == 0 ? condition : !condition).BroadcastTo(mask.shape()));
    }
    return AsHeads(rewriting_.Moved(mask));
  }

  // False if the steps have no exact equivalent in one mask.
  bool CombineMasks(const Scores& scores, Expr& q, std::optional<Expr>& mask) const {
    const bool is_alone = std::ranges::count_if(scores.steps, [](const Step& step) {
                            return step.mask.has_value();
                          }) == 1;
    const DType wide = AtLeastF32(q.dtype());
    for (const Step& step : scores.steps) {
      if (step.kind == Step::Kind::kScale) {
        if (mask && mask->dtype() != DType::kBool) mask = mask->Cast(wide) * step.number;
        continue;
      }
      if (step.kind == Step::Kind::kAdd) {
        const Expr added = AdditiveMask(*step.mask, is_alone);
        mask = mask ? mask->Cast(wide) + added.Cast(wide) : added;
        continue;
      }
      Expr keep = AsHeads(rewriting_.Moved(*step.mask));
      if (step.kind == Step::Kind::kFillWhere) keep = !keep;
      if (is_alone && std::isinf(step.number)) {
        mask = keep;
        continue;
      }
      if (step.number > (wide == DType::kF64 ? -1e60 : kAbsorbingFill)) {
        if (!is_alone || &step != &scores.steps.back()) return false;
        // A row that is all fill weighs its keys alike, as it does here with a query of zeros.
        const Expr source = rewriting_.Moved(step.mask->WithoutBroadcast());
        const Expr any =
            (step.kind == Step::Kind::kFillWhere ? !source : source).Reduce(kMax, {-1});
        Shape rows = step.mask->shape();
        rows.back() = 1;
        q = AsHeads(any.BroadcastTo(std::move(rows))).Select(q, 0);
      }
      mask = keep.Select(mask ? mask->Cast(wide) : q.Cast(wide).Like(0), step.number);
    }
    return true;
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

  Rewriting& rewriting_;
  bool clears_nans_ = false;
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
