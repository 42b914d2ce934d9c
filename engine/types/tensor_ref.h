// Memory that the caller owns.

#ifndef ENGINE_TYPES_TENSOR_REF_H_
#define ENGINE_TYPES_TENSOR_REF_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/types/tensor.h"

namespace gauntlet {

// A dense, row-major array, aligned to its elements. It owns no data: the caller keeps that valid
// until the work that uses it is done. The engine only reads an input, so calls on several threads
// may share one.
struct TensorRef {
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  void* data = nullptr;
  bool on_device = false;  // for gpu=cpu, the device is the host

  // The tensor, or a copy of it, must outlive the result.
  static TensorRef Of(const Tensor& tensor) {
    return {tensor.dtype(), tensor.shape(),
            const_cast<void*>(tensor.data())};  // NOLINT(*-const-cast)
  }
};

// Memory on the model's device, for callers with no CUDA code of their own. Copies share it, and
// the last one frees it, on any thread. A copy that is only a TensorRef does not keep it alive.
struct DeviceTensor : TensorRef {
  std::shared_ptr<void> owner;
};

// The value of one of LoadOptions::weight_inputs. CompiledModel::Share says how long it must live.
struct SharedWeight {
  TensorRef ref;
  // Must differ whenever the contents at this address do.
  uint64_t version = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_TENSOR_REF_H_
