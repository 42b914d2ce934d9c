// A GPU of this machine, through NVIDIA's driver and libraries.

#ifndef ENGINE_BACKENDS_CUDA_DEVICE_REAL_DEVICE_H_
#define ENGINE_BACKENDS_CUDA_DEVICE_REAL_DEVICE_H_

#include <memory>

#include "engine/backends/cuda/device/device.h"
#include "engine/target/probe.h"
#include "engine/types/allocator.h"

namespace gauntlet::cuda {

// It uses the GPU's primary context, which is shared with the rest of the process. With a null
// `allocator`, memory comes from the driver.
absl::StatusOr<std::shared_ptr<const Device>> OpenRealDevice(const ProbedGpu& gpu,
                                                             std::shared_ptr<Reporter> reporter,
                                                             std::shared_ptr<Allocator> allocator);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_DEVICE_REAL_DEVICE_H_
