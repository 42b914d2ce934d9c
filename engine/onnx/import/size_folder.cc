#include "engine/onnx/import/size_folder.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int64_t kMaxFolded = 64;     // elements that are followed one by one
constexpr int64_t kMaxSizeInput = 16;  // two pads for each of eight axes

bool HasAtMost(const TensorType& type, int64_t elements) {
  const auto sizes = StaticSizes(type.shape);
  return sizes && ElementCount(*sizes) <= elements;
}

// How many leading operands the op only moves elements from; 0 if it computes.
size_t MovedOperands(const Node& node) {
  switch (node.op) {
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTranspose:
    case Op::kSlice:
    case Op::kConcat:
    case Op::kPad:
      return node.operands.size();
    case Op::kGather:
      return 1;
    default:
      return 0;
  }
}

Tensor TensorOf(DType dtype, std::vector<int64_t> shape, const std::vector<Ratio>& elements,
                const Bindings& bindings) {
  std::vector<int64_t> whole;
  std::vector<double> real;
  for (const Ratio& element : elements) {
    whole.push_back(Evaluate(element.numerator, bindings));
    real.push_back(static_cast<double>(whole.back()) / static_cast<double>(element.denominator));
  }
  return IsFloat(dtype) ? FromVector(dtype, std::move(shape), real)
                        : FromVector(dtype, std::move(shape), whole);
}

std::vector<Ratio> RatiosOf(std::span<const Dim> dims) {
  std::vector<Ratio> ratios;
  for (const Dim& dim : dims) ratios.push_back({dim});
  return ratios;
}

std::vector<Dim> Numerators(const std::vector<Ratio>& ratios) {
  std::vector<Dim> dims;
  dims.reserve(ratios.size());
  for (const Ratio& ratio : ratios) dims.push_back(ratio.numerator);
  return dims;
}

}  // namespace

void SizeFolder::BeginNode(std::vector<Value> operands) {
  node_operands_ = std::move(operands);
  node_start_ = builder_.graph().size();
}

Knowledge SizeFolder::Needs(const Node& node) const {
  if (node.op == Op::kInput) {
    const bool is_short =
        IsInteger(node.type.dtype) && node.type.rank() <= 1 && HasAtMost(node.type, kMaxSizeInput);
    return is_short ? Knowledge::kSizeInputs : Knowledge::kData;
  }
  Knowledge needs = Knowledge::kShapes;
  for (Value operand : node.operands) needs = std::max(needs, needs_[operand]);
  // An input that is summed or used as an index is data, not a size. No plan should depend on its
  // values.
  const bool is_arithmetic =
      node.op == Op::kMap || node.op == Op::kCast ||
      (node.op == Op::kGather ? needs_[node.operands[1]] == Knowledge::kShapes
                              : MovedOperands(node) > 0);
  if (needs == Knowledge::kSizeInputs && !(is_arithmetic && HasAtMost(node.type, kMaxFolded))) {
    return Knowledge::kData;
  }
  return needs;
}

void SizeFolder::CatchUp() {
  for (auto value = static_cast<Value>(needs_.size()); value < builder_.graph().size(); ++value) {
    const Node& node = builder_[value];
    needs_.push_back(Needs(node));
    // A shared weight is read only when a size needs it, since that ties the plan to its values.
    if (needs_.back() != Knowledge::kShapes || node.op == Op::kShared ||
        !HasAtMost(node.type, kMaxFolded) ||
        !std::ranges::all_of(node.operands,
                             [&](Value operand) { return known_.contains(operand); })) {
      continue;
    }
    if (std::optional<Known> known = Compute(node, /*may_guard=*/false))
      known_[value] = *std::move(known);
  }
}

Value SizeFolder::Fold(Value value) {
  CatchUp();
  const Node& node = builder_[value];
  if (node.is_weight || needs_[value] != Knowledge::kShapes) return value;
  const auto found = known_.find(value);
  if (found == known_.end() || !HasAtMost(node.type, kMaxFolded)) return value;
  if (found->second.tensor) return builder_.Constant(*found->second.tensor);
  if (node.type.dtype != DType::kI64) return value;
  return builder_.Sizes(Numerators(found->second.elements), node.type.shape);
}

