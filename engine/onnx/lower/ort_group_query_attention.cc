// ONNX Runtime's GroupQueryAttention, whose cache holds each sequence from position 0 on.
//
// A sequence of `length` tokens, of which `new` come in this call, has them from `length - new` on.
// In a first call a shorter sequence is padded on the right, so that is negative, and stands for 0:
//
//   3 queries    length  first   cache after the call
//   first call      2      0     a b _ . .
//   next call       5      2     a b c d e

#include "engine/onnx/lower/ort_attention.h"

namespace gauntlet::lower {
namespace {

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(NodeContext& n)
      : n_(n), lengths_(PerSequence(kLastPositions) + 1), firsts_(lengths_) {}

  void Lower() {
    RefuseOtherCaches();
    std::vector<Expr> qkv = Heads();
    const Expr fresh =
        n_.Has(kQueryLengths) ? PerSequence(kQueryLengths) : lengths_.Like(qkv[0].dim(2));
    firsts_ = (lengths_ - fresh).Max(0);
    const Expr q = Prepared(qkv[0], kQueryNorm, "q_norm_epsilon");
    Attention attention{.q = q,
                        .k = Cache(kPastKeys, Prepared(qkv[1], kKeyNorm, "k_norm_epsilon")),
                        .v = Cache(kPastValues, qkv[2]),
                        .spans = SpansOf(lengths_, firsts_),
                        .band = Window(),
                        .scale = OrtScaleOf(n_, q),
                        .cap = std::max(n_.Float("softcap", 0), 0.0),
                        .zero_empty_rows = true};
    if (n_.Has(kScoreBias)) {
      const Dim keys = attention.k.dim(2);
      const Expr bias = n_[kScoreBias].Slice(-1, 0, Min(n_[kScoreBias].dim(-1), keys));
      attention.mask = bias.Pad(-1, 0, keys - bias.dim(-1), 0);
    }
    Give(attention);
  }

 private:
  enum Input : uint8_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastPositions,
    kTotalLength,
    kCos,
    kSin,
    kPositions,
    kScoreBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths
  };

  Expr PerSequence(int input) const {
    const Dim batch = n_[kQueries].dim(0);
    Require(n_.Decide(Equal(Product(n_[input].shape()), batch)), "input ", input,
            " does not have one length for each of ", n_.Hint(batch), " sequences");
    return n_[input].Reshape({batch}).Cast(DType::kI32);
  }

  void RefuseOtherCaches() const {
    if (n_.Flag("sliding_window_cache")) Refuse("sliding_window_cache is not supported");
    for (const char* attribute : {"k_quant_type", "v_quant_type"}) {
      if (n_.Choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"}) != "NONE")
        Refuse("a quantized cache (", attribute, ") is not supported");
    }
  }

  std::vector<Expr> Heads() const {
    const int64_t heads = n_.Int("num_heads");
    const int64_t groups = n_.Int("kv_num_heads");
    Require(groups > 0 && heads > 0 && heads <= INT32_MAX && heads % groups == 0, groups,
            " heads of keys do not divide ", heads, " of queries");
    if (!n_.Has(kKeys))
      return SplitInto(n_, SplitHeads(n_, n_[kQueries], heads + 2 * groups), 1,
                       {heads, groups, groups});
    return {SplitHeads(n_, n_[kQueries], heads), SplitHeads(n_, n_[kKeys], groups),
            SplitHeads(n_, n_[kValues], groups)};
  }

  // Of the `count` new tokens. In a first call, ONNX Runtime reads only the first given position.
  Expr Positions(const Dim& count) const {
    const Expr steps = n_.Iota(count);
    if (!n_.Has(kPositions)) return firsts_.Cast(DType::kI64).Unsqueeze(1) + steps;
    const Expr given = n_[kPositions].Cast(DType::kI64);
    return AsScalar(n_[kTotalLength])
        .Equals(count)
        .Select(given.At(0, 0).At(0, 0) + steps, given.Slice(1, 0, count));
  }

  // Queries or keys, normalized and rotated if the node asks for that.
  Expr Prepared(Expr x, int norm, std::string_view epsilon) const {
    if (n_.Has(norm)) {
      const double amount = n_.Float(epsilon, n_.Float("qk_norm_epsilon", 1e-6F));
      x = (x.Widened().Norm(3, amount, /*centered=*/false) * n_[norm].Widened()).Cast(x.dtype());
    }
    if (!n_.Flag("do_rotary")) return x;
    return Rotated(x, Positions(x.dim(2)), n_[kCos], n_[kSin], 2 * n_[kCos].dim(-1),
                   n_.Flag("rotary_interleaved"));
  }

  // A past that is shorter than the total length grows to it. A longer one is a buffer.
  Expr Cache(int input, const Expr& fresh) const {
    if (!n_.Has(input)) return fresh;
    Expr past = n_[input];
    Require(past.rank() == 4, "its past needs rank 4, and has ", past.rank());
    const Dim total = n_.Size(kTotalLength);
    if (n_.Decide(Less(past.dim(2), total))) past = past.Pad(2, 0, total - past.dim(2), 0);
    return past.Update(fresh, firsts_, 2);
  }

  // The window counts the query's own position.
  Band Window() const {
    const int64_t window = n_.Int("local_window_size", -1);
    Require(window == -1 || (window > 0 && n_.Flag("causal", true)), "local_window_size is ",
            window, ", and must be -1, or positive in a causal attention");
    Band band;
    if (n_.Flag("causal", true)) band.upper = 0;
    if (window > 0 && window < Band::kNoLimit) band.lower = 1 - window;
    return band;
  }

  void Give(const Attention& attention) {
    std::optional<Expr> sinks;
    if (n_.Int("smooth_softmax", 0) == 1) sinks = attention.q.Like(0);
    if (n_.Has(kSinks)) sinks = n_[kSinks].Along(1, 4);
    n_.Give(JoinHeads(sinks || attention.scale < 0 ? InStages(n_, attention, sinks).result
                                                   : attention.Add()));
    n_.Give(attention.k);
    n_.Give(attention.v);
    if (!n_.Wants(3)) return;
    if (n_.Int("qk_output", 0) != 2)
      Refuse("of its scores, only those after the softmax (qk_output=2) are supported");
    n_.Give(InStages(n_, attention, sinks).weights.Slice(3, 0, n_.Size(kTotalLength)));
  }

  NodeContext& n_;
  const Expr lengths_;
  Expr firsts_;  // where each sequence's new tokens start
};

}  // namespace

LoweringTable OrtGroupQueryAttention() {
  return {{"com.microsoft.GroupQueryAttention",
           +[](NodeContext& n) { GroupQueryAttention(n).Lower(); }}};
}

}  // namespace gauntlet::lower
