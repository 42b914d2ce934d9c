// dlopen, but it searches more folders, and also finds the library's own dependencies.

#ifndef ENGINE_BACKENDS_CUDA_LIBRARIES_OPEN_LIBRARY_H_
#define ENGINE_BACKENDS_CUDA_LIBRARIES_OPEN_LIBRARY_H_

#include <string>

#include "absl/status/statusor.h"
#include "engine/backends/cuda/libraries/library_folders.h"

namespace gauntlet::cuda {

struct OpenedLibrary {
  void* handle = nullptr;  // never closed
  std::string path;
};

// Takes the first copy that opens. The error is Unavailable, and says why a copy did not.
absl::StatusOr<OpenedLibrary> OpenLibrary(const std::string& file_name,
                                          const LibraryFolders& folders);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LIBRARIES_OPEN_LIBRARY_H_
