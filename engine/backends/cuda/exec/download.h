// A copy to the host that nothing waits for until its bytes are wanted.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_DOWNLOAD_H_
#define ENGINE_BACKENDS_CUDA_EXEC_DOWNLOAD_H_

#include <cstdint>
#include <memory>

#include "engine/backends/cuda/device/device.h"

namespace gauntlet::cuda {

// It goes through pinned memory. For any other host memory, the driver waits for the stream.
class Download {
 public:
  // Replaces any unfinished copy.
  absl::Status Start(const Device& device, const void* from, void* to, int64_t bytes,
                     CUstream stream);
  // Does nothing if none is under way.
  absl::Status Finish(const Device& device);

 private:
  std::shared_ptr<void> pinned_;
  int64_t pinned_bytes_ = 0;
  Owned<CUevent> done_;
  void* to_ = nullptr;
  int64_t bytes_ = 0;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_DOWNLOAD_H_
