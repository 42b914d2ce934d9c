// What ONNX Runtime's optimizers make of activations, normalizations and the products before them.

#include "engine/onnx/lower/quantized.h"
#include "engine/onnx/lower/sliding.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

// In f32 or better, plus the input if the node has it.
Expr PlusInput(const NodeContext& n, const Expr& x, int input) {
  return n.Has(input) ? x.Widened() + n[input].Widened() : x.Widened();
}

Expr FusedMatMul(NodeContext& n) {
  // A transposed batch has its rows first: [M, batch.., K].
  const auto side = [&](int input, std::string_view flag, std::string_view batch_flag) {
    const Expr x = n.Flag(batch_flag) ? n[input].MoveAxis(0, -2) : n[input];
    return n.Flag(flag) && x.rank() > 1 ? x.SwapAxes(-1, -2) : x;
  };
  return ScaledMatMul(n, side(0, "transA", "transBatchA"), side(1, "transB", "transBatchB"),
                      n.Float("alpha", 1), {});
}

template <ScalarFn kFn>
Expr BiasedActivation(NodeContext& n) {
  return n.Has(1) ? PlusInput(n, n[0], 1).Apply(kFn).Cast(n[0].dtype()) : n[0].Apply(kFn);
}

Expr BiasSplitGelu(NodeContext& n) {
  const Expr x = PlusInput(n, n[0], 1);
  const Dim half = FloorDiv(x.dim(-1), 2);
  const std::vector<Expr> halves = SplitInto(n, x, x.rank() - 1, {half, half});
  return (halves[0] * halves[1].Apply(kGelu)).Cast(n[0].dtype());
}

// The attribute `activation`, with its two parameters.
Expr WithFusedActivation(const NodeContext& n, const Expr& x, double alpha, double beta) {
  const std::vector<std::string>& names = n.Attribute("activation").strings;
  const std::string name = names.empty() ? "" : names[0];
  if (name == "Relu") return x.Apply(kRelu);
  if (name == "Tanh") return x.Apply(kTanh);
  if (name == "Sigmoid") return x.Apply(kSigmoid);
  if (name == "LeakyRelu") return (x < 0).Select(x * alpha, x);
  if (name == "HardSigmoid") return (x * alpha + beta).Clamp(0, 1);
  if (name == "Clip") return x.Clamp(alpha, beta);
  Refuse("the activation '", name, "' is not supported");
}

Expr FusedGemm(NodeContext& n) {
  const Expr y = ScaledMatMul(n, n.Flag("transA") ? n[0].SwapAxes(0, 1) : n[0],
                              n.Flag("transB") ? n[1].SwapAxes(0, 1) : n[1], n.Float("alpha", 1),
                              n.Has(2) ? std::optional(n[2] * n.Float("beta", 1)) : std::nullopt);
  return WithFusedActivation(n, y, n.Float("activation_alpha", 0), n.Float("activation_beta", 0));
}

Expr FusedConv(NodeContext& n) {
  enum Input : uint8_t { kX, kW, kBias, kAddend };
  Expr y = Convolve(n, n[kX], n[kW]);
  if (n.Has(kBias)) y = y + PerChannel(n[kBias], y);
  if (n.Has(kAddend)) y = y + n[kAddend];
  if (!n.HasAttribute("activation")) return y;
  std::vector<double> parameters;
  if (n.HasAttribute("activation_params")) parameters = n.Attribute("activation_params").floats;
  parameters.resize(2);
  return WithFusedActivation(n, y, parameters[0], parameters[1]);
}

template <bool kCentered>
void SkipNorm(NodeContext& n) {
  enum Input : uint8_t { kX, kSkip, kGamma, kBeta };
  if (n.Wants(1) || n.Wants(2)) Refuse("its statistics, which are for training, are not supported");
  const int bias = kCentered ? kBeta + 1 : kBeta;  // an RMS norm has no beta
  const Expr sum = PlusInput(n, n[kX], bias) + n[kSkip].Widened();
  const Expr y = sum.Norm(-1, n.Float("epsilon", 1e-12F), kCentered) * n[kGamma].Widened();
  n.Give((kCentered ? PlusInput(n, y, kBeta) : y).Cast(n[kX].dtype()));
  n.Give(Item{});
  n.Give(Item{});
  n.Give(sum.Cast(n[kX].dtype()));
}

