// The GEMMs and convolutions that get a kernel of ours at every size. They run any epilogue.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_OWN_PRODUCTS_H_
#define ENGINE_BACKENDS_CUDA_LOWER_OWN_PRODUCTS_H_

#include <optional>

#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

bool HasOwnProduct(const Target& target, const Plan& plan, const Step& step);

std::optional<Method> OwnProduct(const Target& target, const Plan& plan, const Step& step,
                                 Candidates candidates);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_OWN_PRODUCTS_H_
