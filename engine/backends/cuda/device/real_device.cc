#include "engine/backends/cuda/device/real_device.h"

#include <cstring>
#include <string_view>

#include "engine/backends/cuda/device/real_libraries.h"
#include "engine/backends/cuda/device/trace_range.h"
#include "engine/backends/cuda/libraries/shared_library.h"
#include "engine/plan/arena.h"

namespace gauntlet::cuda {
namespace {

// clang-format off
#define GAUNTLET_DRIVER_FUNCTIONS(X)                                                             \
  X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGet) X(cuDevicePrimaryCtxRetain)               \
  X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo)              \
  X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync)  \
  X(cuMemsetD8Async) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize)                 \
  X(cuStreamWaitEvent) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuEventCreate)            \
  X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) X(cuEventElapsedTime)                 \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute)             \
  X(cuLaunchKernelEx) X(cuGraphInstantiate) X(cuGraphExecUpdate) X(cuGraphLaunch)                \
  X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuTensorMapEncodeTiled) X(cuCtxSynchronize)          \
  X(cuTensorMapEncodeIm2col)                                                                     \
  X(cuStreamGetId) X(cuStreamIsCapturing)
// clang-format on

struct Driver : SharedLibrary {
  Driver() : SharedLibrary("libcuda.so.1", "install NVIDIA's driver, release 580 or later") {
    GAUNTLET_DRIVER_FUNCTIONS(GAUNTLET_BIND_FUNCTION)
  }
  GAUNTLET_DRIVER_FUNCTIONS(GAUNTLET_DECLARE_FUNCTION)

  absl::Status Check(CUresult result, std::string_view doing) const {
    if (result == CUDA_SUCCESS) return absl::OkStatus();
    const char* name = "an unknown CUDA error";
    const char* text = "";
    cuGetErrorName(result, &name);
    cuGetErrorString(result, &text);
    return {result == CUDA_ERROR_OUT_OF_MEMORY ? absl::StatusCode::kResourceExhausted
                                               : absl::StatusCode::kUnavailable,
            absl::StrCat(doing, ": ", name == nullptr ? "CUDA error" : name, " (",
                         text == nullptr ? "" : text, ")")};
  }
};

