#include "engine/backends/cuda/libraries/shared_library.h"

#include <dlfcn.h>

#include "engine/backends/cuda/libraries/open_library.h"

namespace gauntlet::cuda {

SharedLibrary::SharedLibrary(const char* file_name, std::string_view how_to_get) {
  const absl::StatusOr<OpenedLibrary> opened = OpenLibrary(file_name, ProcessLibraryFolders());
  if (opened.ok()) {
    handle_ = opened->handle;
    path_ = opened->path;
  } else {
    status_ = MachineFailure(opened.status().message(), "; ", how_to_get);
  }
}

void* SharedLibrary::Find(const char* name) {
  if (!status_.ok()) return nullptr;
  void* function = dlsym(handle_, name);
  if (function == nullptr) status_ = MachineFailure(path_, " is too old: it has no ", name);
  return function;
}

}  // namespace gauntlet::cuda
