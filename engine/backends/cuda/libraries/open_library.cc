#include "engine/backends/cuda/libraries/open_library.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <set>

#include "absl/strings/match.h"

namespace gauntlet::cuda {
namespace {

// Once a library is open, the loader finds it by name. So this opens by path any dependency that
// the loader would not find.
class Opener {
 public:
  explicit Opener(const LibraryFolders& folders) : folders_(folders) {}

  // `beside` is the folder of the library that needs this one.
  absl::StatusOr<OpenedLibrary> Open(const std::string& name, const std::string& beside = "") {
    std::string problem;
    for (const std::string& candidate : Candidates(name, beside)) {
      absl::StatusOr<OpenedLibrary> opened = OpenWithDependencies(candidate);
      if (opened.ok()) {
        OpenLateDependencies(name, FolderOf(opened->path));
        return opened;
      }
      const bool is_absent = opened.status().message().starts_with(name + ": ");
      if (problem.empty() && !is_absent) problem = opened.status().message();
    }
    return absl::UnavailableError(problem.empty() ? name + " was not found" : problem);
  }

 private:
  static std::string FolderOf(const std::string& path) {
    return std::filesystem::path(path).parent_path();
  }

  std::vector<std::string> Candidates(const std::string& name, const std::string& beside) const {
    // The driver's library must be the one that matches the kernel's module.
    if (name.starts_with("libcuda.so")) return {name};
    std::vector<std::string> candidates;
    const auto look_in = [&](const std::string& folder) {
      const std::filesystem::path path = std::filesystem::path(folder) / name;
      if (std::error_code error; std::filesystem::exists(path, error))
        candidates.push_back(path.lexically_normal());
    };
    if (!beside.empty()) look_in(beside);
    for (const std::string& folder : folders_.chosen) look_in(folder);
    candidates.push_back(name);
    for (const std::string& folder : folders_.usual) look_in(folder);
    return candidates;
  }

  absl::StatusOr<OpenedLibrary> OpenWithDependencies(const std::string& candidate) {
    for (;;) {
      if (void* handle = dlopen(candidate.c_str(), RTLD_LAZY)) {
        link_map* map = nullptr;
        const bool has_path = dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0;
        return OpenedLibrary{handle, has_path ? map->l_name : candidate};
      }
      const std::string error = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc
      // In any language, the message starts with the name of what is missing.
      const std::string missing = error.substr(0, error.find(": "));
      if (missing == candidate || absl::StrContains(missing, '/'))
        return absl::UnavailableError(error);
      if (!tried_.emplace(candidate, missing).second || !Open(missing, FolderOf(candidate)).ok())
        return absl::UnavailableError(candidate + " needs " + error);
    }
  }

  // These are opened by name in the middle of a call, and only for some of the work.
  void OpenLateDependencies(const std::string& name, const std::string& folder) {
    if (name.starts_with("libnvrtc.so")) {
      const std::string version = name.substr(name.find(".so"));
      for (const std::string& path : Matching(folder, "libnvrtc-builtins" + version + ".*"))
        dlopen(path.c_str(), RTLD_LAZY);
    }
    if (name.starts_with("libcudnn.so")) Open("libcublasLt.so.13").IgnoreError();
    if (name.starts_with("libcudnn.so") || name.starts_with("libcusparseLt.so"))
      Open("libnvrtc.so.13").IgnoreError();
  }

  const LibraryFolders& folders_;
  std::set<std::pair<std::string, std::string>> tried_;  // a library, and what it needs
};

}  // namespace

absl::StatusOr<OpenedLibrary> OpenLibrary(const std::string& file_name,
                                          const LibraryFolders& folders) {
  return Opener(folders).Open(file_name);
}

}  // namespace gauntlet::cuda