CUdeviceptr AddressOf(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

class RealDevice : public Device {
 public:
  RealDevice(const Driver& driver, CUcontext context, const ProbedGpu& gpu,
             std::shared_ptr<Reporter> reporter, std::shared_ptr<Allocator> allocator)
      : Device(gpu.target.architecture.compute_capability, std::move(reporter)),
        driver_(driver),
        context_(context),
        ordinal_(gpu.ordinal),
        allocator_(std::move(allocator)) {}

  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) const override {
    bytes = AlignedBytes(bytes);
    if (allocator_ != nullptr) return AllocateFromPool(bytes);
    CUdeviceptr address = 0;
    const CUresult result = driver_.cuMemAlloc(&address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return OutOfMemory(bytes);
    ABSL_RETURN_IF_ERROR(driver_.Check(result, "allocating GPU memory"));
    reporter().AddMemory(bytes);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver API gives addresses as integers.
    return Own(reinterpret_cast<void*>(address), [this, bytes](void* memory) {
      driver_.cuMemFree(AddressOf(memory));
      reporter().AddMemory(-bytes);
    });
  }

  absl::StatusOr<std::shared_ptr<void>> AllocatePinned(int64_t bytes) const override {
    void* memory = nullptr;
    ABSL_RETURN_IF_ERROR(
        driver_.Check(driver_.cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP),
                      "allocating pinned memory"));
    std::memset(memory, 0, bytes);
    return Own(memory, driver_.cuMemFreeHost);
  }

  std::optional<MemoryInfo> memory_info() const override {
    size_t free = 0;
    size_t total = 0;
    if (driver_.cuMemGetInfo(&free, &total) != CUDA_SUCCESS) return std::nullopt;
    return MemoryInfo{static_cast<int64_t>(free), static_cast<int64_t>(total)};
  }

  absl::Status Copy(Argument from, Argument to, int64_t bytes, CUstream stream) const override {
    if (bytes == 0) return absl::OkStatus();
    if (from.on_device == to.on_device) {
      return driver_.Check(
          driver_.cuMemcpyAsync(AddressOf(to.data), AddressOf(from.data), bytes, stream),
          "copying");
    }
    if (to.on_device) {
      return driver_.Check(driver_.cuMemcpyHtoDAsync(AddressOf(to.data), from.data, bytes, stream),
                           "copying to the GPU");
    }
    return driver_.Check(driver_.cuMemcpyDtoHAsync(to.data, AddressOf(from.data), bytes, stream),
                         "copying from the GPU");
  }

  absl::Status Fill(void* memory, uint8_t byte, int64_t bytes, CUstream stream) const override {
    if (bytes == 0) return absl::OkStatus();
    return driver_.Check(driver_.cuMemsetD8Async(AddressOf(memory), byte, bytes, stream),
                         "filling GPU memory");
  }

  absl::StatusOr<Owned<CUstream>> NewStream() const override {
    CUstream stream = nullptr;
    ABSL_RETURN_IF_ERROR(driver_.Check(driver_.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING),
                                       "creating a stream"));
    return Own(stream, driver_.cuStreamDestroy);
  }

  absl::StatusOr<uint64_t> IdOf(CUstream stream) const override {
    unsigned long long id = 0;
    ABSL_RETURN_IF_ERROR(driver_.Check(driver_.cuStreamGetId(stream, &id), "naming the stream"));
    return id;
  }

  absl::StatusOr<Owned<CUevent>> NewEvent() const override {
    return NewEventWith(CU_EVENT_DISABLE_TIMING);
  }

  absl::Status Record(CUevent event, CUstream stream) const override {
    return driver_.Check(driver_.cuEventRecord(event, stream), "running");
  }

  absl::Status OrderAfter(CUevent event, CUstream stream) const override {
    return driver_.Check(driver_.cuStreamWaitEvent(stream, event, 0), "ordering streams");
  }

  absl::Status Await(CUevent event) const override {
    return driver_.Check(driver_.cuEventSynchronize(event), "running");
  }

  absl::Status Await(CUstream stream) const override {
    return driver_.Check(driver_.cuStreamSynchronize(stream), "waiting for the stream");
  }

  absl::StatusOr<LoadedKernel> LoadKernel(const KernelImage& image) const override {
    const std::string doing = "loading the kernel " + image.name;
    CUmodule module = nullptr;
    ABSL_RETURN_IF_ERROR(
        driver_.Check(driver_.cuModuleLoadData(&module, image.code.c_str()), doing));
    // A call that is still running may be the kernel's last user.
    const auto unload = [this](CUmodule unused) {
      driver_.cuCtxSynchronize();
      driver_.cuModuleUnload(unused);
    };
    LoadedKernel kernel{.module = Own(module, unload)};
    ABSL_RETURN_IF_ERROR(driver_.Check(
        driver_.cuModuleGetFunction(&kernel.function, module, image.name.c_str()), doing));
    if (image.shared_bytes > 0) {
      ABSL_RETURN_IF_ERROR(
          driver_.Check(driver_.cuFuncSetAttribute(kernel.function,
                                                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                   static_cast<int>(image.shared_bytes)),
                        doing));
    }
    return kernel;
  }

  absl::Status LaunchKernel(const LoadedKernel& kernel, const Grid& grid,
                            std::span<void*> parameters,
                            std::span<const uint32_t> /*parameter_bytes*/,
                            CUstream stream) const override {
    CUlaunchAttribute early_start{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    early_start.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config{.gridDimX = grid.blocks,
                                .gridDimY = grid.block_rows,
                                .gridDimZ = 1,
                                .blockDimX = grid.threads,
                                .blockDimY = 1,
                                .blockDimZ = 1,
                                .sharedMemBytes = grid.shared_bytes,
                                .hStream = stream,
                                .attrs = &early_start,
                                .numAttrs = kernel.starts_early ? 1U : 0U};
    return driver_.Check(
        driver_.cuLaunchKernelEx(&config, kernel.function, parameters.data(), nullptr),
        "launching a kernel");
  }

  absl::Status EncodeTensorMap(const TiledTensor& tensor, void* address,
                               CUtensorMap& map) const override {
    const auto encode = [&](auto function, auto... box) {
      return driver_.Check(
          function(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, tensor.rank, address, tensor.sizes.data(),
                   tensor.byte_strides.data(), box..., tensor.steps.data(),
                   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "describing a tensor");
    };
    if (!tensor.has_windows) return encode(driver_.cuTensorMapEncodeTiled, tensor.box.data());
    return encode(driver_.cuTensorMapEncodeIm2col, tensor.lower.data(), tensor.upper.data(),
                  tensor.box[0], tensor.box[1]);
  }

  absl::StatusOr<Owned<CUgraph>> Capture(CUstream stream, Enqueuer enqueue) const override {
    const TraceRange range("capture graph");
    CUgraph graph = nullptr;
    absl::Status status;
    {
      const absl::ReaderMutexLock lock(CaptureLock());
      // Relaxed, as libraries load their kernels on first use, and other threads may allocate
      // meanwhile.
      ABSL_RETURN_IF_ERROR(
          driver_.Check(driver_.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED),
                        "starting a capture"));
      status = enqueue();
      status.Update(driver_.Check(driver_.cuStreamEndCapture(stream, &graph), "ending a capture"));
    }
    const Owned<CUgraph> owned = graph == nullptr ? nullptr : Own(graph, driver_.cuGraphDestroy);
    ABSL_RETURN_IF_ERROR(status);
    return owned;
  }

  absl::StatusOr<bool> IsBeingCaptured(CUstream stream) const override {
    if (stream == nullptr) return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    ABSL_RETURN_IF_ERROR(
        driver_.Check(driver_.cuStreamIsCapturing(stream, &status), "examining the stream"));
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  absl::StatusOr<Owned<CUgraphExec>> Instantiate(CUgraph graph) const override {
    CUgraphExec executable = nullptr;
    ABSL_RETURN_IF_ERROR(
        driver_.Check(driver_.cuGraphInstantiate(&executable, graph, 0), "instantiating a graph"));
    return Own(executable, driver_.cuGraphExecDestroy);
  }

  bool Update(CUgraphExec executable, CUgraph graph) const override {
    CUgraphExecUpdateResultInfo why_not{};
    return driver_.cuGraphExecUpdate(executable, graph, &why_not) == CUDA_SUCCESS;
  }

  absl::Status LaunchGraph(CUgraphExec executable, CUstream stream) const override {
    return driver_.Check(driver_.cuGraphLaunch(executable, stream), "launching a graph");
  }

  absl::StatusOr<double> Time(CUstream stream, int repeats, Enqueuer enqueue) const override {
    // Through a graph, so that the host's speed plays no part.
    const auto enqueue_all = [&]() -> absl::Status {
      for (int i = 0; i < repeats; ++i) ABSL_RETURN_IF_ERROR(enqueue());
      return absl::OkStatus();
    };
    ABSL_ASSIGN_OR_RETURN(const Owned<CUgraph> graph, Capture(stream, enqueue_all));
    ABSL_ASSIGN_OR_RETURN(const Owned<CUgraphExec> executable, Instantiate(graph.get()));
    ABSL_ASSIGN_OR_RETURN(const Owned<CUevent> start, NewEventWith(CU_EVENT_DEFAULT));
    ABSL_ASSIGN_OR_RETURN(const Owned<CUevent> end, NewEventWith(CU_EVENT_DEFAULT));
    float milliseconds = 0;
    for (const CUresult result :
         {repeats > 1 ? driver_.cuGraphLaunch(executable.get(), stream) : CUDA_SUCCESS,
          driver_.cuEventRecord(start.get(), stream),
          driver_.cuGraphLaunch(executable.get(), stream), driver_.cuEventRecord(end.get(), stream),
          driver_.cuEventSynchronize(end.get()),
          driver_.cuEventElapsedTime(&milliseconds, start.get(), end.get())}) {
      ABSL_RETURN_IF_ERROR(driver_.Check(result, "timing"));
    }
    return milliseconds * 1e-3 / repeats;
  }

  absl::StatusOr<const CublasLt*> cublaslt() const override { return OpenCublasLt(); }
  absl::StatusOr<const Cudnn*> cudnn() const override { return OpenCudnn(); }
  absl::StatusOr<const Cusparse*> cusparse() const override { return OpenCusparse(); }
  absl::StatusOr<const CusparseLt*> cusparselt() const override { return OpenCusparseLt(); }

 private:
  void Enter() const override { driver_.cuCtxPushCurrent(context_); }

  void Leave() const override {
    CUcontext popped = nullptr;
    driver_.cuCtxPopCurrent(&popped);
  }

  absl::StatusOr<std::shared_ptr<void>> AllocateFromPool(int64_t bytes) const {
    void* const block = allocator_->Allocate(bytes, ordinal_);
    if (block == nullptr) return OutOfMemory(bytes);
    reporter().AddMemory(bytes);
    std::shared_ptr<void> memory = Own(block, [this, bytes](void* unused) {
      driver_.cuCtxSynchronize();
      allocator_->Free(unused);
      reporter().AddMemory(-bytes);
    });
    if (reinterpret_cast<uintptr_t>(block) % kBufferAlignment != 0)
      return BadInput("the allocator gave memory that is not aligned to ", kBufferAlignment);
    // The block's last user may still be running on some stream.
    const absl::MutexLock lock(CaptureLock());
    ABSL_RETURN_IF_ERROR(driver_.Check(driver_.cuCtxSynchronize(), "allocating GPU memory"));
    return memory;
  }

  absl::StatusOr<Owned<CUevent>> NewEventWith(unsigned flags) const {
    CUevent event = nullptr;
    ABSL_RETURN_IF_ERROR(driver_.Check(driver_.cuEventCreate(&event, flags), "creating an event"));
    return Own(event, driver_.cuEventDestroy);
  }

  const Driver& driver_;
  const CUcontext context_;
  const int ordinal_;
  const std::shared_ptr<Allocator> allocator_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Device>> OpenRealDevice(const ProbedGpu& gpu,
                                                             std::shared_ptr<Reporter> reporter,
                                                             std::shared_ptr<Allocator> allocator) {
  ABSL_ASSIGN_OR_RETURN(const Driver* driver, Open<Driver>());
  CUdevice device = 0;
  CUcontext context = nullptr;
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuDeviceGet(&device, gpu.ordinal), "opening the GPU"));
  // Never released: making the context again would cost each later model a third of a second.
  ABSL_RETURN_IF_ERROR(
      driver->Check(driver->cuDevicePrimaryCtxRetain(&context, device), "opening the GPU"));
  return std::make_shared<RealDevice>(*driver, context, gpu, std::move(reporter),
                                      std::move(allocator));
}

}  // namespace gauntlet::cuda
