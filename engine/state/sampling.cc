#include "engine/state/sampling.h"

#include <limits>

#include "engine/ir/gather_each.h"

namespace gauntlet::state {
namespace {

using enum ScalarFn;

constexpr int64_t kNoiseValues = int64_t{1} << 40;
constexpr int64_t kBins = 1024;
// A token that is e^23 times less likely than the best has a mass of 0.
constexpr double kMassOfBest = 0x1p32;
constexpr double kDeepest = 24;

Expr GumbelNoise(const Expr& draw, const Expr& ids) {
  const Expr bits = (draw + ids).Apply(kScramble) & Dim(kNoiseValues - 1);
  // Floats are finest near 0, so small numbers give the large noise that rare tokens win by.
  const Expr uniform = ((bits.Cast(DType::kF32) + 0.5) * (1.0 / kNoiseValues)).Min(1 - 0x1p-24);
  return -(-(-uniform).Apply(kLog1p)).Apply(kLog);
}

// Whether each of `sorted`, the likeliest first, is needed for the mass to reach top_p.
Expr NucleusOfSorted(const Expr& sorted, const SamplerInputs& inputs) {
  const Expr mass = ((sorted - sorted.Slice(1, 0, 1)) / inputs.temperature).Apply(kExp);
  const Expr sums = mass.Scan(kAdd, 1);
  return sums - mass < sums.Slice(1, sums.dim(1) - 1, 1) * inputs.top_p;
}

// The running sums of `mass` over `bins`, as [sequences, kBins]. Integers add up the same in any
// order.
Expr MassUpToBins(const Expr& mass, const Expr& bins) {
  const Dim count = mass.Count(0, 2);
  // Tokens with no mass are spread out, so that their additions do not queue for one bin.
  const Expr spread = mass.Equals(0).Select(mass.Positions(1) & Dim(kBins - 1), bins);
  return mass.Like(0)
      .BroadcastTo({mass.dim(0) * kBins, 1})
      .Scatter((spread + mass.Positions(0) * Dim(kBins)).Reshape({count}), mass.Reshape({count, 1}),
               kAdd)
      .Reshape({mass.dim(0), kBins})
      .Scan(kAdd, 1);
}

// The same with no sort. A token's depth below the best is one of kBins^2 levels. One histogram
// finds the group of levels in which the mass reaches top_p, and a second the level within it.
Expr Nucleus(const Expr& logits, const SamplerInputs& inputs) {
  const Expr depth = (logits.Reduce(kMax, {1}) - logits) / inputs.temperature;
  const Expr level = (depth.Min(kDeepest) * (kBins * kBins / kDeepest))
                         .Cast(DType::kI64)
                         .Clamp(0, Dim(kBins * kBins - 1));
  const Expr mass = ((-depth).Apply(kExp) * kMassOfBest).Cast(DType::kI64);
  const Expr group = level / Dim(kBins);

  const Expr coarse = MassUpToBins(mass, group);
  const Expr needed =
      coarse.Slice(1, kBins - 1, 1).Cast(DType::kF64) * inputs.top_p.Cast(DType::kF64);
  const auto falls_short = [&](const Expr& sums) { return sums.Cast(DType::kF64) < needed; };
  const Expr last_group = falls_short(coarse).Cast(DType::kI64).Sum({1});
  const Expr before = falls_short(coarse).Select(coarse, 0).Reduce(kMax, {1});
  const Expr fine = MassUpToBins(group.Equals(last_group).Select(mass, 0), level & Dim(kBins - 1));
  return level <= last_group * Dim(kBins) + falls_short(before + fine).Cast(DType::kI64).Sum({1});
}

}  // namespace

Expr Sample(const Expr& logits, const Sampler& sampler, const SamplerInputs& inputs) {
  const auto best_of = [](const Expr& x) { return x.ArgTop(1, 1, /*descending=*/true); };
  if (!sampler.is_random) return best_of(logits);
  const bool selects = sampler.top_k > 0 && sampler.top_k < logits.dim(1).constant();
  const Expr ids = selects ? logits.ArgTop(1, sampler.top_k, true) : logits.Positions(1);
  const Expr candidates = selects ? GatherEach(logits, ids) : logits;
  Expr scores = candidates + inputs.temperature * GumbelNoise(inputs.draw, ids);
  if (sampler.has_top_p) {
    scores = (selects ? NucleusOfSorted(candidates, inputs) : Nucleus(candidates, inputs))
                 .Select(scores, -std::numeric_limits<double>::infinity());
  }
  return selects ? GatherEach(ids, best_of(scores)) : best_of(scores);
}

}  // namespace gauntlet::state
