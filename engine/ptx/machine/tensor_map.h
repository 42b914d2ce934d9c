// What cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col describe, for an interpreted GPU.

#ifndef ENGINE_PTX_MACHINE_TENSOR_MAP_H_
#define ENGINE_PTX_MACHINE_TENSOR_MAP_H_

#include <array>
#include <cstdint>

#include "absl/status/status.h"

namespace gauntlet::ptx {

// Along one axis of an image, windows start `step` apart, from `lower` up to the last pixel plus
// `upper`.
struct WindowStarts {
  int16_t lower = 0, upper = 0, step = 0;
};

// Axes are listed from the innermost. Elements are not interleaved, and read as zero out of bounds.
struct TiledTensor {
  void* address = nullptr;
  int element_bytes = 0;
  int rank = 0;
  std::array<uint64_t, 5> sizes{};
  std::array<uint64_t, 4> byte_strides{};  // of the axes after the first
  std::array<uint32_t, 5> box{};           // what one copy moves
  int swizzle_bytes = 0;                   // 0, 32, 64 or 128
  // In im2col mode, for each axis between the channels and the batch. The box then counts channels
  // and windows.
  std::array<WindowStarts, 3> windows{};

  bool is_im2col() const { return windows[0].step != 0; }
};

inline constexpr int kTensorMapBytes = 128;

// Writes kTensorMapBytes at `map`, or fails with the rule of the driver's that `tensor` breaks.
absl::Status EncodeTensorMap(const TiledTensor& tensor, void* map);

// False if EncodeTensorMap did not write these bytes.
bool DecodeTensorMap(const void* map, TiledTensor& tensor);

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_TENSOR_MAP_H_
