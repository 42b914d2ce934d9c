// Hands an elementwise kernel to the GEMM or convolution whose result it alone reads:
//
//   t = conv(x, w)                          conv(x, w), with the epilogue
//   y[i] = relu(t[i] + residual[i])    ->     y[i] = relu(t[i] + residual[i])
//
// The result is then neither written nor read again.

#ifndef ENGINE_COMPILER_EPILOGUES_H_
#define ENGINE_COMPILER_EPILOGUES_H_

#include "engine/backends/capabilities.h"
#include "engine/plan/plan.h"

namespace gauntlet {

void AttachEpilogues(Plan& plan, const Capabilities& capabilities);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_EPILOGUES_H_
