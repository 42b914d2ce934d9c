#include "engine/backends/cuda/lower/narrow_conv.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/conv_geometry.h"
#include "engine/backends/cuda/lower/epilogue.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int64_t kRowTiles = 4;
constexpr int64_t kMostRounds = 8;
constexpr int64_t kMostFilterBytes = 48 << 10;

// A warp makes 8 columns per lane. Picks a lane count that wastes few of them.
std::optional<int64_t> LanesOf(const ConvGeometry& geometry) {
  const int64_t bytes_of_column =
      CeilDiv(geometry.taps() * geometry.channels, 32).constant() * 32 * 2;
  for (const int64_t lanes : {8, 4, 2}) {
    const int64_t made = CeilDiv(geometry.columns, 8 * lanes).constant() * 8 * lanes;
    if (geometry.columns % lanes == 0 && 8 * lanes * bytes_of_column <= kMostFilterBytes &&
        (lanes == 2 || 3 * made <= 4 * geometry.columns))
      return lanes;
  }
  return {};
}

}  // namespace

bool SuitsNarrowConv(const Plan& plan, const Step& step) {
  const auto* conv = std::get_if<ConvStep>(&step.work);
  if (conv == nullptr || !Is16BitFloat(conv->x.dtype) ||
      plan.buffers[conv->w.buffer].kind != Buffer::Kind::kWeight)
    return false;
  const std::optional<ConvGeometry> geometry = GeometryOf(*conv);
  // With more channels, the image too is worth keeping in shared memory.
  if (!geometry || geometry->channels > (conv->groups > 1 ? 64 : 4)) return false;
  const std::optional<int64_t> lanes = LanesOf(*geometry);
  return lanes && Epilogue(step).Takes(*lanes);
}

KernelLaunch LowerNarrowConv(const Target& target, const Step& step) {
  const auto& conv = std::get<ConvStep>(step.work);
  const ConvGeometry geometry = *GeometryOf(conv);
  const int64_t lanes = *LanesOf(geometry);
  const Dim parts = CeilDiv(geometry.columns, 8 * lanes);

  const Dim row_blocks = CeilDiv(geometry.windows, 8 * kRowTiles * kWarps);
  // A block reuses its filters for further rows, as long as enough blocks remain to fill the GPU.
  const Dim rounds = Max(1, Min(kMostRounds, FloorDiv(row_blocks * conv.groups * parts,
                                                      int64_t{12} * target.multiprocessors)));

  KernelBody body = Epilogue(step).StartBody(static_cast<int>(lanes));
  Signature& s = body.signature();
  const std::string call =
      CallOf(absl::StrCat("NarrowConv<", FormatOf(conv.x.dtype), ", ", conv.groups, ", ",
                          geometry.channels, ", ", geometry.columns, ", ", kRowTiles, ", ", lanes,
                          ", ", kWarps, ", ", geometry.Type(), ">"),
             {s.Pointer(conv.x), s.Pointer(conv.w), s.Int32(geometry.windows), s.Int32(rounds),
              geometry.Braces(s), "epilogue"});
  return Epilogue::Finish(std::move(body), "narrow_conv", call,
                          CeilDiv(row_blocks, rounds) * conv.groups * parts, 32 * kWarps);
}

}  // namespace gauntlet::cuda
