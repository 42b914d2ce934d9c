#include "engine/backends/cuda/lower/depthwise_conv.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/conv_geometry.h"
#include "engine/backends/cuda/lower/epilogue.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

constexpr int64_t kThreads = 128;
constexpr int64_t kMostLanes = 16;
// The most inputs that a thread keeps in registers.
constexpr int64_t kMostInputs = 96;
constexpr int64_t kMostFilterBytes = 48 << 10;
// The kernel's loop over the inputs under a strip is written out.
constexpr int64_t kWidestFilter = 128;
// A larger filter is kept in its own type, which leaves room for twice the channels.
constexpr int64_t kMostTapsAsFloats = 128;

// As the kernel's parameters of these names.
struct Division {
  int64_t vector, lanes, strip, unit;
  DType weight;
};

std::optional<Division> DivisionOf(const ConvStep& conv, const ConvGeometry& geometry) {
  const ConvAxis& across = geometry.axes[2];
  const int64_t unit = across.step == 1 ? across.dilation : 1;
  // A longer strip reuses more of a wide filter's inputs. But on an image of width 7, a strip of 8
  // would waste an eighth.
  const Dim width = CeilDiv(across.out, unit);
  int64_t strip = across.taps >= 7 && across.taps <= 11 ? 14 : 8;
  if (across.step > 1) strip = 4;
  if (width.is_constant() && width != 0) strip = CeilDiv(width, CeilDiv(width, strip)).constant();
  if (width.is_constant() && strip == 8 && width.constant() % 7 == 0) strip = 7;
  const int64_t span = (strip - 1) * across.step + across.reach() / unit + 1;
  const int64_t inputs = std::min(span, strip * across.taps);
  int64_t vector = std::gcd<int64_t>(conv.groups, 4);
  while (vector > 1 && vector * inputs > kMostInputs) vector /= 2;
  const DType weight = geometry.taps() > kMostTapsAsFloats ? conv.w.dtype : DType::kF32;
  const int64_t most_lanes = std::min(
      kMostLanes, kMostFilterBytes / (geometry.taps() * vector * ElementBytes(weight)) - 1);
  if (span > kWidestFilter || most_lanes < 1) return {};
  const Dim parts = CeilDiv(conv.groups / vector, most_lanes);
  return Division{vector, CeilDiv(conv.groups / vector, parts).constant(), strip, unit, weight};
}

}  // namespace

bool SuitsDepthwiseConv(const Plan& plan, const Step& step) {
  const auto* conv = std::get_if<ConvStep>(&step.work);
  if (conv == nullptr || conv->x.dtype == DType::kF64 ||
      plan.buffers[conv->w.buffer].kind != Buffer::Kind::kWeight)
    return false;
  const std::optional<ConvGeometry> geometry = GeometryOf(*conv);
  if (!geometry || geometry->channels != 1 || geometry->columns != 1) return false;
  const std::optional<Division> division = DivisionOf(*conv, *geometry);
  return division && Epilogue(step).Takes(division->vector);
}

KernelLaunch LowerDepthwiseConv(const Step& step) {
  const auto& conv = std::get<ConvStep>(step.work);
  const ConvGeometry geometry = *GeometryOf(conv);
  const auto& [deep, down, across] = geometry.axes;
  const auto [vector, lanes, strip, unit, weight] = *DivisionOf(conv, geometry);
  const Dim lines = conv.x.shape[0] * deep.out * down.out;

  KernelBody body = Epilogue(step).StartBody(static_cast<int>(vector));
  Signature& s = body.signature();

  const std::string call = CallOf(
      absl::StrCat("DepthwiseConv<", FloatFormatOf(conv.x.dtype), ", ", deep.FilterType(), ", ",
                   down.FilterType(), ", ", across.FilterType(), ", ", conv.groups, ", ", vector,
                   ", ", lanes, ", ", strip, ", ", kThreads, ", ", StoredTypeOf(weight), ">"),
      {s.Pointer(conv.x), s.Pointer(conv.w), s.Int32(lines), geometry.Braces(s), "epilogue"});
  const Dim blocks = CeilDiv(lines * CeilDiv(across.out, strip * unit) * unit, kThreads / lanes) *
                     CeilDiv(conv.groups, lanes * vector);
  return Epilogue::Finish(std::move(body), "depthwise_conv", call, blocks, kThreads);
}

}  // namespace gauntlet::cuda
