// Softmax and its kind, and the normalizations.

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

Expr Softmax(const Expr& x, int axis) { return x.Softmax(axis); }

Expr LogSoftmax(const Expr& x, int axis) {
  const Expr shifted = x.Widened() - x.Widened().Reduce(kMax, {axis});
  // Sums without the largest term, which is 1 and would swamp small ones.
  const Expr is_peak = shifted.Equals(0);
  const Expr rest = is_peak.Select(0, shifted.Apply(kExp)).Sum({axis}) +
                    (is_peak.Cast(shifted.dtype()).Sum({axis}) - 1);
  return (shifted - rest.Apply(kLog1p)).Cast(x.dtype());
}

Expr Hardmax(const Expr& x, int axis) {
  return x.Positions(axis).Equals(ArgExtreme(x, kMax, axis, /*last=*/false)).Cast(x.dtype());
}

// Before opset 13 these work on the axis and all later ones together.
template <Expr (*kAlong)(const Expr&, int)>
Expr SoftmaxLike(NodeContext& n) {
  const Expr x = n[0];
  if (n.opset() >= 13) return kAlong(x, x.Axis(n.Int("axis", -1)));
  const int axis = x.Axis(n.Int("axis", 1));
  return kAlong(x.ReshapeAxes(axis, x.rank(), {x.Count(axis, x.rank())}), axis).Reshape(x.shape());
}

Expr Norm(NodeContext& n, const Expr& x, int axis, bool centered) {
  return x.Norm(axis, n.Float("epsilon", 1e-5F), centered);
}

void LayerNormalization(NodeContext& n) {
  const Expr x = n[0];
  const int axis = x.Axis(n.Int("axis", -1));
  Expr y = Norm(n, x, axis, /*centered=*/true) * n[1].BroadcastTo(x.shape());
  if (n.Has(2)) y = y + n[2].BroadcastTo(x.shape());
  n.Give(y);
  if (n.output_count() == 1) return;
  const std::vector<int> axes = AxesFrom(axis, x.rank());
  const Expr mean = x.Widened().Mean(axes);
  const Expr deviation = x.Widened() - mean;
  const Expr variance = (deviation * deviation).Mean(axes);
  const DType stash = n.Type("stash_type", DType::kF32);
  n.Give(mean.Cast(stash));
  n.Give((1 / (variance + n.Float("epsilon", 1e-5F)).Apply(kSqrt)).Cast(stash));
}

Expr RmsNormalization(NodeContext& n) {
  const Expr x = n[0];
  return Norm(n, x, x.Axis(n.Int("axis", -1)), /*centered=*/false).Cast(n[1].dtype()) *
         n[1].BroadcastTo(x.shape());
}

Expr InstanceNormalization(NodeContext& n) {
  const Expr x = n[0];
  return Norm(n, x, x.Axis(2), /*centered=*/true) * PerChannel(n[1], x) + PerChannel(n[2], x);
}

Expr GroupNormalization(NodeContext& n) {
  const Expr x = n[0];
  const int64_t groups = n.Int("num_groups");
  Require(groups > 0 && n.Decide(Equal(Mod(x.dim(1), groups), 0)), groups,
          " groups do not divide the channels");
  const Expr grouped =
      x.Reshape({x.dim(0), groups, FloorDiv(x.dim(1), groups) * x.Count(2, x.rank())});
  Expr y = Norm(n, grouped, 2, /*centered=*/true);
  // Before opset 21 the scale and bias are per group.
  if (n.opset() >= 21) y = y.Reshape(x.shape());
  return (y * PerChannel(n[1], y) + PerChannel(n[2], y)).Reshape(x.shape());
}

