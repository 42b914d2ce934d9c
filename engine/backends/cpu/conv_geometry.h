// A convolution at the sizes of a call.

#ifndef ENGINE_BACKENDS_CPU_CONV_GEOMETRY_H_
#define ENGINE_BACKENDS_CPU_CONV_GEOMETRY_H_

#include <algorithm>
#include <array>
#include <vector>

#include "engine/plan/plan.h"

namespace gauntlet::cpu {

using Sizes = std::vector<int64_t>;

// A view at the sizes of a call, with its channels as the second axis.
struct Array {
  Array(const View& view, bool channels_last, const Bindings& bindings)
      : shape(Evaluate(view.shape, bindings)), strides(shape.size(), 1) {
    for (size_t axis = shape.size() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * shape[axis];
    if (!channels_last) return;
    for (Sizes* sizes : {&shape, &strides})
      std::rotate(sizes->begin() + 1, sizes->end() - 1, sizes->end());
  }

  Sizes shape, strides;
};

struct Geometry {
  Geometry(const ConvStep& conv, const Bindings& bindings)
      : x(conv.x, conv.channels_last, bindings),
        w(conv.w, conv.channels_last, bindings),
        out(conv.out, conv.channels_last, bindings),
        padding(Evaluate(conv.padding, bindings)) {}

  Array x, w, out;
  Sizes padding;
};

struct WindowAxis {
  int64_t size = 1, positions = 1, taps = 1, step = 1, dilation = 1, padding = 0;
  int64_t stride = 0;  // of the image, in bytes

  int64_t At(int64_t position, int64_t tap) const {
    return position * step + tap * dilation - padding;
  }
  bool Has(int64_t at) const { return at >= 0 && at < size; }
};

// Always three: a convolution with fewer starts with axes of one element.
inline std::array<WindowAxis, 3> WindowAxes(const ConvStep& conv, const Geometry& geometry) {
  std::array<WindowAxis, 3> axes;
  const size_t count = conv.steps.size();
  for (size_t i = 0; i < count; ++i) {
    axes.at(axes.size() - count + i) = {geometry.x.shape[i + 2],
                                        geometry.out.shape[i + 2],
                                        geometry.w.shape[i + 2],
                                        conv.steps[i],
                                        conv.dilations[i],
                                        geometry.padding[i],
                                        geometry.x.strides[i + 2] * ElementBytes(conv.x.dtype)};
  }
  return axes;
}

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_CONV_GEOMETRY_H_
