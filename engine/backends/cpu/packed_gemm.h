// Products with weights in Scaling::kGroups, which are never held decoded beyond one tile.

#ifndef ENGINE_BACKENDS_CPU_PACKED_GEMM_H_
#define ENGINE_BACKENDS_CPU_PACKED_GEMM_H_

#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

void RunPackedGemm(const PackedGemmStep& gemm, const StepContext& context);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_PACKED_GEMM_H_