bool SizeFolder::IsKnown(Value value, Knowledge knowledge) {
  if (is_on_host_) return true;
  CatchUp();
  if (needs_[value] <= knowledge) return true;
  if (knowledge == Knowledge::kShapes) return false;
  std::unordered_set<Value> seen;
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value at = pending.back();
    pending.pop_back();
    if (needs_[at] <= knowledge || !seen.insert(at).second) continue;
    const Node& node = builder_[at];
    if (node.op == Op::kInput ? std::ranges::count(node_operands_, at) == 0 : at < node_start_) {
      return false;
    }
    pending.insert(pending.end(), node.operands.begin(), node.operands.end());
  }
  return true;
}

std::vector<Dim> SizeFolder::Sizes(Value value) {
  const Known& known = Force(value);
  if (!known.tensor && !IsFloat(builder_.dtype(value))) {
    return builder_.env().Simplify(Numerators(known.elements));
  }
  return ToShape(ToVector<int64_t>(Pinned(value)));
}

Tensor SizeFolder::Contents(Value value) {
  // Nothing is remembered of an input, so that a loop on the host can let go of it.
  if (const Node& node = builder_[value]; node.op == Op::kInput) {
    PinnedSizes(node.type.shape);
    return ValueOrThrow(reader_.ReadConstant(node.attributes.index));
  }
  Force(value);
  return Pinned(value);
}

const SizeFolder::Known& SizeFolder::Force(Value value) {
  CatchUp();
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value at = pending.back();
    const Node& node = builder_[at];
    if (!known_.contains(at)) {
      const size_t before = pending.size();
      for (Value operand : node.operands) {
        if (!known_.contains(operand)) pending.push_back(operand);
      }
      if (pending.size() > before) continue;
      known_[at] =
          node.op == Op::kInput ? ReadInput(node) : Compute(node, /*may_guard=*/true).value();
    }
    pending.pop_back();
  }
  return known_.at(value);
}

SizeFolder::Known SizeFolder::ReadInput(const Node& node) {
  const std::vector<int64_t> shape = PinnedSizes(node.type.shape);
  if (!IsInteger(node.type.dtype) || ElementCount(shape) > kMaxFolded) {
    return {ValueOrThrow(reader_.ReadConstant(node.attributes.index))};
  }
  const std::vector<Dim> sizes = ValueOrThrow(reader_.ReadSizes(node.attributes.index));
  if (const auto values = StaticSizes(sizes)) return {FromVector(node.type.dtype, shape, *values)};
  return {.elements = RatiosOf(sizes)};
}

std::optional<SizeFolder::Known> SizeFolder::Compute(const Node& node, bool may_guard) {
  const bool has_tensors = std::ranges::all_of(
      node.operands, [&](Value operand) { return known_.at(operand).tensor.has_value(); });
  if (!has_tensors || node.op == Op::kSizes) {
    if (std::optional<std::vector<Ratio>> elements = Symbolic(node, may_guard)) {
      if (!StaticSizes(Numerators(*elements))) return Known{.elements = *std::move(elements)};
      return Known{TensorOf(node.type.dtype, PinnedSizes(node.type.shape), *elements, {})};
    }
    if (!may_guard) return {};
  }
  if (!may_guard && !StaticSizes(node.attributes.dims)) return {};
  PinnedSizes(node.type.shape);
  PinnedSizes(node.attributes.dims);
  std::vector<Tensor> operands;
  operands.reserve(node.operands.size());
  for (Value operand : node.operands) operands.push_back(Pinned(operand));
  return Known{EvaluateNode(node, operands, builder_.env().hints())};
}

