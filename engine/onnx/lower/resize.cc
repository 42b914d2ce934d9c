// Resize and Upsample, one axis at a time.
//
// Source coordinates are fractions of integers, so that a sample which falls exactly on an element,
// or halfway between two, is seen to.

#include <cmath>
#include <utility>

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

enum ResizeInput : uint8_t { kImage, kRoi, kScales, kSizes };

constexpr int64_t kMaxTaps = 1024;

// One axis grows by up / down, to `size`.
struct AxisScale {
  int axis;
  Dim up;
  Dim down;
  Dim size;
  std::optional<std::pair<Expr, Expr>> crop;
};

// Where each result comes from: `whole` plus a `fraction` in [0, 1).
struct Source {
  Expr whole;
  Expr fraction;
  std::optional<Expr> inside;
};

// The simplest fraction that rounds to this f32: whoever wrote 0.7 meant 7 / 10.
std::pair<int64_t, int64_t> AsFraction(double scale) {
  Require(scale > 0x1p-30 && scale < 0x1p30, "a scale is ", scale);
  std::pair<int64_t, int64_t> previous = {0, 1};
  std::pair<int64_t, int64_t> current = {1, 0};
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<int64_t>(rest);
    previous = std::exchange(current, {whole * current.first + previous.first,
                                       whole * current.second + previous.second});
    const double value = static_cast<double>(current.first) / static_cast<double>(current.second);
    if (static_cast<float>(value) == static_cast<float>(scale)) return current;
  }
}

std::string_view CoordinateMode(const NodeContext& n) {
  if (n.opset() < 11) return "asymmetric";
  return n.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

Source Cropped(const Expr& i, const Dim& length, const AxisScale& scale, DType real) {
  const auto& [start, end] = *scale.crop;
  const Expr last = start.Like(scale.size - 1);
  const Expr along = last.Equals(0).Select(0.5, i.Cast(DType::kF64) / last);
  const Expr at = (start + along * (end - start)) * (length - 1);
  const Expr whole = at.Apply(kFloor);
  return {whole.Cast(DType::kI64), (at - whole).Cast(real), (at >= 0) & (at <= length - 1)};
}

Source SourceOf(const NodeContext& n, const Dim& length, const AxisScale& scale, DType real) {
  const Expr i = n.Iota(scale.size);
  if (scale.crop) return Cropped(i, length, scale, real);
  const std::string_view mode = CoordinateMode(n);
  // (i * slope + offset) / divisor. Where the divisor is 0, so are the quotient and the remainder.
  Dim slope = 2 * scale.down;
  Dim offset = scale.down - scale.up;
  Dim divisor = 2 * scale.up;
  if (mode == "asymmetric") {
    slope = scale.down;
    offset = 0;
    divisor = scale.up;
  } else if (mode == "tf_half_pixel_for_nn") {
    offset = scale.down;
  } else if (mode == "half_pixel_symmetric") {
    offset = offset + length * scale.up - scale.size * scale.down;
  } else if (mode == "pytorch_half_pixel") {
    offset = offset * Min(scale.size - 1, 1);
  } else if (mode == "align_corners") {
    slope = length - 1;
    offset = 0;
    divisor = scale.size - 1;
  }
  const Expr numerator = i * slope + offset;
  const Expr rest = Modulo(numerator, divisor);
  return {offset == 0 ? numerator / divisor : FloorQuotient(numerator, divisor),
          rest.Cast(real) / Max(divisor, 1)};
}

Expr Nearest(const NodeContext& n, const Source& source, const AxisScale& scale) {
  std::string_view mode =
      n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (n.opset() < 11) mode = n.Decide(Less(scale.up, scale.down)) ? "ceil" : "floor";
  if (mode == "floor") return source.whole;
  const Expr goes_up = mode == "ceil"                 ? source.fraction > 0
                       : mode == "round_prefer_floor" ? source.fraction > 0.5
                                                      : source.fraction >= 0.5;
  return source.whole + goes_up.Cast(DType::kI64);
}

Expr Interpolated(const NodeContext& n, const Expr& x, const Source& source, const AxisScale& scale,
                  bool is_cubic) {
  // To antialias, the filter widens by as much as the axis shrinks.
  const bool widens = n.Flag("antialias") && n.Decide(Less(scale.up, scale.down));
  const Dim support = is_cubic ? 2 : 1;
  // An axis that shrinks to nothing has a radius of zero by this formula.
  const int64_t radius =
      std::max<int64_t>(n.Pin(widens ? CeilDiv(support * scale.down, scale.up) : support), 1);
  if (radius > kMaxTaps / 2)
    Refuse("an antialiasing filter of more than ", kMaxTaps, " taps is not supported");
  const Dim length = x.dim(scale.axis);
  std::vector<Expr> weights;
  std::optional<Expr> total;
  for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
    Expr distance = (source.fraction - Dim(tap)).Apply(kAbs);
    if (widens) distance = distance * scale.up / scale.down;
    Expr weight =
        is_cubic ? CubicWeight(distance, n.Float("cubic_coeff_a", -0.75)) : (1 - distance).Max(0);
    if (n.Flag("exclude_outside")) {
      const Expr at = source.whole + Dim(tap);
      weight = ((at >= 0) & (at < length)).Select(weight, 0);
    }
    weights.push_back(weight);
    total = total ? *total + weight : weight;
  }
  std::optional<Expr> sum;
  for (int64_t tap = 1 - radius; Expr weight : weights) {
    if (widens || n.Flag("exclude_outside")) weight = weight / *total;
    const Expr at = (source.whole + Dim(tap++)).Clamp(0, length - 1);
    const Expr term = x.Gather(at, scale.axis) * weight.Along(scale.axis, x.rank());
    sum = sum ? *sum + term : term;
  }
  return *sum;
}

