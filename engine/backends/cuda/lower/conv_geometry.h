// A convolution's geometry, as kernels/windows.cuh has it.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_CONV_GEOMETRY_H_
#define ENGINE_BACKENDS_CUDA_LOWER_CONV_GEOMETRY_H_

#include <array>
#include <optional>
#include <string>

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

struct ConvAxis {
  bool exists = false;
  int64_t taps = 1, step = 1, dilation = 1;
  Dim in = 1, out = 1, padding = 0;

  // From the first tap to the last.
  int64_t reach() const { return (taps - 1) * dilation; }
  std::string FilterType() const;
  std::string Image(Signature& signature) const;
};

struct ConvGeometry {
  std::array<ConvAxis, 3> axes;       // those that the image lacks come first
  int64_t channels = 0, columns = 0;  // of one group's input and output
  Dim images = 1, windows;

  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  std::string Type() const;
  std::string Braces(Signature& signature) const;
};

// Nothing if it is transposed, has its channels first, or has a filter of no constant shape.
std::optional<ConvGeometry> GeometryOf(const ConvStep& conv);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_CONV_GEOMETRY_H_
