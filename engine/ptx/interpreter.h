// Runs a kernel's PTX on the CPU, and fails on whatever a GPU would not define.

#ifndef ENGINE_PTX_INTERPRETER_H_
#define ENGINE_PTX_INTERPRETER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ptx/global_memory.h"
#include "engine/target/target.h"

namespace gauntlet::ptx {

struct Kernel;

// Fails, naming the instruction and its place, if an instruction is unknown or `architecture` lacks
// it. Places are source lines if NVRTC was given --generate-line-info, and else lines of the PTX.
absl::StatusOr<std::shared_ptr<const Kernel>> Decode(std::string_view ptx, std::string_view name,
                                                     const Architecture& architecture);

// Global memory that a launch may touch. It lies within one allocation.
struct Region {
  const void* data = nullptr;
  int64_t bytes = 0;
  bool is_writable = true;
  std::string name;  // for errors
  bool is_settled =
      false;  // no earlier kernel that may still be running touches it, as for weights
};

struct Launch {
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  int64_t dynamic_shared_bytes = 0;
  std::span<void* const> parameters;  // the address of each one's value, as for cuLaunchKernel
  std::span<const Region> regions;    // if empty, every allocation
  // As a programmatic dependent launch: until griddepcontrol.wait, only settled regions are safe.
  bool starts_early = false;
  std::span<const uint32_t> parameter_bytes;  // if not empty, they must be what the kernel declares
};

// Work is counted in instructions of a warp, with a matrix instruction as several. A core does
// roughly this many in a second.
inline constexpr double kWorkPerSecond = 3e7;

struct RunOptions {
  int threads = 1;  // of the host; results do not depend on it
  // A launch whose first blocks show that it needs more is refused, with the estimate.
  int64_t budget = int64_t{1} << 32;
};

// Returns the work done. A fault of the kernel is Internal, and names the kernel, the source line,
// the block and the thread. A launch past the budget is Unimplemented.
absl::StatusOr<int64_t> Run(const Kernel& kernel, const Launch& launch, GlobalMemory& memory,
                            const RunOptions& options = {});

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_INTERPRETER_H_
