#include "engine/backends/cpu/conv.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/backends/cpu/onednn.h"
#include "engine/backends/cpu/panels.h"

namespace gauntlet::cpu {
namespace {

using onednn::Layout;
using onednn::Primitive;
using Sizes = std::vector<int64_t>;

// A view at the sizes of a call, with its channels as the second axis.
struct Array {
  Array(const View& view, bool channels_last, const Bindings& bindings)
      : shape(Evaluate(view.shape, bindings)), strides(shape.size(), 1) {
    for (size_t axis = shape.size() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * shape[axis];
    if (!channels_last) return;
    for (Sizes* sizes : {&shape, &strides})
      std::rotate(sizes->begin() + 1, sizes->end() - 1, sizes->end());
  }

  Sizes shape, strides;
};

struct Geometry {
  Geometry(const ConvStep& conv, const Bindings& bindings)
      : x(conv.x, conv.channels_last, bindings),
        w(conv.w, conv.channels_last, bindings),
        out(conv.out, conv.channels_last, bindings),
        padding(Evaluate(conv.padding, bindings)) {}

  Array x, w, out;
  Sizes padding;
};

// oneDNN's convolution sums integers through floats, which rounds. And for each new size of a dense
// one it generates code for tens of milliseconds.
bool MultipliesPatches(const ConvStep& conv) {
  return conv.x.dtype == DType::kU8 ||
         (conv.channels_last && conv.groups == 1 && !conv.transposed &&
          !std::ranges::all_of(conv.x.shape, &Dim::is_constant));
}

// The window of each pixel of the result, as a row of [taps.., channels].
class Patches {
 public:
  Patches(const ConvStep& conv, const Geometry& geometry)
      : bytes_(ElementBytes(conv.x.dtype)),
        pixel_bytes_(geometry.x.shape[1] * bytes_),
        batch_stride_(geometry.x.strides[0] * bytes_) {
    const size_t count = conv.steps.size();
    for (size_t i = 0; i < count; ++i) {
      axes_.at(axes_.size() - count + i) = {geometry.x.shape[i + 2],
                                            geometry.out.shape[i + 2],
                                            geometry.w.shape[i + 2],
                                            conv.steps[i],
                                            conv.dilations[i],
                                            geometry.padding[i],
                                            geometry.x.strides[i + 2] * bytes_};
    }
  }

  void Gather(const char* x, int64_t first, int64_t count, char* out) const {
    const auto& [deep, high, wide] = axes_;
    const int64_t line_bytes = wide.taps * pixel_bytes_;
    int64_t column = first % wide.positions;
    for (int64_t line = first / wide.positions; count > 0; ++line, column = 0) {
      const int64_t run = std::min(count, wide.positions - column);
      const int64_t plane = line / high.positions;
      const char* const image = x + plane / deep.positions * batch_stride_;
      const int64_t patch_bytes = deep.taps * high.taps * line_bytes;
      for (int64_t tap = 0; tap < deep.taps * high.taps; ++tap) {
        const int64_t z = deep.At(plane % deep.positions, tap / high.taps);
        const int64_t y = high.At(line % high.positions, tap % high.taps);
        const char* const pixels =
            deep.Has(z) && high.Has(y) ? image + z * deep.stride + y * high.stride : nullptr;
        for (int64_t i = 0; i < run; ++i)
          GatherLine(pixels, column + i, out + i * patch_bytes + tap * line_bytes);
      }
      out += run * patch_bytes;
      count -= run;
    }
  }

 private:
  struct Axis {
    int64_t size = 1, positions = 1, taps = 1, step = 1, dilation = 1, padding = 0;
    int64_t stride = 0;  // in bytes

    int64_t At(int64_t position, int64_t tap) const {
      return position * step + tap * dilation - padding;
    }
    bool Has(int64_t at) const { return at >= 0 && at < size; }
  };

  // The taps along the last axis. `pixels` is null in the padding.
  void GatherLine(const char* pixels, int64_t position, char* out) const {
    const Axis& wide = axes_.back();
    const int64_t start = wide.At(position, 0);
    if (pixels != nullptr && wide.dilation == 1 && start >= 0 && start + wide.taps <= wide.size) {
      std::memcpy(out, pixels + start * pixel_bytes_, wide.taps * pixel_bytes_);
      return;
    }
    for (int64_t tap = 0; tap < wide.taps; ++tap, out += pixel_bytes_) {
      if (const int64_t at = wide.At(position, tap); pixels != nullptr && wide.Has(at)) {
        std::memcpy(out, pixels + at * pixel_bytes_, pixel_bytes_);
      } else {
        std::memset(out, 0, pixel_bytes_);
      }
    }
  }

  int64_t bytes_, pixel_bytes_, batch_stride_;
  std::array<Axis, 3> axes_;
};

ReadyStep PreparePatches(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights) {
  const int64_t filters = geometry.w.shape[0];
  const int64_t depth = geometry.w.strides[0];
  const PanelProduct product(conv.w,
                             {.rows = ElementCount(geometry.out.shape) / filters,
                              .depth = depth,
                              .columns = filters,
                              .a_leading = depth,
                              .b_row_stride = 1,
                              .b_column_stride = depth,
                              .rows_change = !Product(conv.out.shape).is_constant()},
                             weights);
  const auto is_all = [](const Sizes& sizes, int64_t value) {
    return std::ranges::count(sizes, value) == std::ssize(sizes);
  };
  const bool pixels_are_patches =
      depth == geometry.x.shape[1] && is_all(conv.steps, 1) && is_all(geometry.padding, 0);
  return [&conv, product, pixels_are_patches,
          patches = Patches(conv, geometry)](const StepContext& context) {
    const auto gather = [&, x = context.DataOf<char>(conv.x)](int64_t first, int64_t count,
                                                              char* out) {
      patches.Gather(x, first, count, out);
    };
    product.Run({.a = pixels_are_patches ? context.DataOf<char>(conv.x) : nullptr,
                 .gather = gather,
                 .out = context.DataOf<char>(conv.out)},
                context);
  };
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
    const char* w = packed;
    if (w == nullptr) {
      char* const copy = packed_now.Take<char>(bytes);
      pack(context.DataOf<char>(conv.w), copy, context.threads());
      w = copy;
    }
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
  return MultipliesPatches(conv) ? PreparePatches(conv, geometry, weights)
                                 : PrepareDirect(conv, geometry, weights);
}

}  // namespace gauntlet::cpu
