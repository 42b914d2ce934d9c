#include "engine/ptx/machine/tensor_map.h"

#include <algorithm>
#include <cstring>

#include "engine/types/status.h"

namespace gauntlet::ptx {
namespace {

constexpr uint32_t kSeal = 0x70616D74;

// A TiledTensor in fewer bytes.
struct Encoded {
  void* address;
  std::array<uint64_t, 5> sizes;
  std::array<uint64_t, 4> byte_strides;
  std::array<uint32_t, 5> box;
  uint32_t seal;
  std::array<WindowStarts, 3> windows;
  uint8_t element_bytes, rank, swizzle_bytes;
};
static_assert(sizeof(Encoded) <= kTensorMapBytes);

absl::Status CheckWindows(const TiledTensor& tensor) {
  if (tensor.rank < 3) return EngineBug("it has windows, and fewer than 3 axes");
  if (tensor.box[1] == 0 || tensor.box[1] > 1024)
    return EngineBug("it does not copy from 1 to 1024 windows");
  // The corners of all axes share 16 bits.
  const int limit = 1 << (16 / (tensor.rank - 2) - 1);
  for (int axis = 1; axis + 1 < tensor.rank; ++axis) {
    const WindowStarts& starts = tensor.windows[axis - 1];
    if (std::min(starts.lower, starts.upper) < -limit ||
        std::max(starts.lower, starts.upper) >= limit)
      return EngineBug("a corner along axis ", axis, " is not from ", -limit, " to ", limit - 1);
    if (starts.step < 1 || starts.step > 8)
      return EngineBug("the step along axis ", axis, " is not from 1 to 8");
    if (static_cast<int64_t>(tensor.sizes[axis]) + starts.upper <= starts.lower)
      return EngineBug("no window starts along axis ", axis);
  }
  return absl::OkStatus();
}

absl::Status CheckRules(const TiledTensor& tensor) {
  if (tensor.rank < 1 || tensor.rank > 5) return EngineBug("its rank is not from 1 to 5");
  if (reinterpret_cast<uintptr_t>(tensor.address) % 16 != 0)
    return EngineBug("its address is not a multiple of 16");
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.sizes[axis] == 0 || tensor.sizes[axis] > uint64_t{1} << 32)
      return EngineBug("the size of axis ", axis, " is not from 1 to 2^32");
    if ((axis == 0 || !tensor.is_im2col()) && (tensor.box[axis] == 0 || tensor.box[axis] > 256))
      return EngineBug("the box along axis ", axis, " is not from 1 to 256");
    if (axis > 0 && (tensor.byte_strides[axis - 1] % 16 != 0 ||
                     tensor.byte_strides[axis - 1] >= uint64_t{1} << 40))
      return EngineBug("the stride of axis ", axis, " is not a multiple of 16 below 2^40");
  }
  const int row_bytes = static_cast<int>(tensor.box[0]) * tensor.element_bytes;
  if (row_bytes % 16 != 0) return EngineBug("a row of its box is not a multiple of 16 bytes");
  if (tensor.swizzle_bytes > 0 && row_bytes > tensor.swizzle_bytes)
    return EngineBug("a row of its box is longer than the swizzle");
  return tensor.is_im2col() ? CheckWindows(tensor) : absl::OkStatus();
}

}  // namespace

absl::Status EncodeTensorMap(const TiledTensor& tensor, void* map) {
  ABSL_RETURN_IF_ERROR(At("a tensor map", CheckRules(tensor)));
  const Encoded encoded{tensor.address,
                        tensor.sizes,
                        tensor.byte_strides,
                        tensor.box,
                        kSeal,
                        tensor.windows,
                        static_cast<uint8_t>(tensor.element_bytes),
                        static_cast<uint8_t>(tensor.rank),
                        static_cast<uint8_t>(tensor.swizzle_bytes)};
  std::memset(map, 0, kTensorMapBytes);
  std::memcpy(map, &encoded, sizeof(encoded));
  return absl::OkStatus();
}

bool DecodeTensorMap(const void* map, TiledTensor& tensor) {
  Encoded encoded;
  std::memcpy(&encoded, map, sizeof(encoded));
  tensor = {encoded.address,      encoded.element_bytes, encoded.rank,          encoded.sizes,
            encoded.byte_strides, encoded.box,           encoded.swizzle_bytes, encoded.windows};
  return encoded.seal == kSeal;
}

}  // namespace gauntlet::ptx
