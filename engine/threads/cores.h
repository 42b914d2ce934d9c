// How many cores this process may keep busy.

#ifndef ENGINE_THREADS_CORES_H_
#define ENGINE_THREADS_CORES_H_

#include <filesystem>
#include <optional>

namespace gauntlet {

// Those of its affinity mask, or fewer under a quota, as in a container.
int UsableCores();

// The tightest quota of the process's control groups, rounded up. `root` stands for "/".
std::optional<int> CoreQuota(const std::filesystem::path& root);

}  // namespace gauntlet

#endif  // ENGINE_THREADS_CORES_H_
