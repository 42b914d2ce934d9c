#include "engine/backends/cuda/lower/product_tiling.h"

#include <algorithm>
#include <optional>

namespace gauntlet::cuda {
namespace {

constexpr int64_t kRowBytes = int64_t{2} * kPanelColumns;
constexpr int64_t kLeastStages = 4;
constexpr int64_t kMostStages = 12;
// The barriers, and what aligning may skip.
constexpr int64_t kSpareBytes = 256 + 1024;

constexpr int64_t kLongestSharedReach = 64;
constexpr int64_t kRowsToExpect = 4096;

// The cycles of one step, as timed on an H200. Loading a row of a panel takes 2 cycles, or 10 if it
// is past the end of the weights. Gathering a row takes 4. An instruction on 64 rows takes one
// cycle for every two columns, if shared memory keeps up.
int64_t CyclesOfStep(const ProductSizes& sizes, const ProductTiling& tiling) {
  const int64_t beyond =
      std::max<int64_t>(tiling.columns - sizes.geometry.columns * sizes.groups, 0);
  // A row of weights then lies in two lines of the cache.
  const bool straddles = sizes.geometry.channels % kPanelColumns != 0;
  const int64_t weights =
      tiling.keeps_weights
          ? 0
          : tiling.shared_taps * ((straddles ? 3 : 2) * tiling.columns + 8 * beyond);
  const int64_t gathering = sizes.geometry.axes[2].exists ? 4 * tiling.copied_rows : 0;
  const int64_t instructions = tiling.shared_taps * sizes.Slices() * tiling.rows / 64;
  return std::max({2 * tiling.copied_rows + weights, gathering,
                   instructions * std::max(tiling.columns / 2, 26 + tiling.columns / 4)});
}

ConvGeometry WithSharedTaps(ConvGeometry geometry) {
  auto& [deep, down, across] = geometry.axes;
  across.out = across.out + across.reach();
  across.taps = 1;
  geometry.windows = geometry.images * deep.out * down.out * across.out;
  return geometry;
}

// The rows, with those that make no result, must still fit in 32 bits.
bool CanShareTaps(const ConvGeometry& geometry) {
  const ConvAxis& across = geometry.axes[2];
  const int64_t longest =
      across.out.is_constant() ? std::min(across.out.constant(), kLongestSharedReach) : 6;
  return across.taps > 1 && across.step == 1 && across.reach() <= longest &&
         FitsCopyEngine(WithSharedTaps(geometry));
}

std::optional<ProductTiling> Complete(ProductTiling tiling, const ProductSizes& sizes,
                                      const Target& target, const Bindings& hints) {
  const bool shares_taps = tiling.shared_taps > 1;
  tiling.gathered = shares_taps ? WithSharedTaps(sizes.geometry) : sizes.geometry;
  tiling.copied_rows =
      CeilDiv(tiling.rows + (shares_taps ? sizes.geometry.axes[2].reach() : 0), 8).constant() * 8;
  const int64_t steps = tiling.steps =
      tiling.gathered.taps() * CeilDiv(sizes.geometry.channels, kPanelColumns).constant();
  const int64_t across = CeilDiv(sizes.geometry.columns, tiling.columns).constant() * sizes.groups;
  const int64_t most_blocks =
      tiling.keeps_weights ? target.multiprocessors / across * across : target.multiprocessors;
  const int64_t weight_bytes = tiling.shared_taps * tiling.columns * kRowBytes;
  const int64_t kept_bytes = tiling.keeps_weights ? steps * weight_bytes : 0;
  const int64_t stage_bytes =
      tiling.copied_rows * kRowBytes + (tiling.keeps_weights ? 0 : weight_bytes);
  const int64_t fixed_bytes = 2 * tiling.rows * (tiling.columns + 8) * 2 + kept_bytes + kSpareBytes;
  tiling.stages = std::min(
      kMostStages, (target.architecture.shared_memory_per_block - fixed_bytes) / stage_bytes);
  if (most_blocks == 0 || tiling.stages < kLeastStages) return {};

  const Dim tiles = CeilDiv(tiling.gathered.windows, tiling.rows) * across;
  // Small tiles would be slow for a larger call, and large ones cost a smaller call little.
  const Dim& windows = tiling.gathered.windows;
  const int64_t rows =
      std::max(Evaluate(windows, hints), windows.is_constant() ? 1 : kRowsToExpect);
  const int64_t rounds = CeilDiv(CeilDiv(rows, tiling.rows) * across, most_blocks).constant();
  // A small product takes fewer stages, which leaves shared memory for the next kernel to start
  // early.
  if (tiles.is_constant()) tiling.stages = std::clamp<int64_t>(rounds * steps, 2, tiling.stages);
  tiling.shared_bytes = fixed_bytes + tiling.stages * stage_bytes;
  tiling.blocks = Min(tiles, most_blocks);

  const bool ends_beyond_weights = !tiling.keeps_weights && sizes.depth() % kPanelColumns != 0;
  const int64_t multiplying =
      steps * CyclesOfStep(sizes, tiling) + 100 + (ends_beyond_weights ? 8 * tiling.columns : 0);
  // An epilogue takes a while to start, and then about a cycle for each chunk.
  const int64_t both = multiplying + 800 + tiling.rows * tiling.columns / 8;
  // Resident weights must all arrive before the first product, and every block loads them at once.
  tiling.cycles =
      4 * kept_bytes / kRowBytes + (rounds - 1) * std::max(multiplying, both / 2) + both;
  // Of two that tie, the one that loads less leaves more of the memory to the epilogue.
  tiling.cycles += rounds * steps * stage_bytes / kRowBytes / 8;
  return tiling;
}

}  // namespace

int64_t ProductSizes::Slices() const {
  return CeilDiv(std::min<int64_t>(geometry.channels, kPanelColumns), 16).constant();
}

// The copy engine has 16 bits for the offsets along all axes together, and 16 for each corner.
bool FitsCopyEngine(const ConvGeometry& geometry) {
  const int64_t limit = int64_t{1}
                        << (16 / std::ranges::count(geometry.axes, true, &ConvAxis::exists) - 1);
  return std::ranges::all_of(geometry.axes, [&](const ConvAxis& axis) {
    if (!axis.padding.is_constant() || axis.step > 8 || axis.reach() >= 2 * limit) return false;
    const int64_t upper = axis.padding.constant() - axis.reach();
    return axis.padding.constant() <= limit && upper >= -limit && upper < limit;
  });
}

std::vector<ProductTiling> TilingsOf(const ProductSizes& sizes, const Target& target,
                                     const Bindings& hints) {
  std::vector<int64_t> sharings = {1};
  if (CanShareTaps(sizes.geometry)) sharings.push_back(sizes.geometry.axes[2].taps);
  std::vector<ProductTiling> tilings;
  for (const int64_t rows : {128, 64}) {
    for (const int64_t columns : {128, 96, 64, 32}) {
      for (const bool keeps_weights : {false, true}) {
        for (const int64_t shared_taps : sharings) {
          if (const auto tiling =
                  Complete({rows, columns, keeps_weights, shared_taps}, sizes, target, hints))
            tilings.push_back(*tiling);
        }
      }
    }
  }
  std::ranges::stable_sort(tilings, {}, &ProductTiling::cycles);
  return tilings;
}

}  // namespace gauntlet::cuda
