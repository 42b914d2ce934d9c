#include "engine/backends/cpu/depthwise.h"

#include "engine/backends/cpu/vector_math.h"

namespace gauntlet::cpu {
namespace {

// The taps of one pixel's window that are not in the padding.
int64_t ListTaps(const std::array<WindowAxis, 3>& axes, const std::array<int64_t, 3>& position,
                 const char* image, const float* filters, int64_t channels, Factors* taps) {
  const auto& [deep, high, wide] = axes;
  int64_t count = 0;
  for (int64_t i = 0; i < deep.taps; ++i) {
    const int64_t z = deep.At(position[0], i);
    for (int64_t j = 0; j < high.taps && deep.Has(z); ++j) {
      const int64_t y = high.At(position[1], j);
      for (int64_t k = 0; k < wide.taps && high.Has(y); ++k) {
        const int64_t x = wide.At(position[2], k);
        if (!wide.Has(x)) continue;
        taps[count++] = {reinterpret_cast<const float*>(image + z * deep.stride + y * high.stride +
                                                        x * wide.stride),
                         filters + ((i * high.taps + j) * wide.taps + k) * channels};
      }
    }
  }
  return count;
}

}  // namespace

ReadyStep PrepareDepthwise(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights) {
  const int64_t channels = conv.groups;
  const int64_t taps = geometry.w.strides[0];
  const auto by_taps = [=](const char* from, char* to, int /*threads*/) {
    TransposeFloats(reinterpret_cast<const float*>(from), channels, taps, taps,
                    reinterpret_cast<float*>(to), channels);
  };
  const char* const packed = weights.CopyOf(conv.w, "taps", 4 * taps * channels, by_taps);
  return [=, &conv, axes = WindowAxes(conv, geometry)](const StepContext& context) {
    Scratch packed_now;
    const auto* const filters = reinterpret_cast<const float*>(
        packed != nullptr ? packed
                          : PackNow(context, conv.w, 4 * taps * channels, by_taps, packed_now));
    const float* const x = context.DataOf<float>(conv.x);
    float* const out = context.DataOf<float>(conv.out);
    const int64_t width = axes[2].positions;
    context.ForEach(
        ElementCount(geometry.out.shape) / channels,
        static_cast<double>(taps * (channels + 32)) / 8,
        [&](int64_t begin, int64_t end, Scratch& scratch) {
          auto* const factors = scratch.Take<Factors>(taps);
          for (int64_t pixel = begin; pixel < end;) {
            const int64_t line = pixel / width;
            const int64_t plane = line / axes[1].positions;
            const auto* const image = reinterpret_cast<const char*>(x + plane / axes[0].positions *
                                                                            geometry.x.strides[0]);
            std::array at = {plane % axes[0].positions, line % axes[1].positions, pixel % width};
            for (; at[2] < width && pixel < end; ++at[2], ++pixel) {
              const int64_t count = ListTaps(axes, at, image, filters, channels, factors);
              SumProducts(factors, count, channels, out + pixel * channels);
            }
          }
        });
  };
}

}  // namespace gauntlet::cpu
