// All that the executor needs of a GPU. The driver implements it, and so does the interpreter.

#ifndef ENGINE_BACKENDS_CUDA_DEVICE_DEVICE_H_
#define ENGINE_BACKENDS_CUDA_DEVICE_DEVICE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "cuda.h"
#include "engine/backends/backend.h"
#include "engine/types/status.h"

namespace gauntlet::cuda {

struct CublasLt;
struct Cudnn;
struct Cusparse;
struct CusparseLt;

// Freeing memory or a library's handle may synchronize the whole device, which would ruin a capture
// under way on another thread. So captures take this lock shared, and frees take it exclusively. It
// guards no data. Only leaf locks may be taken under it.
absl::Mutex& CaptureLock();

inline Argument OnDevice(void* data) { return {.data = data, .on_device = true}; }

// A handle that is released when its last owner goes. Only the device that made it can read it.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

struct KernelImage {
  std::string name;
  std::string variant;       // for reports
  std::string code;          // a cubin or PTX
  int64_t shared_bytes = 0;  // the most dynamic shared memory that a launch will ask for
};

struct LoadedKernel {
  Owned<CUmodule> module;
  CUfunction function = nullptr;
  // It may start before the previous kernel ends, and waits for that by itself.
  bool starts_early = false;
};

struct Grid {
  uint32_t blocks = 1;
  uint32_t block_rows = 1;
  uint32_t threads = 1;
  uint32_t shared_bytes = 0;
};

// 16-bit elements, with their axes listed from the innermost. A copy moves one `box`, with the
// 128-byte swizzle and with zeros beyond the tensor.
struct TiledTensor {
  int rank = 4;
  std::array<uint64_t, 5> sizes{};
  std::array<uint64_t, 4> byte_strides{};
  std::array<uint32_t, 5> box{};

  // The tensor is a batch of images with their channels last, and a copy moves box[0] channels of
  // one pixel from each of box[1] successive windows. Along each axis of an image, windows start
  // `steps` apart, from `lower` up to the last pixel plus `upper`.
  bool has_windows = false;
  std::array<int, 3> lower{}, upper{};
  std::array<uint32_t, 5> steps = {1, 1, 1, 1, 1};  // by axis of the tensor
};

// The memory that one step of a plan may touch.
struct StepBounds {
  struct Buffer {
    std::string name;
    void* data = nullptr;
    std::optional<DType> dtype;  // none unless it is a buffer of the plan
    int64_t bytes = 0;
    int64_t spare_bytes = 0;  // after those, which may be read and mean nothing
    bool is_writable = false;
    bool is_weight = false;
    bool is_fresh = false;  // its contents are stale, left by an earlier buffer
  };
  std::string origin;  // the model's node
  std::string path;
  std::vector<Buffer> buffers;
};

// Thread-safe. It is always held by a shared_ptr.
class Device : public std::enable_shared_from_this<Device> {
 public:
  // Puts work on a stream.
  using Enqueuer = absl::FunctionRef<absl::Status()>;

  struct MemoryInfo {
    int64_t free_bytes = 0;
    int64_t total_bytes = 0;
  };

  Device(int compute_capability, std::shared_ptr<Reporter> reporter)
      : compute_capability_(compute_capability), reporter_(std::move(reporter)) {}
  virtual ~Device() = default;

  int compute_capability() const { return compute_capability_; }
  Reporter& reporter() const { return *reporter_; }

