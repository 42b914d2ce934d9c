// The geometry of a convolution whose channels are last. A window is the pixels under the filter
// for one pixel of the result, and a tap is one place in the filter.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

template <int kTapCount, int kStepSize, int kDilationSize>
struct FilterAxis {
  static constexpr int kTaps = kTapCount, kStep = kStepSize, kDilation = kDilationSize;
};

struct ImageAxis {
  int in, out, padding;
};

struct Pixel {
  int image, z, y, x;
};

// An image of fewer than three axes has a size of 1 along the first ones.
template <typename Deep, typename Down, typename Across>
struct Windows {
  static constexpr int kTaps = Deep::kTaps * Down::kTaps * Across::kTaps;

  ImageAxis depth, height, width;

  // The pixel under the window's first tap. It may be in the padding.
  Pixel CornerOf(U32 window) const {
    const U32 line = window / width.out;
    const U32 plane = line / height.out;
    return {static_cast<int>(plane / depth.out),
            static_cast<int>(plane % depth.out) * Deep::kStep - depth.padding,
            static_cast<int>(line % height.out) * Down::kStep - height.padding,
            static_cast<int>(window % width.out) * Across::kStep - width.padding};
  }

  // From the corner.
  static Pixel OffsetOf(U32 tap) {
    return {0, static_cast<int>(tap / Across::kTaps / Down::kTaps % Deep::kTaps) * Deep::kDilation,
            static_cast<int>(tap / Across::kTaps % Down::kTaps) * Down::kDilation,
            static_cast<int>(tap % Across::kTaps) * Across::kDilation};
  }

  // Counted in pixels. Those of a corner and of an offset add up.
  U32 IndexOf(const Pixel& pixel) const {
    return ((static_cast<U32>(pixel.image) * depth.in + pixel.z) * height.in + pixel.y) * width.in +
           pixel.x;
  }

  bool IsInside(const Pixel& corner, const Pixel& offset) const {
    return static_cast<U32>(corner.z + offset.z) < depth.in &&
           static_cast<U32>(corner.y + offset.y) < height.in &&
           static_cast<U32>(corner.x + offset.x) < width.in;
  }
};
