#include "engine/backends/cuda/lower/depthwise_conv.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

constexpr int64_t kThreads = 128;
constexpr int64_t kMostLanes = 16;
// Of a thread's inputs in registers, and of a block's filters in shared memory.
constexpr int64_t kMostInputs = 96;
constexpr int64_t kMostWeights = 8192;
// The kernel's loop over the inputs under a strip is written out.
constexpr int64_t kWidestFilter = 128;

// An image of one axis has a height of 1.
struct Axis {
  int64_t taps = 1, step = 1, dilation = 1;
  Dim in = 1, out = 1, padding = 0;

  std::string Filter() const {
    return StrCat("FilterAxis<", taps, ", ", step, ", ", dilation, ">");
  }
  std::string Image(Signature& s) const {
    std::string text = "{";
    for (const Dim* size : {&in, &out, &padding}) absl::StrAppend(&text, s.Int32(*size), ", ");
    return text + "}";
  }
  int64_t SpanOf(int64_t strip) const { return (strip - 1) * step + (taps - 1) * dilation + 1; }
};

Axis AxisOf(const ConvStep& conv, size_t spatial) {
  return {conv.w.shape[spatial + 1].constant(),
          conv.steps[spatial],
          conv.dilations[spatial],
          conv.x.shape[spatial + 1],
          conv.out.shape[spatial + 1],
          conv.padding[spatial]};
}

}  // namespace

std::optional<KernelLaunch> LowerDepthwiseConv(const Plan& plan, const ConvStep& conv) {
  const int64_t channels = conv.groups;
  const size_t axes = conv.steps.size();
  if (!conv.channels_last || conv.transposed || axes > 2 || conv.x.dtype == DType::kF64 ||
      conv.x.shape.back() != channels || conv.out.shape.back() != channels ||
      plan.buffers[conv.w.buffer].kind != Buffer::Kind::kWeight)
    return {};
  const Axis down = axes == 2 ? AxisOf(conv, 0) : Axis();
  const Axis across = AxisOf(conv, axes - 1);
  // Widths are often multiples of 7, of which strips of 8 would waste an eighth.
  int64_t strip = across.out.is_constant() && across.out.constant() % 7 == 0 ? 7 : 8;
  if (across.step > 1 || across.dilation > 2) strip = 4;
  if (across.SpanOf(strip) > kWidestFilter) return {};
  const int64_t inputs = std::min(across.SpanOf(strip), strip * across.taps);
  int64_t vector = std::gcd<int64_t>(channels, 4);
  while (vector > 1 && vector * inputs > kMostInputs) vector /= 2;
  const int64_t most_lanes =
      std::min(kMostLanes, kMostWeights / (down.taps * across.taps * vector) - 1);
  if (most_lanes < 1) return {};
  const int64_t parts = CeilDiv(channels / vector, most_lanes).constant();
  const int64_t lanes = CeilDiv(channels / vector, parts).constant();

  Signature s(Signature::Sizes::kApart);
  const std::string body = CallOf(StrCat("DepthwiseConv<", FloatFormatOf(conv.x.dtype), ", ",
                                         down.Filter(), ", ", across.Filter(), ", ", channels, ", ",
                                         vector, ", ", lanes, ", ", strip, ", ", kThreads, ">"),
                                  {s.Pointer(conv.x), s.Pointer(conv.w), s.Pointer(conv.out),
                                   s.Int32(conv.x.shape[0]), down.Image(s), across.Image(s)});
  const Dim strips = conv.x.shape[0] * down.out * CeilDiv(across.out, strip);
  return std::move(s).Finish("depthwise_conv", "depthwise_conv.cuh", body,
                             CeilDiv(strips, kThreads / lanes) * CeilDiv(channels, lanes * vector),
                             kThreads);
}

}  // namespace gauntlet::cuda