std::optional<std::vector<Ratio>> SizeFolder::Symbolic(const Node& node, bool may_guard) {
  if (node.op == Op::kSizes) return RatiosOf(node.attributes.dims);
  if (!HasAtMost(node.type, kMaxFolded) || !StaticSizes(node.attributes.dims)) return {};
  std::vector<std::vector<Ratio>> operands;
  for (Value operand : node.operands) {
    std::optional<std::vector<Ratio>> elements = ElementsOf(operand);
    if (!elements) return {};
    operands.push_back(*std::move(elements));
  }
  if (const size_t moved = MovedOperands(node); moved > 0) {
    if (moved < operands.size() && !known_.at(node.operands.back()).tensor) return {};
    return Moved(node, std::span(operands).first(moved));
  }

  const SizeArithmetic arithmetic(builder_, may_guard);
  const DType from = builder_.dtype(node.operands.back());
  std::vector<Ratio> result;
  if (node.op == Op::kReduce && Product(node.type.shape) == 1 && !operands[0].empty()) {
    std::optional<Ratio> total = operands[0][0];
    for (size_t i = 1; total && i < operands[0].size(); ++i) {
      total = arithmetic.Apply(node.attributes.fn, from, {{*total, operands[0][i]}});
    }
    return total ? std::optional(std::vector{*total}) : std::nullopt;
  }
  if (node.op != Op::kMap && node.op != Op::kCast) return {};
  for (size_t i = 0; i < operands[0].size(); ++i) {
    std::vector<Ratio> arguments;
    arguments.reserve(operands.size());
    for (const std::vector<Ratio>& operand : operands) arguments.push_back(operand[i]);
    const std::optional<Ratio> element =
        node.op == Op::kCast ? arithmetic.Cast(arguments[0], from, node.type.dtype)
                             : arithmetic.Apply(node.attributes.fn, from, arguments);
    if (!element) return {};
    result.push_back(*element);
  }
  return result;
}

// The evaluator moves numbers, not expressions. So give each element a number, let the evaluator
// move the numbers, and then map them back.
std::vector<Ratio> SizeFolder::Moved(const Node& node,
                                     std::span<const std::vector<Ratio>> operands) {
  std::vector<Ratio> pool;
  std::vector<Tensor> numbers;
  for (size_t i = 0; i < operands.size(); ++i) {
    std::vector<int64_t> own(operands[i].size());
    std::iota(own.begin(), own.end(), std::ssize(pool));
    numbers.push_back(FromVector(DType::kI64, PinnedSizes(builder_.shape(node.operands[i])), own));
    pool.insert(pool.end(), operands[i].begin(), operands[i].end());
  }
  if (operands.size() < node.operands.size()) numbers.push_back(Pinned(node.operands.back()));
  Node on_numbers = node;
  on_numbers.type.dtype = DType::kI64;
  std::vector<Ratio> moved;
  for (int64_t number : ToVector<int64_t>(EvaluateNode(on_numbers, numbers, {}))) {
    moved.push_back(pool[number]);
  }
  return moved;
}

std::optional<std::vector<Ratio>> SizeFolder::ElementsOf(Value value) const {
  const Known& known = known_.at(value);
  if (!known.tensor) return known.elements;
  if (known.tensor->size() > kMaxFolded) return {};
  if (!IsFloat(known.tensor->dtype())) return RatiosOf(ToShape(ToVector<int64_t>(*known.tensor)));
  std::vector<Ratio> elements;
  for (double real : ToVector<double>(*known.tensor)) {
    const std::optional<Ratio> ratio = ExactRatio(real);
    if (!ratio) return {};
    elements.push_back(*ratio);
  }
  return elements;
}

Tensor SizeFolder::Pinned(Value value) {
  const Known& known = known_.at(value);
  if (known.tensor) return *known.tensor;
  PinnedSizes(Numerators(known.elements));
  return TensorOf(builder_.dtype(value), PinnedSizes(builder_.shape(value)), known.elements,
                  builder_.env().hints());
}

std::vector<int64_t> SizeFolder::PinnedSizes(std::span<const Dim> dims) {
  std::vector<int64_t> sizes;
  for (const Dim& dim : dims) sizes.push_back(builder_.env().Specialize(dim, builder_.origin()));
  return sizes;
}

}  // namespace gauntlet
