#include "engine/threads/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

namespace gauntlet {

std::optional<int> CoreQuota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  // "max" and -1 mean no quota.
  const auto consider = [&](std::istream& quota_text, std::istream& period_text) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(quota_text >> quota) || !(period_text >> period) || quota <= 0 || period <= 0) return;
    const int cores = static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, CPU_SETSIZE));
    tightest = std::min(cores, tightest.value_or(cores));
  };
  const std::filesystem::path mount = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  // Lines are "0::PATH" in version 2, and such as "4:cpu,cpuacct:PATH" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const size_t path = line.find(":/");
    if (path == std::string::npos) continue;
    for (std::filesystem::path group = line.substr(path + 2);; group = group.parent_path()) {
      if (line.starts_with("0::")) {
        std::ifstream both(mount / group / "cpu.max");
        consider(both, both);
      } else if (line.find("cpuacct") < path) {
        std::ifstream quota(mount / "cpu" / group / "cpu.cfs_quota_us");
        std::ifstream period(mount / "cpu" / group / "cpu.cfs_period_us");
        consider(quota, period);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return tightest;
}

int UsableCores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(std::min(cores, CoreQuota("/").value_or(cores)), 1);
}

}  // namespace gauntlet
