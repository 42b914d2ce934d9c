// The half of KernelBuilder that emits one element of a value: it follows the element's coordinates
// through each op, back to memory. kernel_builder.cc decides which values a kernel stores.

#include <algorithm>
#include <tuple>

#include "engine/base/elements.h"
#include "engine/compiler/kernel_builder.h"
#include "engine/ir/graph_error.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Kind = Instruction::Kind;

// A tiny difference in the operand can make a large one in the result.
bool IsDiscontinuous(ScalarFn fn) {
  return FactsOf(fn).is_predicate || fn == ScalarFn::kFloor || fn == ScalarFn::kCeil ||
         fn == ScalarFn::kRound || fn == ScalarFn::kSign || fn == ScalarFn::kRem ||
         fn == ScalarFn::kMod;
}

}  // namespace

KernelBuilder::Element KernelBuilder::ElementOf(Value value, const Coordinates& at,
                                                Register predicate) const {
  return {value, Dot(at, ContiguousStrides(graph_[value].type.shape)).hash(), predicate};
}

Register KernelBuilder::Emit(Value value, const Coordinates& at, Register predicate) {
  Element element = ElementOf(value, at, kAlways);
  if (const auto known = computed_.find(element); known != computed_.end()) return known->second;
  element.predicate = predicate;
  if (const auto known = computed_.find(element); known != computed_.end()) return known->second;

  const Node& node = graph_[value];
  const bool is_scalar_constant = node.op == Op::kConstant && node.tensor.size() == 1;
  const std::optional<View> view = is_scalar_constant ? std::nullopt : locate_(value);
  if (view && written_.contains(view->buffer)) reads_own_output_ = true;
  const Register result = view ? Append({.kind = Kind::kLoad,
                                         .dtype = view->dtype,
                                         .predicate = predicate,
                                         .buffer = view->buffer,
                                         .index = view->offset + Dot(at, view->strides)})
                               : Compute(node, at, predicate);
  return computed_[element] = result;
}

// If the operand's coordinates would nest quotients, this computes the flat position into a
// register and derives them from that. Each link of a chain of reshapes and transposes then costs
// the same.
Register KernelBuilder::Reshape(const Node& node, const Coordinates& at, Register predicate) {
  const Value operand = node.operands[0];
  const Coordinates within = OperandCoordinates(graph_, node, at, kernel_.extents);
  // For an operand that lies in memory in order, the new quotients cancel again.
  const std::optional<View> view = HasNestedQuotient(within) ? locate_(operand) : std::nullopt;
  if (!HasNestedQuotient(within) || (view && view->strides == ContiguousStrides(view->shape)))
    return Emit(operand, within, predicate);
  const Dim count = Product(node.type.shape);
  const Register flat = Append({.kind = Kind::kIndex,
                                .dtype = DType::kI64,
                                .index = Dot(at, ContiguousStrides(node.type.shape))});
  const Register position = Append({.kind = Kind::kPosition,
                                    .dtype = DType::kI64,
                                    .operands = {flat},
                                    .predicate = predicate,
                                    .extent = count});
  return Emit(operand,
              ReshapeCoordinates({PositionVariable(position)}, {count}, graph_[operand].type.shape,
                                 kernel_.extents),
              predicate);
}

Register KernelBuilder::Compute(const Node& node, const Coordinates& at, Register predicate) {
  if (node.op == Op::kReshape) return Reshape(node, at, predicate);
  if (IsMovement(node.op))
    return Emit(node.operands[0], OperandCoordinates(graph_, node, at, kernel_.extents), predicate);
  switch (node.op) {
    case Op::kConstant:
      return Append({.kind = Kind::kImmediate, .dtype = node.type.dtype, .immediate = node.tensor});
    case Op::kIota:
      return Append(
          {.kind = Kind::kIndex, .dtype = DType::kI64, .index = at[node.attributes.axis]});
    case Op::kSizes:
      return Sizes(node, at);
    case Op::kMap:
      return Map(node, at, predicate);
    case Op::kCast:
    case Op::kBitcast:
      return Append({.kind = node.op == Op::kCast ? Kind::kCast : Kind::kBitcast,
                     .dtype = node.type.dtype,
                     .saturate = node.attributes.saturate,
                     .operands = {Rounded(Emit(node.operands[0], at, predicate))}});
    case Op::kHold:
      return Emit(node.operands[0], at, predicate);
    case Op::kConcat:
      return Concat(node, at, predicate);
    case Op::kPad:
      return Pad(node, at, predicate);
    case Op::kGather:
      return Gather(node, at, predicate);
    case Op::kUnrolledLinear:
      return SparseSum(node, at, predicate);
    default:
      throw GraphError(
          EngineBug(node.origin, ": ", OpName(node.op), " cannot be part of a kernel"));
  }
}

Register KernelBuilder::Map(const Node& node, const Coordinates& at, Register predicate) {
  Instruction map{.kind = Kind::kMap, .dtype = node.type.dtype, .fn = node.attributes.fn};
  for (Value operand : node.operands) {
    const Register value = Emit(operand, at, predicate);
    map.operands.push_back(IsDiscontinuous(map.fn) ? Rounded(value) : value);
  }
  return Append(std::move(map));
}

Register KernelBuilder::Concat(const Node& node, const Coordinates& at, Register predicate) {
  const int axis = node.attributes.axis;
  std::optional<Register> result;
  Coordinates within = at;
  for (Value part : node.operands) {
    const Dim& size = graph_[part].type.shape[axis];
    const Dim& index = within[axis];
    const bool is_missed =
        size == 0 ||
        (index.is_constant() &&
         (index.constant() < 0 || (size.is_constant() && index.constant() >= size.constant())));
    if (!is_missed) {
      const Register inside = InRange(index, size);
      const Register value = Emit(part, within, Both(predicate, inside));
      result = result ? Select(inside, value, *result) : value;
    }
    within[axis] = index - size;
  }
  return result
             ? *result
             : Append({.dtype = node.type.dtype, .immediate = ScalarTensor(node.type.dtype, 0.0)});
}

