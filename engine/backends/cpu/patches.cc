#include "engine/backends/cpu/patches.h"

#include <cstring>

#include "engine/backends/cpu/panels.h"
#include "engine/types/dtype.h"

namespace gauntlet::cpu {
namespace {

// The window of each pixel of the result, as a row of [taps.., channels].
class Patches {
 public:
  Patches(const ConvStep& conv, const Geometry& geometry)
      : bytes_(ElementBytes(conv.x.dtype)),
        pixel_bytes_(geometry.x.shape[1] * bytes_),
        batch_stride_(geometry.x.strides[0] * bytes_),
        axes_(WindowAxes(conv, geometry)) {}

  void Gather(const char* x, int64_t first, int64_t count, char* out) const {
    const auto& [deep, high, wide] = axes_;
    const int64_t line_bytes = wide.taps * pixel_bytes_;
    int64_t column = first % wide.positions;
    for (int64_t line = first / wide.positions; count > 0; ++line, column = 0) {
      const int64_t run = std::min(count, wide.positions - column);
      const int64_t plane = line / high.positions;
      const char* const image = x + plane / deep.positions * batch_stride_;
      const int64_t patch_bytes = deep.taps * high.taps * line_bytes;
      for (int64_t tap = 0; tap < deep.taps * high.taps; ++tap) {
        const int64_t z = deep.At(plane % deep.positions, tap / high.taps);
        const int64_t y = high.At(line % high.positions, tap % high.taps);
        const char* const pixels =
            deep.Has(z) && high.Has(y) ? image + z * deep.stride + y * high.stride : nullptr;
        for (int64_t i = 0; i < run; ++i)
          GatherLine(pixels, column + i, out + i * patch_bytes + tap * line_bytes);
      }
      out += run * patch_bytes;
      count -= run;
    }
  }

 private:
  // The taps along the last axis. `pixels` is null in the padding.
  void GatherLine(const char* pixels, int64_t position, char* out) const {
    const WindowAxis& wide = axes_.back();
    const int64_t start = wide.At(position, 0);
    if (pixels != nullptr && wide.dilation == 1 && start >= 0 && start + wide.taps <= wide.size) {
      std::memcpy(out, pixels + start * pixel_bytes_, wide.taps * pixel_bytes_);
      return;
    }
    for (int64_t tap = 0; tap < wide.taps; ++tap, out += pixel_bytes_) {
      if (const int64_t at = wide.At(position, tap); pixels != nullptr && wide.Has(at)) {
        std::memcpy(out, pixels + at * pixel_bytes_, pixel_bytes_);
      } else {
        std::memset(out, 0, pixel_bytes_);
      }
    }
  }

  int64_t bytes_, pixel_bytes_, batch_stride_;
  std::array<WindowAxis, 3> axes_;
};

}  // namespace

ReadyStep PreparePatches(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights) {
  const int64_t filters = geometry.w.shape[0];
  const int64_t depth = geometry.w.strides[0];
  const PanelProduct product(conv.w,
                             {.rows = ElementCount(geometry.out.shape) / filters,
                              .depth = depth,
                              .columns = filters,
                              .a_leading = depth,
                              .b_row_stride = 1,
                              .b_column_stride = depth,
                              .rows_change = !Product(conv.out.shape).is_constant()},
                             weights);
  const auto is_all = [](const Sizes& sizes, int64_t value) {
    return std::ranges::count(sizes, value) == std::ssize(sizes);
  };
  const bool pixels_are_patches =
      depth == geometry.x.shape[1] && is_all(conv.steps, 1) && is_all(geometry.padding, 0);
  return [&conv, product, pixels_are_patches,
          patches = Patches(conv, geometry)](const StepContext& context) {
    const auto gather = [&, x = context.DataOf<char>(conv.x)](int64_t first, int64_t count,
                                                              char* out) {
      patches.Gather(x, first, count, out);
    };
    product.Run({.a = pixels_are_patches ? context.DataOf<char>(conv.x) : nullptr,
                 .gather = gather,
                 .out = context.DataOf<char>(conv.out)},
                context);
  };
}

}  // namespace gauntlet::cpu
