// Where toolkits, conda environments and NVIDIA's wheels keep their libraries.

#ifndef ENGINE_BACKENDS_CUDA_LIBRARIES_LIBRARY_FOLDERS_H_
#define ENGINE_BACKENDS_CUDA_LIBRARIES_LIBRARY_FOLDERS_H_

#include <functional>
#include <string>
#include <vector>

namespace gauntlet::cuda {

// Folders that exist, each once, the most wanted first.
struct LibraryFolders {
  std::vector<std::string> chosen;  // by GAUNTLET_CUDA_PATH; they come before the loader's path
  std::vector<std::string> usual;   // after it
};

// `variable` returns an environment variable's value, or nothing. Relative paths in variables are
// ignored, so that no library is loaded from the current folder. System folders are looked for
// under `root`. `own_file` is the binary that holds this code. If it is in a wheel, the wheels
// beside it come first among the usual folders.
LibraryFolders FindLibraryFolders(const std::function<std::string(const char*)>& variable,
                                  const std::string& root = "", const std::string& own_file = "");

// For this process's environment, found once.
const LibraryFolders& ProcessLibraryFolders();

// The paths in `folder` that match a shell pattern, later versions first.
std::vector<std::string> Matching(const std::string& folder, const std::string& pattern);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LIBRARIES_LIBRARY_FOLDERS_H_
