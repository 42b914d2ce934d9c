// Memory that the caller owns.

#ifndef ENGINE_TYPES_TENSOR_REF_H_
#define ENGINE_TYPES_TENSOR_REF_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/types/tensor.h"

namespace gauntlet {

// A dense, row-major array, aligned to its elements. An input is only read.
struct TensorRef {
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  void* data = nullptr;
  bool on_device = false;  // for gpu=cpu, the device is the host

  static TensorRef Of(const Tensor& tensor) {
    return {tensor.dtype(), tensor.shape(),
            const_cast<void*>(tensor.data())};  // NOLINT(*-const-cast)
  }
};

// Memory on the model's device, for callers with no CUDA code of their own. Copies share it.
struct DeviceTensor : TensorRef {
  std::shared_ptr<void> owner;
};

// The value of one of LoadOptions::weight_inputs.
struct SharedWeight {
  TensorRef ref;
  // Must differ whenever the contents at this address do.
  uint64_t version = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_TENSOR_REF_H_
