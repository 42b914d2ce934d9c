#include "engine/backends/cuda/lower/warpgroup_product.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/epilogue.h"
#include "engine/backends/cuda/lower/few_rows_gemm.h"
#include "engine/backends/cuda/lower/product_tiling.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

constexpr int kLanes = 8;
constexpr int kThreads = 2 * 128 + 32;

std::optional<ProductSizes> SizesOf(const GemmStep& gemm) {
  if (gemm.a.shape.size() != 2 || gemm.a.dtype != gemm.out.dtype ||
      !Product(gemm.b.shape).is_constant() || Product(gemm.b.shape) == 0 ||
      !HasVectorRows(gemm.a, 1) || !HasVectorRows(gemm.b, 0) || !HasVectorRows(gemm.out, 1))
    return {};
  return ProductSizes{{.channels = gemm.b.shape[0].constant(),
                       .columns = gemm.b.shape[1].constant(),
                       .windows = gemm.a.shape[0]}};
}

std::optional<ProductSizes> SizesOf(const ConvStep& conv) {
  const std::optional<ConvGeometry> geometry = GeometryOf(conv);
  if (!geometry || geometry->channels % 8 != 0 || !FitsCopyEngine(*geometry)) return {};
  // Reading past the last channel gives zeros, but reading past a group gives the next group's
  // channels.
  const int64_t multiplied_together = geometry->channels < kPanelColumns ? 16 : kPanelColumns;
  if (conv.groups > 1 && geometry->channels % multiplied_together != 0) return {};
  return ProductSizes{*geometry, conv.groups};
}

std::optional<ProductSizes> SizesOf(const Step& step) {
  const auto* gemm = std::get_if<GemmStep>(&step.work);
  return gemm != nullptr ? SizesOf(*gemm) : SizesOf(std::get<ConvStep>(step.work));
}

// The limits are from timing both on an H200.
bool BeatsLibrary(const Target& target, const Plan& plan, const Step& step,
                  const ProductSizes& sizes) {
  // In multiply-adds. A smaller product does not repay compiling. With dynamic rows the bar is
  // higher, since other calls may be smaller still.
  constexpr int64_t kLeastWork = 1 << 23;
  constexpr int64_t kLeastWorkOfDynamicMatmul = int64_t{1} << 31;
  // Beyond these, a library gains more by its tiles, and by splitting the depth, than fusing does.
  constexpr int64_t kDeepestPlainMatmul = 512;
  constexpr int64_t kDeepestFusedMatmul = 2048;
  constexpr int64_t kDeepestSmallConv = 6000;
  // Fewer rows, and narrower groups, have kernels of their own.
  constexpr int64_t kFewRows = 32;
  constexpr int64_t kLeastChannelsOfGroup = 32;

  const int64_t rows = Evaluate(sizes.geometry.windows, plan.hints);
  const int64_t elements = rows * sizes.geometry.columns * sizes.groups;
  if (rows <= kFewRows || elements * sizes.depth() < kLeastWork) return false;
  if (std::holds_alternative<GemmStep>(step.work)) {
    return sizes.depth() <= (step.epilogue ? kDeepestFusedMatmul : kDeepestPlainMatmul) &&
           (sizes.geometry.windows.is_constant() ||
            elements * sizes.depth() >= kLeastWorkOfDynamicMatmul);
  }
  if (sizes.groups > 1) return sizes.geometry.channels >= kLeastChannelsOfGroup;
  return sizes.depth() <= kDeepestSmallConv ||
         elements > int64_t{128} * 128 * target.multiprocessors;
}

// Each chunk under way has its instructions written out, and its loads take registers.
int64_t BatchOf(const ProductTiling& tiling, const Epilogue& epilogue, const Plan& plan) {
  const int64_t chunks = tiling.rows * tiling.columns / (int64_t{128} * kLanes);
  const size_t loads = epilogue.LargeLoads(plan).size();
  int64_t batch = loads == 0 ? 2 : 4;
  if (loads == 1 && epilogue.instructions() <= 16) batch = 8;
  while (chunks % batch != 0) --batch;
  return batch;
}

std::string MapOfMatrix(const View& view, const Dim& rows, const Dim& depth, const Dim& pitch,
                        int64_t panel_rows, Signature& s) {
  return s.TensorMap({view.buffer, view.dtype, view.offset, {1, 1, rows, depth}, {0, 0, pitch, 1}},
                     panel_rows);
}

