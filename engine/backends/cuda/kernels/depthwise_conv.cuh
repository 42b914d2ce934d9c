// A convolution in which each channel has a filter of its own, with the channels last. It has no
// sum over channels for tensor cores to take.
//
// A thread makes kVector channels of a strip of kStrip neighbouring pixels. For each row of the
// filter it loads the inputs under the whole strip once: with a width of 7 and a strip of 8, that
// is 14 loads for 56 products. Under a dilated filter, pixels share inputs if they are a dilation
// apart, so those make a strip. A block has kLanes * kVector channels, whose filters it keeps in
// shared memory.

#pragma once

#include "engine/backends/cuda/kernels/epilogue.cuh"
#include "engine/backends/cuda/kernels/shortcuts.cuh"
#include "engine/backends/cuda/kernels/windows.cuh"

// The inputs under a strip, counted in `kUnit` pixels from the first.
template <typename Across, int kStrip>
struct StripInputs {
  static constexpr int kUnit = Across::kStep == 1 ? Across::kDilation : 1;
  static constexpr int kTapDistance = Across::kDilation / kUnit;
  static constexpr int kSpan =
      (kStrip - 1) * Across::kStep + (Across::kTaps - 1) * kTapDistance + 1;

  static constexpr int Of(int pixel, int tap) { return pixel * Across::kStep + tap * kTapDistance; }

  static constexpr bool IsRead(int input) {
    for (int pixel = 0; pixel < kStrip; ++pixel) {
      const int rest = input - Of(pixel, 0);
      if (rest >= 0 && rest % kTapDistance == 0 && rest / kTapDistance < Across::kTaps) return true;
    }
    return false;
  }
};

// `lines` counts those of all the result's images. Shared memory holds each weight as a `Weight`:
// a float, or else a T.
template <typename Format, typename Deep, typename Down, typename Across, int kChannels,
          int kVector, int kLanes, int kStrip, int kThreads, typename Weight, typename T,
          typename Epilogue>
void DepthwiseConv(const T* x, const T* w, int lines, Windows<Deep, Down, Across> windows,
                   Epilogue epilogue) {
  using Codes = Vector<T, kVector>;
  constexpr bool kKeepsCodes = sizeof(Weight) < sizeof(float);
  constexpr int kFilterRows = Deep::kTaps * Down::kTaps;
  constexpr int kTaps = kFilterRows * Across::kTaps;
  constexpr int kOwnChannels = kLanes * kVector;
  constexpr int kParts = (kChannels + kOwnChannels - 1) / kOwnChannels;
  using Inputs = StripInputs<Across, kStrip>;
  constexpr int kUnit = Inputs::kUnit;
  const int first_channel = blockIdx.x % kParts * kOwnChannels;
  const int lane = threadIdx.x % kLanes;
  const int channel = first_channel + lane * kVector;
  const int width = windows.width.out;
  const U32 strips = (width + kStrip * kUnit - 1) / (kStrip * kUnit) * kUnit;
  const U32 strip = blockIdx.x / kParts * (kThreads / kLanes) + threadIdx.x / kLanes;
  const int first_column = strip % strips / kUnit * kUnit * kStrip + strip % strips % kUnit;
  const int line = strip / strips;

  // No kernel writes the filters, so this overlaps the end of the previous one.
  __shared__ Vector<Weight, kVector> filters[kTaps][kLanes + 1];
  constexpr int kAtOnce = kOwnChannels % 8 == 0 && kChannels % 8 == 0 ? 16 / sizeof(T) : kVector;
  const U32 own_weights = min(kOwnChannels, kChannels - first_channel) * kTaps;
#pragma unroll 4
  for (U32 first = threadIdx.x * kAtOnce; first < own_weights; first += kThreads * kAtOnce) {
    const auto codes =
        *reinterpret_cast<const Vector<T, kAtOnce>*>(w + first_channel * kTaps + first);
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      const U32 i = first + j;
      Weight& weight = filters[i % kTaps][i / kTaps / kVector].lane[i / kTaps % kVector];
      if constexpr (kKeepsCodes) {
        weight = codes.lane[j];
      } else {
        weight = Format::Decode(codes.lane[j]);
      }
    }
  }
  AwaitPreviousKernel();
  __syncthreads();
  if (threadIdx.x >= kThreads / kLanes * kLanes || channel >= kChannels || line >= lines ||
      first_column >= width)
    return;

  float sums[kStrip][kVector] = {};
  const Pixel corner = windows.CornerOf(line * width + first_column);
#pragma unroll(kTaps* kStrip <= 350 ? kFilterRows : 1)
  for (int row = 0; row < kFilterRows; ++row) {
    const Pixel offset = windows.OffsetOf(row * Across::kTaps);
    const Pixel start = {corner.image, corner.z + offset.z, corner.y + offset.y, 0};
    const T* const first =
        x + (static_cast<I64>(windows.IndexOf(start)) + corner.x) * kChannels + channel;
    const int columns = windows.IsInside(start, {}) ? windows.width.in : 0;
    float inputs[Inputs::kSpan][kVector];
#pragma unroll
    for (int across = 0; across < Inputs::kSpan; ++across) {
      if (!Inputs::IsRead(across)) continue;
      const Codes pixel =
          LoadIf(static_cast<U32>(corner.x + across * kUnit) < columns,
                 reinterpret_cast<const Codes*>(first + across * kUnit * kChannels));
#pragma unroll
      for (int i = 0; i < kVector; ++i) inputs[across][i] = Format::Decode(pixel.lane[i]);
    }
#pragma unroll
    for (int tap = 0; tap < Across::kTaps; ++tap) {
      const auto weights = filters[row * Across::kTaps + tap][lane];
#pragma unroll
      for (int i = 0; i < kStrip * kVector; ++i) {
        const int across = Inputs::Of(i / kVector, tap);
        float weight = weights.lane[i % kVector];
        if constexpr (kKeepsCodes) weight = Format::Decode(weights.lane[i % kVector]);
        float& sum = sums[i / kVector][i % kVector];
        sum = fmaf(inputs[across][i % kVector], weight, sum);
      }
    }
  }

  StartAllThenFinish<kStrip>([&](int i) {
    Codes pixel;
#pragma unroll
    for (int c = 0; c < kVector; ++c) pixel.lane[c] = Format::Encode(sums[i][c]);
    const int column = first_column + i * kUnit;
    const auto rest = epilogue(line * width + min(column, width - 1), channel / kVector);
    return [=] {
      if (column < width) rest(pixel);
    };
  });
}
