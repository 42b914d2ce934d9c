// Entries that outlive the process. Many processes and machines may share one folder.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_DISK_CACHE_H_
#define ENGINE_BACKENDS_CUDA_LOWER_DISK_CACHE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gauntlet::cuda {

// A cache is never a cause of failure: a damaged entry is absent, and a failed write is dropped.
class DiskCache {
 public:
  // An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // A key must hold everything that its value depends on.
  std::optional<std::string> Read(std::string_view key) const;
  void Write(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_DISK_CACHE_H_