  // Makes the device this thread's current one for its lifetime. Everything below needs one.
  class Scope {
   public:
    explicit Scope(const Device& device) : device_(device) { device_.Enter(); }
    ~Scope() { device_.Leave(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Device& device_;
  };

  // `release` runs with this device current, from whichever thread drops the handle.
  template <typename Pointee, typename Release>
  std::shared_ptr<Pointee> Own(Pointee* handle, Release release) const {
    return std::shared_ptr<Pointee>(handle, [device = shared_from_this(), release](Pointee* owned) {
      const Scope scope(*device);
      const absl::MutexLock lock(CaptureLock());
      release(owned);
    });
  }

  // Freeing waits for the work that may still use the memory.
  virtual absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) const = 0;
  // Zeros in host memory, which kernels can write, and copies can reach without the host's help.
  virtual absl::StatusOr<std::shared_ptr<void>> AllocatePinned(int64_t bytes) const = 0;
  virtual std::optional<MemoryInfo> memory_info() const = 0;
  virtual absl::Status Copy(Argument from, Argument to, int64_t bytes, CUstream stream) const = 0;
  virtual absl::Status Fill(void* memory, uint8_t byte, int64_t bytes, CUstream stream) const = 0;

  virtual absl::StatusOr<Owned<CUstream>> NewStream() const = 0;
  // One handle, such as cudaStreamPerThread, may stand for several streams. An id does not.
  virtual absl::StatusOr<uint64_t> IdOf(CUstream stream) const = 0;
  virtual absl::StatusOr<Owned<CUevent>> NewEvent() const = 0;
  virtual absl::Status Record(CUevent event, CUstream stream) const = 0;
  virtual absl::Status OrderAfter(CUevent event, CUstream stream) const = 0;
  // These make the host wait.
  virtual absl::Status Await(CUevent event) const = 0;
  virtual absl::Status Await(CUstream stream) const = 0;

  virtual absl::StatusOr<LoadedKernel> LoadKernel(const KernelImage& image) const = 0;
  // `parameters` has the address of each one's value. All are read before this returns.
  virtual absl::Status LaunchKernel(const LoadedKernel& kernel, const Grid& grid,
                                    std::span<void*> parameters,
                                    std::span<const uint32_t> parameter_bytes,
                                    CUstream stream) const = 0;
  virtual absl::Status EncodeTensorMap(const TiledTensor& tensor, void* address,
                                       CUtensorMap& map) const = 0;

  // Records what `enqueue` puts on the stream, running none of it.
  virtual absl::StatusOr<Owned<CUgraph>> Capture(CUstream stream, Enqueuer enqueue) const = 0;
  virtual absl::StatusOr<bool> IsBeingCaptured(CUstream stream) const = 0;
  virtual absl::StatusOr<Owned<CUgraphExec>> Instantiate(CUgraph graph) const = 0;
  // False if the two graphs differ by more than their arguments.
  virtual bool Update(CUgraphExec executable, CUgraph graph) const = 0;
  virtual absl::Status LaunchGraph(CUgraphExec executable, CUstream stream) const = 0;
  // Seconds of the device's time for one run of `enqueue` on the stream, which must be idle.
  virtual absl::StatusOr<double> Time(CUstream stream, int repeats, Enqueuer enqueue) const = 0;

  virtual absl::StatusOr<const CublasLt*> cublaslt() const = 0;
  virtual absl::StatusOr<const Cudnn*> cudnn() const = 0;
  virtual absl::StatusOr<const Cusparse*> cusparse() const = 0;
  virtual absl::StatusOr<const CusparseLt*> cusparselt() const = 0;

  // These refuse a plan or a call that this device cannot run. A real GPU refuses none.
  virtual absl::Status Admit(const Plan& /*plan*/) const { return absl::OkStatus(); }
  virtual absl::Status Admit(const Plan& /*plan*/, const Call& /*call*/) const {
    return absl::OkStatus();
  }
  // Checks that the work which `enqueue` puts on the stream stays within `bounds`. A real GPU
  // cannot check that, and never asks for the bounds.
  virtual absl::Status Confine(CUstream /*stream*/, absl::FunctionRef<StepBounds()> /*bounds*/,
                               Enqueuer enqueue) const {
    return enqueue();
  }

 protected:
  // The error of an allocation of so many bytes that found no room.
  absl::Status OutOfMemory(int64_t bytes) const;

 private:
  virtual void Enter() const = 0;
  virtual void Leave() const = 0;

  const int compute_capability_;
  const std::shared_ptr<Reporter> reporter_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_DEVICE_DEVICE_H_
