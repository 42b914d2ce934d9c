// NVIDIA's cudnn-frontend, made to call a device's table of functions. It can then run on an
// interpreted GPU, and no program needs cuDNN or the CUDA runtime to start.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_REDIRECTED_FRONTEND_H_
#define ENGINE_BACKENDS_CUDA_EXEC_REDIRECTED_FRONTEND_H_

#include <string_view>
#include <utility>

#include "engine/backends/cuda/device/cudnn_api.h"

// The linker must not merge this copy with a user's own, which calls the library directly.
#define cudnn_frontend gauntlet_cudnn_frontend  // NOLINT(readability-identifier-naming)
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#define NV_CUDNN_DISABLE_EXCEPTION
#define NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING

namespace gauntlet::cuda {

// While it lives, the front end calls `api` from this thread. Its destructors need one too.
class FrontendScope {
 public:
  explicit FrontendScope(const Cudnn& api) : outer_(std::exchange(current_, &api)) {}
  FrontendScope(const FrontendScope&) = delete;
  FrontendScope& operator=(const FrontendScope&) = delete;
  ~FrontendScope() { current_ = outer_; }

  static const Cudnn& api() { return *current_; }

 private:
  static inline thread_local const Cudnn* current_ = nullptr;
  const Cudnn* const outer_;
};

}  // namespace gauntlet::cuda

namespace cudnn_frontend {

// The front end looks each function up once, by name, and finds this dlsym before the system's.
// It gets a function that forwards to the table of the current scope.
inline void* dlsym(void* /*library*/, std::string_view name) {
#define GAUNTLET_FORWARD(function)                                        \
  if (name == #function) {                                                \
    const decltype(&::function) forward = [](auto... arguments) {         \
      return gauntlet::cuda::FrontendScope::api().function(arguments...); \
    };                                                                    \
    return reinterpret_cast<void*>(forward);                              \
  }
  GAUNTLET_CUDNN_FUNCTIONS(GAUNTLET_FORWARD)
  return nullptr;
}

inline void* cudnn_dlhandle = nullptr;

}  // namespace cudnn_frontend

#include "cudnn_frontend.h"

#endif  // ENGINE_BACKENDS_CUDA_EXEC_REDIRECTED_FRONTEND_H_
