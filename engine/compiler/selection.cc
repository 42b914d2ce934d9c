#include "engine/compiler/selection.h"

#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "engine/ir/gather_each.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// One block of threads sorts a line of this length in one launch.
constexpr int64_t kShortLine = 1024;
// With fewer elements for each one that is kept, sorting them all is as quick.
constexpr int64_t kLeastReduction = 8;
constexpr int64_t kPositions = int64_t{1} << 30;

Expr Integer(const Expr& beside, int64_t value) {
  return beside.With(beside.builder().Integer(DType::kI64, value));
}

// An i64 that is in the order of `x`, with NaN as the largest and both zeros equal.
Expr OrderOf(const Expr& x) {
  if (x.dtype() == DType::kU64) {
    return x.Bitcast(DType::kI64)
        .Apply(ScalarFn::kXor, Integer(x, std::numeric_limits<int64_t>::min()));
  }
  if (!IsFloat(x.dtype())) return x.Cast(DType::kI64);
  const bool is_wide = x.dtype() == DType::kF64;
  const Expr largest = Integer(
      x, is_wide ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int32_t>::max());
  const Expr real = x.Widened();
  const Expr bits = real.Bitcast(is_wide ? DType::kI64 : DType::kI32).Cast(DType::kI64);
  return real.Apply(ScalarFn::kIsNan).Select(largest, (bits < 0).Select(-(bits & largest), bits));
}

int64_t ChunkFor(int64_t length, int64_t count) {
  const auto balanced = std::bit_floor(
      static_cast<uint64_t>(std::sqrt(static_cast<double>(length) / static_cast<double>(count))));
  const auto for_short_line = std::bit_ceil(static_cast<uint64_t>((length - 1) / kShortLine + 1));
  const uint64_t chunk =
      for_short_line <= 4 * balanced ? std::max(for_short_line, balanced) : balanced;
  return std::clamp<int64_t>(static_cast<int64_t>(chunk), 2,
                             static_cast<int64_t>(std::bit_floor<uint64_t>(length / count / 2)));
}

class Selector {
 public:
  // The key of each value at its position. The largest keys come first.
  using Keys = std::function<Expr(const Expr& values, const Expr& positions)>;

  Selector(Dim count, bool has_unique_keys)
      : count_(std::move(count)), is_unique_(has_unique_keys) {}

  static bool Pays(const Expr& lines, const Dim& count) {
    ShapeEnv& env = lines.env();
    const std::string& origin = lines.builder().origin();
    return env.TryAssume(Less(kShortLine, lines.dim(1)), origin) &&
           env.TryAssume(Less(0, count), origin) &&
           env.TryAssume(LessEqual(count * kLeastReduction, lines.dim(1)), origin);
  }

  // From [lines, length] to [lines, count].
  Expr Best(const Expr& x, const Keys& keys_of) const {
    const Expr keys = keys_of(x, x.Positions(1));
    if (!Pays(x, count_)) return keys.ArgSort(1, /*descending=*/true).Slice(1, 0, count_);
    const Dim lines = x.dim(0);
    const Dim length = x.dim(1);
    const int64_t chunk = ChunkFor(x.env().Hint(length), x.env().Hint(count_));
    x.builder().Decide(LessEqual(count_ * chunk * 2, length));
    const Dim chunks = CeilDiv(length, chunk);
    const Expr nothing = Integer(x, std::numeric_limits<int64_t>::min());
    const Keys themselves = [](const Expr& values, const Expr&) { return values; };

    const Expr maxima = keys.Pad(1, 0, chunks * chunk - length, nothing)
                            .Reshape({lines, chunks, chunk})
                            .Reduce(ScalarFn::kMax, {2});
    Expr kept = Best(maxima.Squeeze(2), themselves);
    // Equal keys must stay in the order of their positions.
    if (!is_unique_) kept = GatherEach(kept, kept.ArgSort(1, /*descending=*/false));
    const Expr at = (kept.Unsqueeze(2) * Dim(chunk) + Iota(x.builder(), chunk))
                        .Reshape({lines, count_ * chunk});
    const Expr candidates =
        (at < length).Select(keys_of(GatherEach(x, at.Min(length - 1)), at), nothing);
    const Expr best = Best(candidates, themselves);
    return GatherEach(kept, best / Dim(chunk)) * Dim(chunk) + (best & Dim(chunk - 1));
  }

 private:
  const Dim count_;
  const bool is_unique_;
};

}  // namespace

Expr DecomposeSelection(const Node& node, const Expr& x) {
  const int axis = node.attributes.axis;
  const bool descending = node.attributes.descending;
  const Dim count = x.env().Simplify(node.attributes.dims[0]);
  const Expr along_last = x.MoveAxis(axis, -1);
  const Expr lines = along_last.ReshapeAxes(0, x.rank() - 1, {along_last.Count(0, x.rank() - 1)});
  const bool is_unique = ElementBits(x.dtype()) <= 32 &&
                         x.env().TryAssume(LessEqual(x.dim(axis), kPositions), node.origin);
  const bool is_reduction = is_unique && count == 1;
  if (!is_reduction && !Selector::Pays(lines, count))
    return x.ArgSort(axis, descending).Slice(axis, 0, count);

  // If there are spare bits, the key ends in the reversed position, so that the first of equal
  // values wins.
  const auto keys_of = [&](const Expr& values, const Expr& positions) {
    const Expr order = descending ? OrderOf(values) : OrderOf(values).Apply(ScalarFn::kXor, -1);
    return is_unique ? order * Dim(kPositions) + (Dim(kPositions - 1) - positions) : order;
  };
  const Expr best =
      is_reduction
          ? Dim(kPositions - 1) - (keys_of(lines, lines.Positions(1)).Reduce(ScalarFn::kMax, {1}) &
                                   Dim(kPositions - 1))
          : Selector(count, is_unique).Best(lines, keys_of);
  Shape shape = along_last.shape();
  shape.back() = count;
  return best.Reshape(shape).MoveAxis(-1, axis);
}

}  // namespace gauntlet
