// How many cores this process may keep busy.

#ifndef ENGINE_BACKENDS_CPU_CORES_H_
#define ENGINE_BACKENDS_CPU_CORES_H_

#include <filesystem>
#include <optional>

namespace gauntlet::cpu {

// Those of its affinity mask, or fewer under a quota, as in a container.
int UsableCores();

// The tightest quota of the process's control groups, rounded up. `root` stands for "/".
std::optional<int> CoreQuota(const std::filesystem::path& root);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_CORES_H_