void BatchNormalization(NodeContext& n) {
  enum Input : uint8_t { kX, kScale, kBias, kMean, kVariance };
  const Expr x = n[kX].rank() == 1 ? n[kX].Unsqueeze(1) : n[kX];
  if (!n.Flag("spatial", true)) Refuse("spatial=0 is not supported");
  const bool is_training = n.Flag("training_mode");
  if (!is_training && n.Wants(1)) Refuse("training before opset 14 is not supported");
  const DType wide = x.Widened().dtype();
  const auto channels = [&](int input) { return PerChannel(n[input], x).Cast(wide); };
  Expr mean = channels(kMean);
  Expr variance = channels(kVariance);
  if (is_training) {
    std::vector<int> axes = AxesFrom(1, x.rank());
    axes[0] = 0;
    mean = x.Widened().Mean(axes);
    variance = ((x.Widened() - mean) * (x.Widened() - mean)).Mean(axes);
  }
  const Expr scale = channels(kScale) / (variance + n.Float("epsilon", 1e-5F)).Apply(kSqrt);
  n.Give(((x.Widened() - mean) * scale + channels(kBias)).Cast(x.dtype()).Reshape(n[kX].shape()));
  if (!is_training) return;
  const double momentum = n.Float("momentum", 0.9F);
  const auto running = [&](int input, const Expr& current) {
    const Expr updated = channels(input) * momentum + current * (1 - momentum);
    return updated.Cast(n[input].dtype()).Reshape(n[input].shape());
  };
  n.Give(running(kMean, mean));
  n.Give(running(kVariance, variance));
}

Expr LpNormalization(NodeContext& n) {
  const Expr x = n[0].Widened();
  const int axis = x.Axis(n.Int("axis", -1));
  const int64_t p = n.Int("p", 2);
  Require(p == 1 || p == 2, "p is ", p, ", not 1 or 2");
  const Expr norm = p == 1 ? x.Apply(kAbs).Sum({axis}) : (x * x).Sum({axis}).Apply(kSqrt);
  return norm.Equals(0).Select(0, x / norm).Cast(n[0].dtype());
}

Expr MeanVarianceNormalization(NodeContext& n) {
  const Expr x = n[0].Widened();
  std::vector<int> axes = n.AxesFrom("axes", -1, x.rank()).value_or(std::vector{0, 2, 3});
  if (axes.empty()) axes = AxesFrom(0, x.rank());
  const Expr deviation = x - x.Mean(axes);
  const Expr spread = (deviation * deviation).Mean(axes).Apply(kSqrt);
  return (deviation / (spread + n.Float("epsilon", 1e-9F))).Cast(n[0].dtype());
}

Expr Lrn(NodeContext& n) {
  const Expr x = n[0].Widened();
  const int64_t size = n.Int("size");
  Require(size > 0, "its size is ", size);
  const Expr squares = (x * x).Pad(1, (size - 1) / 2, size / 2, 0);
  const Expr sums = squares.Windows(1, x.dim(1), size, 1, 1).Sum({-1});
  const Expr base =
      sums.Squeeze(-1) * (n.Float("alpha", 1e-4F) / static_cast<double>(size)) + n.Float("bias", 1);
  return (x / base.Apply(kPow, n.Float("beta", 0.75))).Cast(n[0].dtype());
}

}  // namespace

Expr PerChannel(const Expr& vector, const Expr& x) {
  Require(x.rank() >= 2 && x.builder().Decide(Equal(Product(vector.shape()), x.dim(1))),
          "a scale, bias or statistic of ", vector.node().type.ToString(),
          " does not have one value for each channel of ", x.node().type.ToString());
  return vector.Along(1, x.rank());
}

LoweringTable Normalizations() {
  return {
      {"Softmax", SoftmaxLike<Softmax>},
      {"LogSoftmax", SoftmaxLike<LogSoftmax>},
      {"Hardmax", SoftmaxLike<Hardmax>},
      {"LayerNormalization", LayerNormalization},
      {"RMSNormalization", RmsNormalization},
      // ONNX Runtime's name for it, which its optimizer writes into ONNX's own domain.
      {"SimplifiedLayerNormalization", RmsNormalization},
      {"InstanceNormalization", InstanceNormalization},
      {"GroupNormalization", GroupNormalization},
      {"BatchNormalization", BatchNormalization},
      {"LpNormalization", LpNormalization},
      {"LRN", Lrn},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
  };
}

}  // namespace gauntlet::lower
