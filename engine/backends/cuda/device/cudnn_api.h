// The functions of cuDNN that the engine calls, itself or through cudnn-frontend.

#ifndef ENGINE_BACKENDS_CUDA_DEVICE_CUDNN_API_H_
#define ENGINE_BACKENDS_CUDA_DEVICE_CUDNN_API_H_

#include "cudnn.h"
#include "engine/backends/cuda/libraries/shared_library.h"

namespace gauntlet::cuda {

// clang-format off
#define GAUNTLET_CUDNN_FUNCTIONS(X)                                                            \
  X(cudnnCreate) X(cudnnDestroy) X(cudnnGetVersion) X(cudnnGetErrorString)                     \
  X(cudnnGetLastErrorString) X(cudnnSetStream) X(cudnnGetStream)                               \
  X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) X(cudnnBackendSetAttribute) \
  X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)
// clang-format on

struct Cudnn {
  LibraryInfo info;
  GAUNTLET_CUDNN_FUNCTIONS(GAUNTLET_DECLARE_FUNCTION)
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_DEVICE_CUDNN_API_H_