std::string OperandsOf(const GemmStep& gemm, const ProductTiling& tiling, Signature& s) {
  const Dim& depth = gemm.a.shape[1];
  const std::string x =
      MapOfMatrix(gemm.a, gemm.a.shape[0], depth, gemm.a.strides[0], tiling.rows, s);
  const std::string w =
      MapOfMatrix(gemm.b, gemm.b.shape[1], depth, gemm.b.strides[1], tiling.columns, s);
  return StrCat(x, ", MatrixRows(), ", w, ", ", gemm.bias ? s.Pointer(*gemm.bias) : "nullptr",
                ", [](float sum) { return ",
                ExpressionFor(gemm.out.dtype, gemm.activation, {"sum"}), "; }");
}

std::string OperandsOf(const ConvStep& conv, const ProductTiling& tiling, Signature& s) {
  const ConvGeometry& geometry = tiling.gathered;
  std::vector<WindowStarts> starts;
  for (const ConvAxis& axis : geometry.axes) {
    const int64_t padding = axis.padding.constant();
    if (axis.exists) starts.push_back({-padding, padding - axis.reach(), axis.step});
  }
  const std::string x = s.TensorMap(conv.x, tiling.copied_rows, starts);
  const std::string rows =
      StrCat("WindowRows<", starts.size(), ", ", geometry.Type(), ">{", geometry.Braces(s), "}");
  const Dim depth = Product(std::span(conv.w.shape).subspan(1));
  return StrCat(x, ", ", rows, ", ",
                MapOfMatrix(conv.w, conv.w.shape[0], depth, depth, tiling.columns, s),
                ", nullptr, [](float sum) { return sum; }");
}

KernelLaunch Lower(const Plan& plan, const Step& step, const ProductSizes& sizes,
                   const ProductTiling& tiling) {
  const auto* gemm = std::get_if<GemmStep>(&step.work);
  const ConvAxis& across = sizes.geometry.axes[2];
  const Epilogue epilogue(step);
  KernelBody body = epilogue.StartBody(kLanes);
  epilogue.DeclarePrefetch(plan, kLanes, body);
  Signature& s = body.signature();
  std::string call = StrCat("  WarpgroupProduct<", FormatOf(ProductOf(step)->dtype), ", ",
                            tiling.rows, ", ", tiling.columns, ", ", sizes.Slices(), ", ",
                            tiling.stages, ", ", BatchOf(tiling, epilogue, plan), ", ",
                            tiling.keeps_weights ? tiling.steps : 0, ", SharedTaps<",
                            tiling.shared_taps, ", ", tiling.shared_taps > 1 ? across.dilation : 1,
                            ">", gemm != nullptr && gemm->bias ? ", true>({" : ", false>({");
  for (const Dim& size : Shape{tiling.gathered.windows, sizes.groups, sizes.geometry.channels,
                               sizes.geometry.columns, tiling.steps, across.out})
    absl::StrAppend(&call, s.Int32(size), ", ");
  absl::StrAppend(&call, "}).Run(",
                  gemm != nullptr ? OperandsOf(*gemm, tiling, s)
                                  : OperandsOf(std::get<ConvStep>(step.work), tiling, s),
                  ", prefetch, epilogue);\n");
  return Epilogue::Finish(std::move(body), "product_wgmma", call, tiling.blocks, kThreads,
                          tiling.shared_bytes);
}

}  // namespace

bool SuitsWarpgroupProduct(const Target& target, const Plan& plan, const Step& step) {
  const View* result = ProductOf(step);
  if (!target.architecture.warpgroup_mma || result == nullptr || !Is16BitFloat(result->dtype))
    return false;
  const std::optional<ProductSizes> sizes = SizesOf(step);
  return sizes && sizes->geometry.columns % kLanes == 0 && Epilogue(step).Takes(kLanes) &&
         BeatsLibrary(target, plan, step, *sizes);
}

std::vector<KernelLaunch> LowerWarpgroupProduct(const Target& target, const Plan& plan,
                                                const Step& step, Candidates candidates) {
  const ProductSizes sizes = *SizesOf(step);
  const std::vector<ProductTiling> tilings = TilingsOf(sizes, target, plan.hints);
  std::vector<KernelLaunch> kernels;
  for (const ProductTiling& tiling :
       std::span(tilings).first(candidates == Candidates::kAll ? 3 : 1))
    kernels.push_back(Lower(plan, step, sizes, tiling));
  return kernels;
}

}  // namespace gauntlet::cuda
