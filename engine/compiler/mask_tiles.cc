#include "engine/compiler/mask_tiles.h"

#include <limits>

#include "engine/plan/plan.h"

namespace gauntlet {
namespace {

// With fewer keys, the launches that find the tiles take longer than reading the mask does.
constexpr int64_t kFewestKeys = 129;

Expr WithoutBroadcast(const Expr& x) { return x.node().op == Op::kBroadcast ? x.operand(0) : x; }

// Which keys count. A float mask is compared with the highest value of its row. So a row of all
// -65504 keeps every key, just as it does in a softmax.
Expr Counts(const Attention& attention, const Expr& mask) {
  const Expr wide = mask.Widened();
  const std::optional<Expr> in_reach = attention.KeptByPosition();
  const Expr rivals =
      in_reach ? in_reach->Select(wide, -std::numeric_limits<double>::infinity()) : wide;
  return !(wide - rivals.Reduce(ScalarFn::kMax, {3}) <= -kMaskedBelow);
}

// For each square along the axis, how many of x's elements lie in it.
Expr SizesOfSquares(const Expr& x, int axis) {
  const Expr firsts = Iota(x.builder(), CeilDiv(x.dim(axis), kMaskTile)) * Dim(kMaskTile);
  return (x.dim(axis) - firsts).Min(Dim(kMaskTile)).Along(axis, 4);
}

// [B, 1, M, N] to [B, 1, M / kMaskTile, N / kMaskTile].
Expr SumOverSquares(Expr x) {
  const Dim rows = CeilDiv(x.dim(2), kMaskTile);
  const Dim columns = CeilDiv(x.dim(3), kMaskTile);
  const int64_t height = x.dim(2) == 1 ? 1 : kMaskTile;
  x = x.Pad(2, 0, rows * height - x.dim(2), 0).Pad(3, 0, columns * kMaskTile - x.dim(3), 0);
  return x.Reshape({x.dim(0), rows, height, columns, kMaskTile})
      .Sum({2, 4})
      .Reshape({x.dim(0), 1, rows, columns});
}

}  // namespace

// Each element scores 0 if it does not count, 2 if it leaves its key as it is, and else 1. A square
// then keeps some if its sum is above 0, and changes some if that is under twice its size.
std::optional<Expr> TilesOfMask(const Attention& attention) {
  if (!attention.mask) return {};
  const Dim keys = attention.k.dim(2);
  const Expr mask = WithoutBroadcast(*attention.mask);
  const std::optional<Expr> gate =
      attention.gate ? std::optional(WithoutBroadcast(*attention.gate)) : std::nullopt;
  // A mask for each head is a bias, which keeps every key and is as large as the scores.
  if (mask.dim(1) != 1 || (gate && gate->dim(1) != 1) || mask.dim(3) != keys ||
      mask.env().IsProven(Less(keys, kFewestKeys)))
    return {};

  const Expr zero = mask.With(mask.builder().Scalar(DType::kF32, 0));
  Expr points = zero;
  if (mask.dtype() == DType::kBool) {
    points = mask.Select(2, zero);
  } else {
    const Expr is_neutral = gate ? mask.Equals(0) & *gate : mask.Equals(0);
    points = Counts(attention, mask).Select(is_neutral.Select(2, zero.Like(1)), zero);
  }
  const Expr sums = SumOverSquares(points);
  const Expr sizes = (SizesOfSquares(points, 2) * SizesOfSquares(points, 3)).Cast(DType::kF32);
  const Expr kinds = (sums > 0).Cast(DType::kU8) * Dim(kKeepsSome) +
                     (sums < sizes * 2).Cast(DType::kU8) * Dim(kChangesSome);
  const Expr& q = attention.q;
  return kinds.BroadcastTo(
      {q.dim(0), q.dim(1), CeilDiv(q.dim(2), kMaskTile), CeilDiv(keys, kMaskTile)});
}

}  // namespace gauntlet