// With a skip, that and the bias are added first. `activation` is SiLU.
void OrtGroupNorm(NodeContext& n) {
  enum Input : uint8_t { kX, kGamma, kBeta, kSkip, kBias };
  const bool is_last = n.Flag("channels_last", true);
  const auto channels_first = [&](const Expr& x) {
    return (is_last ? x.MoveAxis(-1, 1) : x).Widened();
  };
  const auto give = [&](const Expr& y) {
    n.Give((is_last ? y.MoveAxis(1, -1) : y).Cast(n[kX].dtype()));
  };
  Expr x = channels_first(n[kX]);
  if (n.Has(kSkip)) {
    // It may be one value for each image and channel.
    Shape shape = channels_first(n[kSkip]).shape();
    shape.resize(x.rank(), 1);
    x = x + channels_first(n[kSkip]).Reshape(shape);
  }
  if (n.Has(kBias)) x = x + PerChannel(n[kBias], x).Widened();
  const int64_t groups = n.Int("groups");
  Require(groups > 0 && n.Decide(Equal(Mod(x.dim(1), groups), 0)), groups,
          " groups do not divide the channels");
  const Expr normal =
      x.Reshape({x.dim(0), groups, FloorDiv(x.dim(1), groups) * x.Count(2, x.rank())})
          .Norm(2, n.Float("epsilon", 1e-5F), /*centered=*/true)
          .Reshape(x.shape());
  const Expr y = normal * PerChannel(n[kGamma], x).Widened() + PerChannel(n[kBeta], x).Widened();
  give(n.Flag("activation") ? y * y.Apply(kSigmoid) : y);
  give(x);
}

Expr NhwcConv(NodeContext& n) {
  const Expr y = Convolve(n, n[0].MoveAxis(-1, 1), n[1].MoveAxis(-1, 1));
  return (n.Has(2) ? y + PerChannel(n[2], y) : y).MoveAxis(1, -1);
}

// The quantized form has a scale and a zero point for each of its five tables, in the same order.
template <bool kIsQuantized>
void EmbedNorm(NodeContext& n) {
  enum Input : uint8_t {
    kIds,
    kSegmentIds,
    kWords,
    kPlaces,
    kSegments,
    kGamma,
    kBeta,
    kMask,
    kRest
  };
  constexpr int kTables = kBeta - kWords + 1;
  const auto real = [&](int input, const Expr& values) {
    if (!kIsQuantized) return values.Widened();
    const int scale = kRest + input - kWords;
    return Dequantized(values, AsScalar(n[scale]), AsScalar(n[scale + kTables]));
  };
  const auto rows = [&](int table, const Expr& indices) {
    return real(table, n[table].Gather(indices, 0));
  };
  const Expr ids = n[kIds];
  Require(ids.rank() == 2, "needs token ids of rank 2, and has ", ids.rank());
  Expr sum = rows(kWords, ids) +
             rows(kPlaces, !kIsQuantized && n.Has(kRest) ? n[kRest] : n.Iota(ids.dim(1)));
  if (n.Has(kSegmentIds)) sum = sum + rows(kSegments, n[kSegmentIds]);
  const Expr y = sum.Norm(-1, n.Float("epsilon", 1e-12F), /*centered=*/true);
  const DType dtype = n[kIsQuantized ? kRest : kWords].dtype();
  n.Give((y * real(kGamma, n[kGamma]) + real(kBeta, n[kBeta])).Cast(dtype));
  // The length of each sequence.
  n.Give(n.Has(kMask) ? n[kMask].Equals(1).Cast(DType::kI32).Sum({1}).Squeeze(1)
                      : n.Scalar(DType::kI32, 0).BroadcastTo({ids.dim(0)}));
  n.Give(sum.Cast(dtype));
}

}  // namespace

LoweringTable OrtFusions() {
  using N = NodeContext&;
  return {
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.FusedGemm", FusedGemm},
      {"com.microsoft.FusedConv", FusedConv},
      {"com.microsoft.NhwcConv", NhwcConv},
      {"com.microsoft.Gelu", +[](N n) { return n[0].Apply(kGelu); }},
      {"com.microsoft.BiasGelu", BiasedActivation<kGelu>},
      {"com.microsoft.FastGelu", BiasedActivation<kGeluTanh>},
      {"com.microsoft.QuickGelu",
       +[](N n) { return n[0] * (n[0] * n.Float("alpha", 1.702F)).Apply(kSigmoid); }},
      {"com.microsoft.BiasSplitGelu", BiasSplitGelu},
      {"com.microsoft.GemmFastGelu",
       +[](N n) { return ScaledMatMul(n, n[0], n[1], 1, n.Optional(2)).Apply(kGeluTanh); }},
      {"com.microsoft.BiasAdd",
       +[](N n) { return PlusInput(n, PlusInput(n, n[0], 1), 2).Cast(n[0].dtype()); }},
      {"com.microsoft.SkipLayerNormalization", SkipNorm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", SkipNorm<false>},
      {"com.microsoft.GroupNorm", OrtGroupNorm},
      {"com.microsoft.SkipGroupNorm", OrtGroupNorm},
      {"com.microsoft.EmbedLayerNormalization", EmbedNorm<false>},
      {"com.microsoft.QEmbedLayerNormalization", EmbedNorm<true>},
  };
}

}  // namespace gauntlet::lower
