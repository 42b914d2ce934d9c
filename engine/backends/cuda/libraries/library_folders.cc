#include "engine/backends/cuda/libraries/library_folders.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace gauntlet::cuda {
namespace {

class FolderList {
 public:
  void Add(const std::string& folder, const std::string& pattern) {
    for (const std::string& path : Matching(folder, pattern)) {
      std::error_code error;
      if (std::filesystem::is_directory(path, error) &&
          seen_.insert(std::filesystem::canonical(path, error)).second)
        folders_.push_back(path);
    }
  }

  void AddToolkit(const std::string& prefix) { Add(prefix, "{lib64,lib,targets/*-linux/lib}"); }

  // CUDA 13's own wheels share nvidia/cu13; cuDNN and cuSPARSELt have a folder each.
  void AddWheels(const std::string& site_packages) { Add(site_packages, "nvidia/*/lib"); }

  void AddPython(const std::string& prefix) {
    for (const std::string& site : Matching(prefix, "lib{,64}/python3*/{site,dist}-packages"))
      AddWheels(site);
    if (!Matching(prefix, "conda-meta").empty()) AddToolkit(prefix);
  }

  std::vector<std::string> Take() { return std::exchange(folders_, {}); }

 private:
  std::vector<std::string> folders_;
  std::set<std::string> seen_;
};

std::string ParentOf(std::string folder) {
  while (folder.ends_with('/')) folder.pop_back();
  return std::filesystem::path(folder).parent_path();
}

// The shared library or the program that this code is in.
std::string OwnFile() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&OwnFile), &info, reinterpret_cast<void**>(&map),
          RTLD_DL_LINKMAP);
  const bool is_library = map != nullptr && *map->l_name != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? map->l_name : "/proc/self/exe", ignored);
}

}  // namespace

std::vector<std::string> Matching(const std::string& folder, const std::string& pattern) {
  const std::string literal = absl::StrReplaceAll(
      folder, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"{", "\\{"}});
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only expanding a tilde is
  glob((literal + "/" + pattern).c_str(), GLOB_BRACE, nullptr, &found);
  const std::span<char*> names(found.gl_pathv, found.gl_pathc);
  std::vector<std::string> paths(names.begin(), names.end());
  globfree(&found);
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return paths;
}

LibraryFolders FindLibraryFolders(const std::function<std::string(const char*)>& variable,
                                  const std::string& root, const std::string& own_file) {
  const auto paths = [&](const char* name) -> std::vector<std::string> {
    return absl::StrSplit(variable(name), ':',
                          [](std::string_view path) { return path.starts_with('/'); });
  };
  FolderList list;
  LibraryFolders folders;
  for (const std::string& folder : paths("GAUNTLET_CUDA_PATH")) {
    list.Add(folder, ".");
    list.AddToolkit(folder);
    list.AddPython(folder);
    list.AddWheels(folder);
  }
  folders.chosen = list.Take();

  // SITE/gauntlet/_native.abi3.so, or SITE/gauntlet/bin/gauntlet.
  for (const std::string& package : {ParentOf(own_file), ParentOf(ParentOf(own_file))}) {
    if (package.ends_with("/gauntlet")) list.AddWheels(ParentOf(package));
  }
  // What the user has activated comes before what is merely installed.
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    for (const std::string& prefix : paths(name)) list.AddToolkit(prefix);
  }
  for (const std::string& site : paths("PYTHONPATH")) list.AddWheels(site);
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const std::string& prefix : paths(name)) list.AddPython(prefix);
  }
  for (const std::string& programs : paths("PATH")) {
    const std::string prefix = ParentOf(programs);
    if (!Matching(programs, "nvcc").empty()) list.AddToolkit(prefix);
    if (Matching(programs, "python{,3}").empty()) continue;
    list.AddPython(prefix);
    // pyenv puts only shims on the path.
    for (const std::string& version : Matching(prefix, "versions/*")) list.AddPython(version);
  }
  for (const std::string& home : paths("HOME")) list.AddPython(home + "/.local");
  for (const std::string& prefix : Matching(root, "{usr/local,opt}/cuda{,-13*}"))
    list.AddToolkit(prefix);
  list.AddPython(root + "/usr/local");
  list.Add(root, "usr/lib{64,/*-linux-gnu}/libcusparseLt/13");
  folders.usual = list.Take();
  return folders;
}

const LibraryFolders& ProcessLibraryFolders() {
  const auto variable = [](const char* name) {
    const char* value = secure_getenv(name);
    return std::string(value == nullptr ? "" : value);
  };
  static const auto* const folders =
      new LibraryFolders(FindLibraryFolders(variable, "", OwnFile()));
  return *folders;
}

}  // namespace gauntlet::cuda
