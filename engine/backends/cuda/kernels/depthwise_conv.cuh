// A convolution in which each channel has a filter of its own, over one or two axes, with the
// channels last. It has no sum over channels for tensor cores to take.
//
// A thread makes kVector channels of a strip of kStrip neighbouring pixels. For each row of the
// filter it loads the inputs under the whole strip once: with a width of 7 and a strip of 8, that
// is 14 loads for 56 products. A block has kLanes * kVector channels, whose filters it keeps in
// shared memory.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

template <int kTapCount, int kStepSize, int kDilationSize>
struct FilterAxis {
  static constexpr int kTaps = kTapCount, kStep = kStepSize, kDilation = kDilationSize;

  // Whether some tap of some pixel of a strip reads the input that far from the strip's first.
  static constexpr bool Reads(int offset, int strip) {
    for (int tap = 0; tap < kTaps; ++tap) {
      const int start = offset - tap * kDilation;
      if (start >= 0 && start % kStep == 0 && start / kStep < strip) return true;
    }
    return false;
  }
};

struct ImageAxis {
  int in, out, padding;
};

template <typename Format, typename Down, typename Across, int kChannels, int kVector, int kLanes,
          int kStrip, int kThreads, typename T>
void DepthwiseConv(const T* x, const T* w, T* out, int batch, ImageAxis height, ImageAxis width) {
  using Pixel = Vector<T, kVector>;
  using Floats = Vector<float, kVector>;
  constexpr int kTaps = Down::kTaps * Across::kTaps;
  constexpr int kOwnChannels = kLanes * kVector;
  constexpr int kParts = (kChannels + kOwnChannels - 1) / kOwnChannels;
  constexpr int kSpan = (kStrip - 1) * Across::kStep + (Across::kTaps - 1) * Across::kDilation + 1;
  const int first_channel = blockIdx.x % kParts * kOwnChannels;
  const int lane = threadIdx.x % kLanes;
  const int channel = first_channel + lane * kVector;
  const U32 strips = (width.out + kStrip - 1) / kStrip;
  const U32 strip = blockIdx.x / kParts * (kThreads / kLanes) + threadIdx.x / kLanes;
  const int first_column = strip % strips * kStrip;
  const int row = strip / strips % height.out;
  const int image = strip / strips / height.out;

  // No kernel writes the filters, so this overlaps the end of the previous one.
  __shared__ Floats filters[kTaps][kLanes + 1];
  const int own_weights = min(kOwnChannels, kChannels - first_channel) * kTaps;
  for (int i = threadIdx.x; i < own_weights; i += kThreads) {
    filters[i % kTaps][i / kTaps / kVector].lane[i / kTaps % kVector] =
        Format::Decode(w[first_channel * kTaps + i]);
  }
  AwaitPreviousKernel();
  __syncthreads();
  if (threadIdx.x >= kThreads / kLanes * kLanes || channel >= kChannels || image >= batch) return;

  float sums[kStrip][kVector] = {};
  const int left = first_column * Across::kStep - width.padding;
#pragma unroll(Down::kTaps <= 3 ? Down::kTaps : 1)
  for (int down = 0; down < Down::kTaps; ++down) {
    const int y = row * Down::kStep - height.padding + down * Down::kDilation;
    const T* const first =
        x + ((static_cast<I64>(image) * height.in + y) * width.in + left) * kChannels + channel;
    const int columns = y >= 0 && y < height.in ? width.in : 0;
    float inputs[kSpan][kVector];
#pragma unroll
    for (int offset = 0; offset < kSpan; ++offset) {
      if (!Across::Reads(offset, kStrip)) continue;
      const Pixel pixel = LoadIf(static_cast<U32>(left + offset) < columns,
                                 reinterpret_cast<const Pixel*>(first + offset * kChannels));
#pragma unroll
      for (int i = 0; i < kVector; ++i) inputs[offset][i] = Format::Decode(pixel.lane[i]);
    }
#pragma unroll
    for (int tap = 0; tap < Across::kTaps; ++tap) {
      const Floats weights = filters[down * Across::kTaps + tap][lane];
#pragma unroll
      for (int i = 0; i < kStrip * kVector; ++i) {
        const int offset = i / kVector * Across::kStep + tap * Across::kDilation;
        sums[i / kVector][i % kVector] += inputs[offset][i % kVector] * weights.lane[i % kVector];
      }
    }
  }

  T* const first =
      out + ((static_cast<I64>(image) * height.out + row) * width.out + first_column) * kChannels +
      channel;
#pragma unroll
  for (int column = 0; column < kStrip; ++column) {
    Pixel pixel;
#pragma unroll
    for (int i = 0; i < kVector; ++i) pixel.lane[i] = Format::Encode(sums[column][i]);
    if (first_column + column < width.out)
      *reinterpret_cast<Pixel*>(first + column * kChannels) = pixel;
  }
}
