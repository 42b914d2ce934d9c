// What a GPU can do, as data. Lowering reads these fields and never compares architectures.

#ifndef ENGINE_TARGET_TARGET_H_
#define ENGINE_TARGET_TARGET_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gauntlet {

// What follows from a compute capability. A later one may lack what an earlier one has.
struct Architecture {
  int compute_capability = 0;  // 89 for 8.9
  int64_t shared_memory_per_block = 0;
  bool supported = true;    // CUDA 13 compiles for it
  bool is_in_table = true;  // if not, a false below only means unknown
  bool tf32_mma = false;
  bool bf16_mma = false;
  bool async_copy = false;           // cp.async
  bool dependent_launch = false;     // griddepcontrol
  bool fp8_gemm = false;             // one scale per tensor
  bool fp8_row_scales = false;       // cuBLASLt's outer-vector scales
  bool fp8_block_scales = false;     // cuBLASLt's 1x128 and 128x128 scales
  bool microscaled_gemm = false;     // MXFP8 and NVFP4
  bool structured_sparsity = false;  // 2:4
  bool warpgroup_mma = false;        // wgmma and tensor copies, in code for this architecture alone
  int64_t gemm_workspace_bytes = 0;
};

struct Target {
  std::string name;  // the value of the `gpu` axis, such as "a100-80gb"
  Architecture architecture;
  int64_t memory_mib = 0;  // the least that CUDA is known to report; drivers differ by some 2%
  int multiprocessors = 0;
};

// The value of the `gpu` axis that names no GPU.
inline constexpr std::string_view kCpu = "cpu";

// Every GPU model that can be named, the refused ones included.
std::span<const Target> Catalogue();

// Null when `name` is not catalogued.
const Target* FindTarget(std::string_view name);

// The catalogued model behind a name that the driver reports, or null. A MIG slice, a vGPU and a
// variant with other memory or speed all give null.
const Target* FindTargetOfDevice(std::string_view device_name, int compute_capability,
                                 int64_t memory_mib);

// An architecture that is not in the table gets only what every later one has kept.
Architecture ArchitectureOf(int compute_capability);

// Unimplemented, naming the target's architecture and the supported ones, if it is too old.
absl::Status CheckSupported(const Target& target);

}  // namespace gauntlet

#endif  // ENGINE_TARGET_TARGET_H_
