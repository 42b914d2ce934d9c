// Element types and host tensors.

#ifndef ENGINE_TYPES_TENSOR_H_
#define ENGINE_TYPES_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gauntlet {

// Types narrower than a byte take one byte per element in memory. The values are ONNX's.
enum class DType : uint8_t {
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kBF16 = 16,
  kF8E4M3 = 17,
  kF8E4M3Fnuz = 18,
  kF8E5M2 = 19,
  kF8E5M2Fnuz = 20,
  kU4 = 21,
  kI4 = 22,
  kF4E2M1 = 23,
  kF8E8M0 = 24,
  kU2 = 25,
  kI2 = 26,
};

std::string_view DTypeName(DType dtype);
int64_t ElementBytes(DType dtype);

// A dense, row-major array in host memory. Copies share their storage, which is freed with the last
// of them. Pointers and spans into it are valid until then.
//
// Any number of threads may read a tensor at once. A write shows in every copy, and needs the
// caller's own synchronization.
class Tensor {
 public:
  // Holds nothing: f32[0].
  Tensor() = default;

  // Zero-filled. Fails if a size is negative or the memory cannot be had.
  static absl::StatusOr<Tensor> Zeros(DType dtype, std::vector<int64_t> shape);

  // Shares `storage`, which must hold the whole array and be aligned to its elements.
  static Tensor Wrap(DType dtype, std::vector<int64_t> shape, std::shared_ptr<void> storage);

  // The same storage under a shape with as many elements.
  Tensor Reshaped(std::vector<int64_t> shape) const;

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const;
  int64_t bytes() const { return size() * ElementBytes(dtype_); }
  const void* data() const { return storage_.get(); }
  void* mutable_data() { return storage_.get(); }

  // T must be as wide as the element type.
  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data()), static_cast<size_t>(size())};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(size())};
  }

 private:
  DType dtype_ = DType::kF32;
  std::vector<int64_t> shape_ = {0};
  std::shared_ptr<void> storage_;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_TENSOR_H_
