#include "engine/backends/cuda/lower/own_products.h"

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/depthwise_conv.h"
#include "engine/backends/cuda/lower/narrow_conv.h"
#include "engine/backends/cuda/lower/warpgroup_product.h"

namespace gauntlet::cuda {

bool HasOwnProduct(const Target& target, const Plan& plan, const Step& step) {
  return SuitsDepthwiseConv(plan, step) || SuitsWarpgroupProduct(target, plan, step) ||
         SuitsNarrowConv(plan, step);
}

std::optional<Method> OwnProduct(const Target& target, const Plan& plan, const Step& step,
                                 Candidates candidates) {
  const auto method = [&](std::string_view path, std::vector<KernelLaunch> kernels) {
    return Method{.path = absl::StrCat(path, step.epilogue ? "+epilogue" : ""),
                  .kind = Method::Kind::kOneKernel,
                  .kernels = std::move(kernels)};
  };
  if (SuitsDepthwiseConv(plan, step)) return method("depthwise-conv", {LowerDepthwiseConv(step)});
  if (SuitsWarpgroupProduct(target, plan, step)) {
    return method(std::holds_alternative<ConvStep>(step.work) ? "wgmma-conv" : "wgmma-gemm",
                  LowerWarpgroupProduct(target, plan, step, candidates));
  }
  if (SuitsNarrowConv(plan, step)) return method("narrow-conv", {LowerNarrowConv(target, step)});
  return {};
}

}  // namespace gauntlet::cuda
