#include "engine/backends/cuda/exec/download.h"

#include <cstring>
#include <utility>

namespace gauntlet::cuda {

absl::Status Download::Start(const Device& device, const void* from, void* to, int64_t bytes,
                             CUstream stream) {
  bytes_ = 0;
  if (done_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(done_, device.NewEvent());
  }
  if (bytes > pinned_bytes_) {
    ABSL_RETURN_IF_ERROR(device.Await(done_.get()));
    ABSL_ASSIGN_OR_RETURN(pinned_, device.AllocatePinned(bytes));
    pinned_bytes_ = bytes;
  }
  ABSL_RETURN_IF_ERROR(
      device.Copy(OnDevice(const_cast<void*>(from)), {pinned_.get()}, bytes, stream));
  ABSL_RETURN_IF_ERROR(device.Record(done_.get(), stream));
  to_ = to;
  bytes_ = bytes;
  return absl::OkStatus();
}

absl::Status Download::Finish(const Device& device) {
  const int64_t bytes = std::exchange(bytes_, 0);
  if (bytes == 0) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(device.Await(done_.get()));
  std::memcpy(to_, pinned_.get(), bytes);
  return absl::OkStatus();
}

}  // namespace gauntlet::cuda
