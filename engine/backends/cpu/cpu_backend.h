// Runs plans on the host: fused kernels in an interpreter and matmuls in a BLAS, on every core.

#ifndef ENGINE_BACKENDS_CPU_CPU_BACKEND_H_
#define ENGINE_BACKENDS_CPU_CPU_BACKEND_H_

#include <memory>

#include "engine/api/options.h"
#include "engine/compiler/backend.h"

namespace gauntlet::cpu {

std::unique_ptr<Backend> MakeBackend(const Options& options, std::shared_ptr<Ledger> ledger);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_CPU_BACKEND_H_