Register KernelBuilder::Pad(const Node& node, const Coordinates& at, Register predicate) {
  const Shape& shape = graph_[node.operands[0]].type.shape;
  Coordinates within = at;
  Register inside = kAlways;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == node.type.shape[axis]) continue;
    within[axis] = at[axis] - node.attributes.dims[axis];
    inside = Both(inside, InRange(within[axis], shape[axis]));
  }
  const Register value = Emit(node.operands[0], within, Both(predicate, inside));
  return Select(inside, value, Emit(node.operands[1], {}, kAlways));
}

Register KernelBuilder::Gather(const Node& node, const Coordinates& at, Register predicate) {
  const int axis = node.attributes.axis;
  const auto first = at.begin() + axis;
  const auto last = first + graph_[node.operands[1]].type.rank();
  const Dim& extent = graph_[node.operands[0]].type.shape[axis];
  const Register position = Append({.kind = Kind::kPosition,
                                    .dtype = DType::kI64,
                                    .operands = {Emit(node.operands[1], {first, last}, predicate)},
                                    .predicate = predicate,
                                    .extent = extent});
  if (!has_gather_) origin_ = node.origin;
  has_gather_ = true;
  Coordinates within(at.begin(), first);
  within.push_back(PositionVariable(position));
  within.insert(within.end(), last, at.end());
  // A position out of range is replaced by 0. On an empty axis 0 is out of range too, so there the
  // load needs a predicate.
  return Emit(node.operands[0], within,
              env_.IsProven(Less(0, extent)) ? predicate : Both(predicate, InRange(0, extent)));
}

Register KernelBuilder::Sizes(const Node& node, const Coordinates& at) {
  const Dim flat = Dot(at, ContiguousStrides(node.type.shape));
  Register result = Append({.kind = Kind::kIndex, .dtype = DType::kI64});
  for (int64_t i = 0; i < std::ssize(node.attributes.dims); ++i) {
    if (flat.is_constant() && flat != i) continue;
    const Register size =
        Append({.kind = Kind::kIndex, .dtype = DType::kI64, .index = node.attributes.dims[i]});
    result = Select(InRange(flat - i, 1), size, result);
  }
  return result;
}

Register KernelBuilder::SparseSum(const Node& node, Coordinates at, Register predicate) {
  if (!at.back().is_constant())
    throw GraphError(EngineBug(node.origin, ": the rows of its matrix are not unrolled"));
  const DType dtype = node.type.dtype;
  const auto offsets =
      graph_[node.operands[1]].tensor.values<int32_t>().subspan(at.back().constant());
  const auto columns = graph_[node.operands[2]].tensor.values<int32_t>();
  const Tensor& values = graph_[node.operands[3]].tensor;
  const auto number = [&](double value) {
    return Append({.dtype = dtype, .immediate = ScalarTensor(dtype, value)});
  };
  const auto apply = [&](ScalarFn fn, Register a, Register b) {
    return Append({.kind = Kind::kMap, .dtype = dtype, .fn = fn, .operands = {a, b}});
  };
  std::optional<Register> sum;
  for (int32_t entry = offsets[0]; entry < offsets[1]; ++entry) {
    at.back() = columns[entry];
    const Register x = Emit(node.operands[0], at, predicate);
    const Register term = apply(ScalarFn::kMul, x,
                                number(dtype == DType::kF64 ? values.values<double>()[entry]
                                                            : values.values<float>()[entry]));
    sum = sum ? apply(ScalarFn::kAdd, *sum, term) : term;
  }
  return sum ? *sum : number(0);
}

Register KernelBuilder::Append(Instruction instruction) {
  kernel_.instructions.push_back(std::move(instruction));
  return static_cast<Register>(kernel_.instructions.size()) - 1;
}

Register KernelBuilder::InRange(const Dim& index, const Dim& extent) {
  if (index.is_constant() && extent.is_constant() && index.constant() >= 0 &&
      index.constant() < extent.constant())
    return kAlways;
  return Append({.kind = Kind::kInRange, .dtype = DType::kBool, .index = index, .extent = extent});
}

Register KernelBuilder::Both(Register first, Register second) {
  if (first == kAlways || second == kAlways) return std::max(first, second);
  return Append({.kind = Kind::kMap,
                 .dtype = DType::kBool,
                 .fn = ScalarFn::kAnd,
                 .operands = {first, second}});
}

Register KernelBuilder::Select(Register condition, Register then, Register otherwise) {
  if (condition == kAlways) return then;
  return Append({.kind = Kind::kMap,
                 .dtype = kernel_.instructions[then].dtype,
                 .fn = ScalarFn::kSelect,
                 .operands = {condition, then, otherwise}});
}

// The value as memory would hold it, so that it is the same whether it was stored or recomputed.
Register KernelBuilder::Rounded(Register value) {
  const Instruction& producer = kernel_.instructions[value];
  const bool is_arithmetic = producer.kind == Kind::kMap || producer.kind == Kind::kReduce;
  if (!is_arithmetic || !IsFloat(producer.dtype) || ElementBits(producer.dtype) >= 32) return value;
  return Append({.kind = Kind::kCast,
                 .dtype = producer.dtype,
                 .saturate = ElementBits(producer.dtype) <= 8,
                 .operands = {value}});
}

}  // namespace gauntlet
