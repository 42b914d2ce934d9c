#include "suites/instructions/hardware.h"

#include <array>
#include <bit>

#include "absl/cleanup/cleanup.h"
#include "cuda.h"
#include "engine/backends/cuda/libraries/shared_library.h"
#include "engine/types/status.h"

namespace gauntlet::instructions {
namespace {

// clang-format off
#define GAUNTLET_TRIAL_FUNCTIONS(X)                                                          \
  X(cuInit) X(cuDeviceGet) X(cuDeviceGetName) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) \
  X(cuGetErrorName) X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction)           \
  X(cuMemAlloc) X(cuMemFree) X(cuMemsetD8) X(cuMemcpyHtoD) X(cuMemcpyDtoH)                   \
  X(cuTensorMapEncodeTiled) X(cuTensorMapEncodeIm2col) X(cuLaunchKernel)

struct Driver : cuda::SharedLibrary {
  Driver() : SharedLibrary("libcuda.so.1", "install NVIDIA's driver") {
    GAUNTLET_TRIAL_FUNCTIONS(GAUNTLET_BIND_FUNCTION)
  }
  GAUNTLET_TRIAL_FUNCTIONS(GAUNTLET_DECLARE_FUNCTION)

  absl::Status Check(CUresult result) const {
    const char* name = "an unknown error";
    cuGetErrorName(result, &name);
    return result == CUDA_SUCCESS ? absl::OkStatus() : MachineFailure(name);
  }
};
// clang-format on

absl::StatusOr<CUdevice> EnterFirstGpu(const Driver& driver) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  ABSL_RETURN_IF_ERROR(driver.Check(driver.cuInit(0)));
  ABSL_RETURN_IF_ERROR(driver.Check(driver.cuDeviceGet(&device, 0)));
  ABSL_RETURN_IF_ERROR(driver.Check(driver.cuDevicePrimaryCtxRetain(&context, device)));
  ABSL_RETURN_IF_ERROR(driver.Check(driver.cuCtxSetCurrent(context)));
  return device;
}

absl::StatusOr<CUmodule> Assemble(const Driver& driver, const std::string& ptx) {
  std::array<char, 1024> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), std::bit_cast<void*>(log.size())};
  CUmodule module = nullptr;
  const absl::Status status = driver.Check(driver.cuModuleLoadDataEx(
      &module, ptx.c_str(), options.size(), options.data(), values.data()));
  ABSL_RETURN_IF_ERROR(At(log.data(), status));
  return module;
}

absl::Status Encode(const Driver& driver, const ptx::TiledTensor& tensor, CUtensorMap& map) {
  std::array<cuuint32_t, 5> steps = {1, 1, 1, 1, 1};
  const auto swizzle =
      static_cast<CUtensorMapSwizzle>(std::bit_width<unsigned>(tensor.swizzle_bytes / 32));
  const auto encode = [&](auto function, auto... box) {
    return driver.Check(function(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, tensor.rank, tensor.address, tensor.sizes.data(),
        tensor.byte_strides.data(), box..., steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  };
  if (!tensor.is_im2col()) return encode(driver.cuTensorMapEncodeTiled, tensor.box.data());
  std::array<int, 3> lower{};
  std::array<int, 3> upper{};
  for (int axis = 0; axis + 2 < tensor.rank; ++axis) {
    lower[axis] = tensor.windows[axis].lower;
    upper[axis] = tensor.windows[axis].upper;
    steps[axis + 1] = tensor.windows[axis].step;
  }
  return encode(driver.cuTensorMapEncodeIm2col, lower.data(), upper.data(), tensor.box[0],
                tensor.box[1]);
}

}  // namespace

absl::StatusOr<std::string> NameOfGpu() {
  ABSL_ASSIGN_OR_RETURN(const Driver* driver, cuda::Open<Driver>());
  ABSL_ASSIGN_OR_RETURN(const CUdevice device, EnterFirstGpu(*driver));
  std::array<char, 256> name{};
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuDeviceGetName(name.data(), name.size(), device)));
  return name.data();
}

absl::StatusOr<Operands> RunOnGpu(const Trial& trial) {
  ABSL_ASSIGN_OR_RETURN(const Driver* driver, cuda::Open<Driver>());
  ABSL_RETURN_IF_ERROR(EnterFirstGpu(*driver).status());
  ABSL_ASSIGN_OR_RETURN(CUmodule module, Assemble(*driver, trial.ptx));
  const absl::Cleanup unload = [&] { driver->cuModuleUnload(module); };
  CUfunction kernel = nullptr;
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuModuleGetFunction(&kernel, module, kKernelName)));

  const size_t input_bytes = 8 * trial.inputs.size();
  const size_t result_bytes = 8 * trial.result_count();
  const int cases = trial.form->cases;
  const size_t all_bytes = input_bytes + result_bytes + size_t{kOwnBytesOfThread} * cases;
  CUdeviceptr inputs = 0;
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuMemAlloc(&inputs, all_bytes)));
  const absl::Cleanup free = [&] { driver->cuMemFree(inputs); };
  CUdeviceptr results = inputs + input_bytes;
  CUdeviceptr own = results + result_bytes;
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuMemsetD8(inputs, 0, all_bytes)));
  ABSL_RETURN_IF_ERROR(
      driver->Check(driver->cuMemcpyHtoD(inputs, trial.inputs.data(), input_bytes)));
  CUtensorMap map{};
  if (trial.form->box.rank > 0) {
    ABSL_RETURN_IF_ERROR(Encode(*driver, trial.TensorAt(std::bit_cast<void*>(inputs)), map));
  }

  std::array<void*, 4> parameters = {&inputs, &results, &own, &map};
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuLaunchKernel(
      kernel, cases / kThreads, 1, 1, kThreads, 1, 1, 0, nullptr, parameters.data(), nullptr)));
  Operands values(trial.result_count());
  ABSL_RETURN_IF_ERROR(driver->Check(driver->cuMemcpyDtoH(values.data(), results, result_bytes)));
  return values;
}

}  // namespace gauntlet::instructions
