// What the timing of library algorithms and of our own kernels have in common.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_TUNING_H_
#define ENGINE_BACKENDS_CUDA_EXEC_TUNING_H_

#include <cstdint>
#include <string>

#include "engine/backends/cuda/lower/disk_cache.h"

namespace gauntlet::cuda {

struct TuningSettings {
  bool autotune = false;  // time the candidates instead of taking the first
  DiskCache choices;
  std::string device_name;
  int64_t workspace_bytes = 0;
};

// Memory filled with this byte holds a finite, ordinary number in every type.
inline constexpr uint8_t kOrdinaryByte = 0x3B;
inline constexpr int kTimedRepeats = 8;
// A later candidate must win by more than noise.
inline constexpr double kClearlyQuicker = 0.98;

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_TUNING_H_
