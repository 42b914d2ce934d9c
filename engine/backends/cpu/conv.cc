#include "engine/backends/cpu/conv.h"

#include <algorithm>
#include <bit>

#include "engine/backends/cpu/depthwise.h"
#include "engine/backends/cpu/onednn.h"
#include "engine/backends/cpu/patches.h"

namespace gauntlet::cpu {
namespace {

using onednn::Layout;
using onednn::Primitive;

// oneDNN's convolution sums integers through floats, which rounds. And for each new size of a dense
// one it generates code for tens of milliseconds.
bool MultipliesPatches(const ConvStep& conv) {
  return conv.x.dtype == DType::kU8 ||
         (conv.channels_last && conv.groups == 1 && !conv.transposed &&
          !std::ranges::all_of(conv.x.shape, &Dim::is_constant));
}

// oneDNN has a quick kernel only for images without dilation, and would generate it for each size.
bool TakesOwnDepthwise(const ConvStep& conv) {
  const bool is_depthwise = conv.channels_last && !conv.transposed && conv.groups > 1 &&
                            conv.x.shape.back() == conv.groups &&
                            conv.out.shape.back() == conv.groups;
  return is_depthwise && (conv.steps.size() != 2 || std::ranges::max(conv.dilations) > 1 ||
                          !std::ranges::all_of(conv.x.shape, &Dim::is_constant));
}

// As oneDNN counts them: [groups, outputs, inputs, taps..], where a single group has no axis.
Array FiltersOf(const ConvStep& conv, Array w) {
  const int64_t group_stride = w.shape[0] / conv.groups * w.strides[0];
  w.shape[0] /= conv.groups;
  if (conv.transposed) {
    std::swap(w.shape[0], w.shape[1]);
    std::swap(w.strides[0], w.strides[1]);
  }
  if (conv.groups == 1) return w;
  w.shape.insert(w.shape.begin(), conv.groups);
  w.strides.insert(w.strides.begin(), group_stride);
  return w;
}

// Enough for the threads of a large machine, but none so small that its start matters.
int SharesOf(const ConvStep& conv, const Geometry& geometry) {
  constexpr int64_t kLeastWork = 2'000'000;
  constexpr int64_t kWorkOfAnElement = 32;  // what reading and writing it costs, in multiply-adds
  constexpr int64_t kMostShares = 64;
  const int64_t work = ElementCount((conv.transposed ? geometry.x : geometry.out).shape) *
                       (ElementCount(geometry.w.shape) / geometry.w.shape[0] + kWorkOfAnElement);
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(work / kLeastWork, 1, kMostShares)));
}

Primitive ConvolutionOf(const ConvStep& conv, const Geometry& geometry, const Array& filters) {
  const Layout x(DType::kF32, geometry.x.shape, geometry.x.strides);
  const Layout w(DType::kF32, filters.shape);
  const Layout out(DType::kF32, geometry.out.shape, geometry.out.strides);
  Sizes gaps;
  Sizes after = geometry.padding;
  for (size_t i = 0; i < after.size(); ++i) {
    gaps.push_back(conv.dilations[i] - 1);
    if (!conv.transposed) continue;
    const int64_t span = (geometry.w.shape[i + 2] - 1) * conv.dilations[i] + 1;
    after[i] = (geometry.x.shape[i + 2] - 1) * conv.steps[i] + span - geometry.padding[i] -
               geometry.out.shape[i + 2];
  }
  return {SharesOf(conv, geometry), [&](dnnl_primitive_desc_t* made, dnnl_engine_t engine,
                                        const_dnnl_primitive_attr_t attributes) {
            const auto create = conv.transposed ? dnnl_deconvolution_forward_primitive_desc_create
                                                : dnnl_convolution_forward_primitive_desc_create;
            return create(made, engine, dnnl_forward_inference,
                          conv.transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct,
                          x.get(), w.get(), nullptr, out.get(), conv.steps.data(), gaps.data(),
                          geometry.padding.data(), after.data(), attributes);
          }};
}

ReadyStep PrepareDirect(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights) {
  const Array filters = FiltersOf(conv, geometry.w);
  const Primitive convolution = ConvolutionOf(conv, geometry, filters);
  const Layout given(DType::kF32, filters.shape, filters.strides);
  const Layout wanted = convolution.LayoutOf(DNNL_ARG_WEIGHTS);
  const auto pack = [given, wanted](const char* from, char* to, int /*threads*/) {
    const Primitive reorder = Primitive::Reorder(given, wanted);
    Primitive::Caller(reorder).Run({{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}},
                                   Scratch().Take<char>(reorder.scratch_bytes()));
  };
  const char* const packed =
      weights.CopyOf(conv.w, given.Key() + wanted.Key(), wanted.bytes(), pack);
  return [&conv, convolution, pack, packed, bytes = wanted.bytes()](const StepContext& context) {
    Scratch packed_now;
    const char* const w =
        packed != nullptr ? packed : PackNow(context, conv.w, bytes, pack, packed_now);
    Primitive::Caller(convolution, context.threads())
        .Run({{DNNL_ARG_SRC, context.DataOf<char>(conv.x)},
              {DNNL_ARG_WEIGHTS, w},
              {DNNL_ARG_DST, context.DataOf<char>(conv.out)}},
             context.scratches[0].Take<char>(convolution.scratch_bytes()));
  };
}

}  // namespace

std::string ConvPath(const ConvStep& conv) {
  if (MultipliesPatches(conv)) return "onednn:patches:" + std::string(DTypeName(conv.w.dtype));
  if (TakesOwnDepthwise(conv)) return "depthwise-conv";
  return conv.transposed ? "onednn:transposed-conv" : "onednn:conv";
}

ReadyStep PrepareConv(const ConvStep& conv, const Bindings& bindings, PackedWeights& weights) {
  const Geometry geometry(conv, bindings);
  const int64_t results = ElementCount(geometry.out.shape);
  if (results == 0 || ElementCount(geometry.x.shape) == 0 || ElementCount(geometry.w.shape) == 0) {
    return [&conv, bytes = results * ElementBytes(conv.out.dtype)](const StepContext& context) {
      std::fill_n(context.DataOf<char>(conv.out), bytes, 0);
    };
  }
  if (TakesOwnDepthwise(conv)) return PrepareDepthwise(conv, geometry, weights);
  return MultipliesPatches(conv) ? PreparePatches(conv, geometry, weights)
                                 : PrepareDirect(conv, geometry, weights);
}

}  // namespace gauntlet::cpu
