#include "engine/backends/cuda/lower/shared_library.h"

#include <dlfcn.h>
#include <link.h>

namespace gauntlet::cuda {

SharedLibrary::SharedLibrary(const char* file_name, std::string_view how_to_get)
    : handle_(dlopen(file_name, RTLD_LAZY)) {
  link_map* map = nullptr;
  if (handle_ == nullptr) {
    status_ = MachineFailure(dlerror(), "; ",
                             how_to_get);  // NOLINT(concurrency-mt-unsafe): per thread in glibc
  } else if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) {
    path_ = map->l_name;
  }
}

void* SharedLibrary::Find(const char* name) {
  if (!status_.ok()) return nullptr;
  void* function = dlsym(handle_, name);
  if (function == nullptr) status_ = MachineFailure(path_, " is too old: it has no ", name);
  return function;
}

}  // namespace gauntlet::cuda
