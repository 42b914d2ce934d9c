#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/composites.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

// conv * scale + shift, with one number per output channel, in f32 or better.
struct Affine {
  NodeView conv;
  std::optional<Expr> scale;
  std::optional<Expr> shift;
  int folded_ops = 0;
};

Expr ScaledFilter(const Expr& w, const Expr& scale, const Attributes& conv) {
  if (!conv.transposed) return (w.Widened() * scale.Along(0, w.rank())).Cast(w.dtype());
  // A transposed filter is [groups * inputs, outputs of one group, ..].
  const Expr grouped =
      w.Reshape({conv.groups, FloorDiv(w.dim(0), conv.groups), w.dim(1), w.Count(2, w.rank())});
  return (grouped.Widened() * scale.Reshape({conv.groups, 1, w.dim(1), 1}))
      .Cast(w.dtype())
      .Reshape(w.shape());
}

std::vector<float> ValuesOf(const Expr& weight) {
  return ToVector<float>(
      ValueOrThrow(EvaluateGraph(ExtractWeight(weight.builder().graph(), weight.value())))[0]);
}

// The largest magnitude among the weights of each output channel.
std::vector<float> PeaksOf(const Expr& w, const Attributes& conv) {
  const std::vector<float> values = ValuesOf(w);
  const int64_t first = w.dim(0).constant();
  const int64_t second = w.dim(1).constant();
  const int64_t taps = w.Count(2, w.rank()).constant();
  std::vector<float> peaks(conv.transposed ? conv.groups * second : first);
  for (int64_t row = 0; row < first * second; ++row) {
    const int64_t group = row / second / (first / conv.groups);
    float& peak = peaks[conv.transposed ? group * second + row % second : row / second];
    for (int64_t tap = 0; tap < taps; ++tap)
      peak = std::max(peak, std::abs(values[row * taps + tap]));
  }
  return peaks;
}

// Whether the folded weights fit in f16, since `dtype=fp16` may narrow any filter later. A weight
// of 300 divided by a tiny variance overflows, even if the convolution's result would not.
bool StaysInRange(const Affine& affine, const std::vector<float>& peaks) {
  constexpr float kLargest = 0x1p14F;
  constexpr float kSmallestPeak = 0x1p-10F;
  const auto fits = [](float value) { return std::abs(value) <= kLargest; };
  if (affine.shift && !std::ranges::all_of(ValuesOf(*affine.shift), fits)) return false;
  if (!affine.scale) return true;
  return std::ranges::equal(peaks, ValuesOf(*affine.scale), [&](float peak, float scale) {
    const float folded = peak * std::abs(scale);
    return fits(folded) && (scale == 0 || folded >= std::min(peak, kSmallestPeak));
  });
}

Expr Build(Rewriting& rewriting, const Affine& affine) {
  const Expr x = rewriting.Moved(affine.conv[0]);
  Expr w = rewriting.Moved(affine.conv[1]);
  if (affine.scale) w = ScaledFilter(w, *affine.scale, affine.conv.attributes());
  const Expr y = NodeOn(affine.conv.node(), {x, w});
  return affine.shift ? y + affine.shift->Cast(y.dtype()).Along(1, y.rank()) : y;
}

// `side` is the operand of `map` that `before` stands for.
std::optional<Affine> Extended(Rewriting& rewriting, Affine before, NodeView map, int side) {
  const bool adds = map.Is(kAdd) || (map.Is(kSub) && side == 0);
  const bool scales = map.Is(kMul) || (map.Is(kDiv) && side == 0);
  const std::optional<NodeView> weight =
      adds || scales ? map[1 - side].WeightAlong(1) : std::nullopt;
  if (!weight) return {};
  Expr vector = rewriting.Moved(*weight).Cast(AtLeastF32(before.conv.dtype()));
  vector = vector.Reshape({vector.dim(1)}).BroadcastTo({map.shape()[1]});
  if (map.Is(kSub)) vector = -vector;
  if (map.Is(kDiv)) vector = 1 / vector;
  if (adds) {
    before.shift = before.shift ? *before.shift + vector : vector;
  } else {
    before.scale = before.scale ? *before.scale * vector : vector;
    if (before.shift) before.shift = *before.shift * vector;
  }
  ++before.folded_ops;
  return before;
}

}  // namespace

Graph FoldIntoConv(const Graph& graph, ShapeEnv& env) {
  std::unordered_map<Value, Affine> affines;
  std::unordered_map<Value, std::vector<float>> peaks;  // by convolution, once one is scaled
  return Rewriting::Run(graph, env, [&](Rewriting& rewriting, NodeView old) -> std::optional<Expr> {
    if (old.Is(Op::kConv) && IsOrdinaryFloat(old[1].dtype()) && old.dtype() == old[1].dtype() &&
        old[1].node().is_weight && !old.attributes().channels_last) {
      affines.emplace(old.value(), Affine{old});
    }
    if (!old.Is(Op::kMap) && !old.IsRounding()) return {};
    for (int side = 0; side < std::ssize(old.node().operands); ++side) {
      const auto found = affines.find(old[side].value());
      if (found == affines.end() || rewriting.uses(old[side]) != 1) continue;
      const DType own = found->second.conv.dtype();
      if (old.dtype() != own && old.dtype() != AtLeastF32(own)) continue;
      const std::optional<Affine> affine =
          old.IsRounding() ? found->second : Extended(rewriting, found->second, old, side);
      if (!affine) continue;
      affines.emplace(old.value(), *affine);
      // A lone bias is already as it should be.
      if (!affine->scale && affine->folded_ops < 2) return {};
      std::vector<float>& own_peaks = peaks[affine->conv.value()];
      if (affine->scale && own_peaks.empty())
        own_peaks = PeaksOf(rewriting.Moved(affine->conv[1]), affine->conv.attributes());
      if (!StaysInRange(*affine, own_peaks)) return {};
      return Build(rewriting, *affine).Cast(old.dtype());
    }
    return {};
  });
}

}  // namespace gauntlet