bool HasElements(const NodeContext& n, int input) {
  return n.Has(input) && !n.Decide(Equal(Product(n[input].shape()), 0));
}

std::vector<AxisScale> FromScales(const NodeContext& n, const std::vector<int>& axes) {
  const int input = n.opset() < 11 ? 1 : kScales;  // there was no roi then
  const std::vector<double> scales =
      n.HasAttribute("scales") ? n.Attribute("scales").floats : n.Reals(input);
  Require(scales.size() == axes.size(), "it has ", scales.size(), " scales for ", axes.size(),
          " axes");
  std::vector<AxisScale> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto [up, down] = AsFraction(scales[i]);
    result.push_back({axes[i], up, down, FloorDiv(n[kImage].dim(axes[i]) * up, down)});
  }
  return result;
}

std::vector<AxisScale> FromSizes(const NodeContext& n, const std::vector<int>& axes) {
  const Shape sizes = CheckedShape(n, n.Sizes(kSizes));
  Require(sizes.size() == axes.size(), "it has ", sizes.size(), " sizes for ", axes.size(),
          " axes");
  std::vector<AxisScale> result;
  for (size_t i = 0; i < axes.size(); ++i)
    result.push_back({axes[i], sizes[i], n[kImage].dim(axes[i]), sizes[i]});
  const std::string_view policy =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || result.empty()) return result;
  AxisScale chosen = result[0];
  for (const AxisScale& other : result) {
    if (n.Decide(Less(other.up * chosen.down, chosen.up * other.down)) ==
        (policy == "not_larger")) {
      chosen = other;
    }
  }
  for (AxisScale& scale : result) {
    scale = {scale.axis, chosen.up, chosen.down,
             FloorDiv(2 * scale.down * chosen.up + chosen.down, 2 * chosen.down)};
  }
  return result;
}

Expr Resize(NodeContext& n) {
  Expr x = n[kImage];
  const std::vector<int> axes = n.AxesFrom("axes", -1, x.rank()).value_or(AxesFrom(0, x.rank()));
  std::vector<AxisScale> scales = HasElements(n, kSizes) ? FromSizes(n, axes) : FromScales(n, axes);
  if (CoordinateMode(n) == "tf_crop_and_resize") {
    const int count = static_cast<int>(axes.size());
    const Expr roi = n[kRoi].Cast(DType::kF64).Reshape({2, count});
    for (int i = 0; i < count; ++i) scales[i].crop = {roi.At(0, 0).At(0, i), roi.At(0, 1).At(0, i)};
  }
  const std::string_view mode = n.Choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const DType real = x.dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  if (mode != "nearest") x = x.Cast(real);
  std::optional<Expr> inside;
  for (const AxisScale& scale : scales) {
    // If a batch or channel axis keeps its size in this call, assume that it always does.
    const bool keeps_size =
        scale.up == scale.down || (scale.axis < 2 && n.Decide(Equal(scale.up, scale.down)));
    if (keeps_size && !scale.crop) continue;
    const Dim length = x.dim(scale.axis);
    const Source source = SourceOf(n, length, scale, real);
    x = mode == "nearest" ? x.Gather(Nearest(n, source, scale).Clamp(0, length - 1), scale.axis)
                          : Interpolated(n, x, source, scale, mode == "cubic");
    if (!source.inside) continue;
    const Expr along = source.inside->Along(scale.axis, x.rank());
    inside = inside ? *inside & along : along;
  }
  if (inside) x = inside->Select(x, n.Float("extrapolation_value", 0));
  return mode == "nearest" || IsFloat(n[kImage].dtype())
             ? x.Cast(n[kImage].dtype())
             : Saturated(x.Apply(kRound), n[kImage].dtype());
}

}  // namespace

Expr CubicWeight(const Expr& distance, double a) {
  const Expr near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Expr far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return (distance <= 1).Select(near, (distance < 2).Select(far, 0));
}

LoweringTable Resizing() { return {{"Resize", Resize}, {"Upsample", Resize}}; }

}  // namespace gauntlet::lower
