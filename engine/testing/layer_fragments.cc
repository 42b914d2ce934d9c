#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "engine/testing/fragments.h"

namespace gauntlet {
namespace {

using Named = ModelWriter::Named;
using Result = std::optional<Named>;
using Pool = std::span<const Named>;
using Names = std::vector<std::string>;

// Large enough that a nearly constant row does not magnify rounding.
constexpr double kEpsilon = 0.05;

std::string Dense(ModelWriter& w, const Named& x, int64_t width) {
  const int64_t inner = x.shape.back().constant();
  const double radius = 1.5 / std::sqrt(inner);
  const std::string weight = w.OneIn(2) ? w.Weight({inner, width}, radius)
                                        : w.Node("Transpose", {w.Weight({width, inner}, radius)});
  const std::string product = w.Node("MatMul", {x.name, weight});
  return w.OneIn(2) ? product : w.Node("Add", {w.Weight({width}), product});
}

Result Gelu(ModelWriter& w, Named x, Pool /*pool*/) {
  std::string curve;
  if (w.OneIn(2)) {
    curve = w.Node("Erf", {w.Node("Div", {x.name, w.Number(std::numbers::sqrt2)})});
  } else {
    const std::string cube =
        w.Node("Mul", {w.Node("Pow", {x.name, w.Number(3)}), w.Number(0.044715)});
    curve = w.Node("Tanh", {w.Node("Mul", {w.Node("Add", {x.name, cube}),
                                           w.Number(std::sqrt(2 / std::numbers::pi))})});
  }
  Names factors = {x.name, w.Number(0.5), w.Node("Add", {curve, w.Number(1)})};
  std::swap(factors[w.Below(3)], factors[2]);
  return Named{w.Node("Mul", {w.Node("Mul", {factors[0], factors[1]}), factors[2]}), x.shape};
}

Result Linear(ModelWriter& w, Named x, Pool pool) {
  if (!x.shape.back().is_constant()) return {};
  const auto width = w.Pick<int64_t>({1, 3, 8, 16});
  Named y = {Dense(w, x, width), x.shape};
  y.shape.back() = width;
  if (w.OneIn(3)) y.name = w.Node("Relu", {y.name});
  if (w.OneIn(3)) y.name = w.Node("Add", {y.name, Dense(w, x, width)});
  return w.OneIn(3) ? Gelu(w, y, pool) : y;
}

Result Norm(ModelWriter& w, Named x, Pool /*pool*/) {
  const std::string axes = w.Integers({w.OneIn(4) ? w.Below(x.rank()) : -1});
  if (w.OneIn(2)) x.name = w.Node("Sub", {x.name, w.Node("ReduceMean", {x.name, axes})});
  const std::string squares =
      w.OneIn(2) ? w.Node("Pow", {x.name, w.Number(2)}) : w.Node("Mul", {x.name, x.name});
  const std::string deviation =
      w.Node("Sqrt", {w.Node("Add", {w.Node("ReduceMean", {squares, axes}), w.Number(kEpsilon)})});
  return Named{w.OneIn(2) ? w.Node("Div", {x.name, deviation})
                          : w.Node("Mul", {x.name, w.Node("Reciprocal", {deviation})}),
               x.shape};
}

// Any of the ways to mask, and sometimes two. `clears_nans` is set if a row may be all -inf.
std::string Masked(ModelWriter& w, std::string scores, const Named& x, bool& clears_nans) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::string length = w.SizeOf(x, 1);
  for (int masks = w.Below(3); masks > 0; --masks) {
    const bool by_input =
        x.shape[0] == Dim::Symbol("batch") && x.shape[1] == Dim::Symbol("length") && !w.OneIn(3);
    const std::string keep =
        by_input
            ? w.Node("Unsqueeze", {"keep", w.Integers({1, 2})})
            : w.Node("Trilu <upper = 0>",
                     {w.Node("ConstantOfShape <value = bool[1] {1}>", {w.Join({length, length})})});
    const bool adds = w.OneIn(2);
    const double fill = w.Pick<double>({-kInfinity, -1e35, adds ? -3.0 : -1e9});
    clears_nans = clears_nans || fill == -kInfinity;
    if (adds) {
      scores = w.Node("Add", {scores, w.Node("Where", {keep, w.Number(0), w.Number(fill)})});
    } else if (w.OneIn(2)) {
      scores = w.Node("Where", {keep, scores, w.Number(fill)});
    } else {
      scores = w.Node("Where", {w.Node("Not", {keep}), w.Number(fill), scores});
    }
  }
  return scores;
}

Result Attention(ModelWriter& w, Named x, Pool /*pool*/) {
  if (x.rank() != 3 || !x.shape[2].is_constant()) return {};
  const auto groups = w.Pick<int64_t>({1, 2});
  const int64_t heads = groups * w.Pick<int64_t>({1, 2});
  const auto size = w.Pick<int64_t>({4, 8});
  const std::string batch = w.SizeOf(x, 0);
  const std::string length = w.SizeOf(x, 1);
  const auto shaped = [&](const std::string& y, const Names& sizes) {
    return w.Node("Reshape", {y, w.Join(sizes)});
  };
  const auto project = [&](int64_t count) {
    std::string y = w.Node("Transpose <perm = [0, 2, 1, 3]>",
                           {shaped(Dense(w, x, count * size), {w.Integers({0, 0, count, size})})});
    if (count == heads) return y;
    const Names repeated = {batch, w.Integers({count, heads / count}), length, w.Integers({size})};
    y = w.Node("Expand", {w.Node("Unsqueeze", {y, w.Integers({2})}), w.Join(repeated)});
    return shaped(y, {batch, w.Integers({heads}), length, w.Integers({size})});
  };
  const bool folds_heads = w.OneIn(3);
  const auto folded = [&](const std::string& y, const std::string& last) {
    return folds_heads ? shaped(y, {w.Integers({-1}), length, last}) : y;
  };
  const auto unfolded = [&](const std::string& y, const std::string& last) {
    return shaped(y, {batch, w.Integers({heads}), length, last});
  };
  const auto maybe_scaled = [&](const std::string& y) {
    return w.OneIn(2) ? y : w.Node("Mul", {y, w.Number(0.6)});
  };

  const std::string q = maybe_scaled(folded(project(heads), w.Integers({size})));
  const std::string k = folded(project(groups), w.Integers({size}));
  const std::string v = folded(project(groups), w.Integers({size}));
  const std::string keys = maybe_scaled(w.Node(
      folds_heads ? "Transpose <perm = [0, 2, 1]>" : "Transpose <perm = [0, 1, 3, 2]>", {k}));
  bool clears_nans = false;
  const std::string scores =
      Masked(w, unfolded(maybe_scaled(w.Node("MatMul", {q, keys})), length), x, clears_nans);
  std::string weights = w.Node("Softmax", {folded(maybe_scaled(scores), length)});
  if (clears_nans) weights = w.Node("Where", {w.Node("IsNaN", {weights}), w.Number(0), weights});
  const std::string y = w.Node("Transpose <perm = [0, 2, 1, 3]>",
                               {unfolded(w.Node("MatMul", {weights, v}), w.Integers({size}))});
  return Named{shaped(y, {w.Integers({0, 0, -1})}), {x.shape[0], x.shape[1], heads * size}};
}

// The same value for each spatial axis of x, `times` times over.
std::string PerAxis(const Named& x, int64_t value, int times = 1) {
  std::string list = absl::StrCat("[", value);
  for (int i = 1; i < (x.rank() - 2) * times; ++i) absl::StrAppend(&list, ", ", value);
  return list + "]";
}

Result Conv(ModelWriter& w, Named x, Pool /*pool*/) {
  if (x.rank() < 3 || x.rank() > 5 || !x.shape[1].is_constant()) return {};
  const int64_t inputs = x.shape[1].constant();
  const int64_t groups = inputs % 2 == 0 && w.OneIn(3) ? 2 : 1;
  const int64_t outputs = groups * w.Pick<int64_t>({2, 4});
  const auto half = w.Pick<int64_t>({0, 1});
  const auto step = w.Pick<int64_t>({1, 1, 2});
  const auto dilation = w.Pick<int64_t>({1, 1, 2});
  const bool transposed = w.OneIn(4);
  std::vector<int64_t> filter(x.rank(), 2 * half + 1);
  filter[0] = transposed ? inputs : outputs;
  filter[1] = (transposed ? outputs : inputs) / groups;
  Names operands = {
      x.name, w.Weight(filter, 1.5 / std::sqrt(inputs * std::pow(2 * half + 1, x.rank() - 2)))};
  if (w.OneIn(2)) operands.push_back(w.Weight({outputs}));
  x.name = w.Node(absl::Substitute("$0 <group = $1, strides = $2, dilations = $3, pads = $4>",
                                   transposed ? "ConvTranspose" : "Conv", groups, PerAxis(x, step),
                                   PerAxis(x, dilation), PerAxis(x, half * dilation, 2)),
                  operands);
  x.shape[1] = outputs;
  for (int axis = 2; axis < x.rank(); ++axis) {
    x.shape[axis] = transposed ? (x.shape[axis] - 1) * step + 1 : CeilDiv(x.shape[axis], step);
  }
  if (w.OneIn(2)) {
    x.name = w.Node("BatchNormalization", {x.name, w.Weight({outputs}), w.Weight({outputs}),
                                           w.Weight({outputs}), w.Weight({outputs}, 0.5, 1)});
  }
  return x;
}

Result Resample(ModelWriter& w, Named x, Pool /*pool*/) {
  if (x.rank() < 3 || x.rank() > 4) return {};
  if (w.OneIn(3)) {
    const std::string op =
        absl::StrCat("Resize <mode = \"", w.Pick(Names{"nearest", "linear"}), "\", axes = [2]>");
    x.shape[2] = x.shape[2] * 2;
    return Named{w.Node(op, {x.name, "", "", w.Node("Mul", {w.SizeOf(x, 2), w.Integers({2})})}),
                 x.shape};
  }
  const std::string op = absl::Substitute("$0 <kernel_shape = $1, strides = $2, pads = $3>",
                                          w.Pick(Names{"MaxPool", "AveragePool"}), PerAxis(x, 3),
                                          PerAxis(x, 2), PerAxis(x, 1, 2));
  for (int axis = 2; axis < x.rank(); ++axis) x.shape[axis] = CeilDiv(x.shape[axis], 2);
  return Named{w.Node(op, {x.name}), x.shape};
}

// As a decoder takes its last token, and a classifier its first.
Result OnePosition(ModelWriter& w, Named x, Pool pool) {
  Result y = w.OneIn(2) ? Attention(w, x, pool) : Linear(w, x, pool);
  if (!y || y->rank() < 3) return {};
  y->shape[1] = 1;
  return Named{w.Node("Gather <axis = 1>", {y->name, w.Integers({w.OneIn(2) ? 0 : -1})}), y->shape};
}

}  // namespace

std::vector<Fragment> LayerFragments() {
  return {Linear, Linear, Gelu, Norm,     Attention,  Attention,
          Conv,   Conv,   Conv, Resample, OnePosition};
}

}  // namespace gauntlet
