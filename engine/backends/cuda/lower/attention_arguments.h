// An attention step as the text that kernels/attention.cuh takes.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_ARGUMENTS_H_
#define ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_ARGUMENTS_H_

#include <string>

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

// As in "NarrowMask<F16>".
std::string MaskType(const AttentionStep& step);

// The statement that declares `a`, the kernel's AttentionArguments.
std::string DeclareArguments(const AttentionStep& step, Signature& signature,
                             std::string_view mask_type = "");

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_ARGUMENTS_H_
