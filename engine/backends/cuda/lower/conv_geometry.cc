#include "engine/backends/cuda/lower/conv_geometry.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gauntlet::cuda {

std::string ConvAxis::FilterType() const {
  return absl::StrCat("FilterAxis<", taps, ", ", step, ", ", dilation, ">");
}

std::string ConvAxis::Image(Signature& signature) const {
  if (!exists) return "{1, 1, 0}";
  std::string text = "{";
  for (const Dim* size : {&in, &out, &padding})
    absl::StrAppend(&text, signature.Int32(*size), ", ");
  return text + "}";
}

std::string ConvGeometry::Type() const {
  return absl::StrCat("Windows<", axes[0].FilterType(), ", ", axes[1].FilterType(), ", ",
                      axes[2].FilterType(), ">");
}

std::string ConvGeometry::Braces(Signature& signature) const {
  std::string text = "{";
  for (const ConvAxis& axis : axes) absl::StrAppend(&text, axis.Image(signature), ", ");
  return text + "}";
}

std::optional<ConvGeometry> GeometryOf(const ConvStep& conv) {
  if (!conv.channels_last || conv.transposed ||
      !std::ranges::all_of(conv.w.shape, &Dim::is_constant))
    return {};
  const size_t count = conv.steps.size();
  ConvGeometry geometry{.channels = conv.w.shape.back().constant(),
                        .columns = conv.w.shape[0].constant() / conv.groups,
                        .images = conv.x.shape[0],
                        .windows = Product(std::span(conv.out.shape).first(count + 1))};
  for (size_t i = 0; i < count; ++i) {
    geometry.axes[3 - count + i] = {true,
                                    conv.w.shape[i + 1].constant(),
                                    conv.steps[i],
                                    conv.dilations[i],
                                    conv.x.shape[i + 1],
                                    conv.out.shape[i + 1],
                                    conv.padding[i]};
  }
  return geometry;
}

}  // namespace gauntlet::cuda
