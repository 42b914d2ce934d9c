#include "engine/ir/infer_type.h"

#include <algorithm>
#include <bit>
#include <span>

#include "engine/ir/attention.h"
#include "engine/ir/graph_error.h"
#include "engine/ir/packed_linear.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

class TypeRule {
 public:
  TypeRule(const Graph& graph, const Node& node, ShapeEnv& env)
      : graph_(graph), node_(node), attributes_(node.attributes), given_(node.type), env_(env) {}

  TensorType Infer() {
    // clang-format off
    switch (node_.op) {
      case Op::kInput: return Operands(0, 0), given_;
      case Op::kConstant: return Constant();
      case Op::kShared: return Operands(0, 0), given_;
      case Op::kSizes: return Sizes();
      case Op::kIota: return Operands(0, 0), Axis(given_), TensorType{DType::kI64, given_.shape};
      case Op::kMap: return Map();
      case Op::kCast: return {given_.dtype, Only().shape};
      case Op::kBitcast: return Bitcast();
      case Op::kBroadcast: return Broadcast();
      case Op::kReshape: return Reshape();
      case Op::kTranspose: return Transpose();
      case Op::kSlice: return Slice();
      case Op::kConcat: return Concat();
      case Op::kPad: return Pad();
      case Op::kWindows: return Windows();
      case Op::kGather: return Gather();
      case Op::kScatter: return Scatter();
      case Op::kUpdate: return Update();
      case Op::kReduce: return Reduce();
      case Op::kScan: return Combiner(), Axis(Only()), Only();
      case Op::kArgSort: return ArgSort();
      case Op::kMatMul: return MatMul();
      case Op::kLinear: return Linear();
      case Op::kUnrolledLinear:
      case Op::kSparseLinear: return SparseLinear();
      case Op::kConv: return Conv();
      case Op::kSoftmax:
      case Op::kNorm: return Float(Only()), Axis(Only()), Only();
      case Op::kAttention: return Attention();
      case Op::kHold: return Only();
      case Op::kScaledLinear: return QuantizedLinear(4);
      case Op::kPackedLinear:
        return attributes_.scaling == Scaling::kGroups ? GroupedLinear() : QuantizedLinear(3);
      case Op::kCompress: return Rank(Only(), 2), given_;
      case Op::kCompressedLinear: return CompressedLinear();
    }
    // clang-format on
    throw GraphError(EngineBug("unknown op"));
  }

 private:
  const TensorType& In(size_t operand) const { return graph_[node_.operands[operand]].type; }

  template <typename... Parts>
  void Check(bool condition, const Parts&... message) const {
    if (condition) return;
    std::string types;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const TensorType& type = In(i);
      absl::StrAppend(&types, i == 0 ? " of " : ", ",
                      TypeText(type.dtype, Evaluate(type.shape, env_.hints())));
    }
    const std::string_view what =
        node_.op == Op::kMap ? FactsOf(attributes_.fn).name : OpName(node_.op);
    Require(false, what, types, ": ", message...);
  }
  void Operands(size_t least, size_t most) const {
    Check(node_.operands.size() >= least && node_.operands.size() <= most,
          "wrong number of operands");
  }
  const TensorType& Only() const { return Operands(1, 1), In(0); }
  int Axis(const TensorType& type) const {
    Check(attributes_.axis >= 0 && attributes_.axis < type.rank(), "there is no axis ",
          attributes_.axis);
    return attributes_.axis;
  }
  void Rank(const TensorType& type, size_t rank) const {
    Check(type.shape.size() == rank, "needs rank ", rank);
  }
  void Float(const TensorType& type) const { Check(IsFloat(type.dtype), "needs floats"); }
  void Indices(const TensorType& type) const {
    Check(IsInteger(type.dtype), "indices must be integers");
  }
  void Combiner() const { Check(IsCombiner(attributes_.fn), "cannot combine with that function"); }
  void SameDType(const TensorType& a, const TensorType& b) const {
    Check(a.dtype == b.dtype, "element types differ");
  }
  void Same(const Dim& a, const Dim& b) const {
    if (a != b && !env_.Decide(Equal(a, b), node_.origin)) {
      Check(false, "sizes ", env_.Hint(a), " and ", env_.Hint(b), " differ");
    }
  }
  void Same(std::span<const Dim> a, std::span<const Dim> b) const {
    Check(a.size() == b.size(), "ranks differ");
    for (size_t axis = 0; axis < a.size(); ++axis) Same(a[axis], b[axis]);
  }
  // With symbolic sizes, the caller promises that reads are in range, and only the hints are
  // checked. A guard would merely give empty tensors a plan of their own.
  void InRange(const Dim& first, const Dim& count, int64_t step, const Dim& extent) const {
    const int64_t begin = env_.Hint(first);
    const int64_t end = env_.Hint(first + (count - 1) * step);
    Check(env_.Hint(count) == 0 ||
              (std::min(begin, end) >= 0 && std::max(begin, end) < env_.Hint(extent)),
          "reads out of range");
  }

  TensorType Constant() const {
    Operands(0, 0);
    return {node_.tensor.dtype(), ToShape(node_.tensor.shape())};
  }

  TensorType Sizes() const {
    Operands(0, 0);
    Check(Product(given_.shape) == std::ssize(attributes_.dims), "wrong number of elements");
    return {DType::kI64, given_.shape};
  }

  TensorType Map() const {
    const ScalarFnFacts& facts = FactsOf(attributes_.fn);
    Operands(facts.operands, facts.operands);
    const TensorType& last = In(facts.operands - 1);
    for (int i = 0; i + 1 < facts.operands; ++i) {
      Same(In(i).shape, last.shape);
      const bool is_condition = i == 0 && attributes_.fn == ScalarFn::kSelect;
      Check(In(i).dtype == (is_condition ? DType::kBool : last.dtype), "element types differ");
    }
    Check(facts.domain == ScalarDomain::kAny ||
              IsFloat(last.dtype) == (facts.domain == ScalarDomain::kFloat),
          "not defined for that element type");
    return {facts.is_predicate ? DType::kBool : last.dtype, last.shape};
  }

  TensorType Bitcast() const {
    Check(ElementBits(Only().dtype) == ElementBits(given_.dtype), "widths differ");
    return {given_.dtype, In(0).shape};
  }

  TensorType Broadcast() const {
    Rank(Only(), given_.shape.size());
    for (int axis = 0; axis < given_.rank(); ++axis) {
      if (env_.Simplify(In(0).shape[axis]) != 1) Same(In(0).shape[axis], given_.shape[axis]);
    }
    return {In(0).dtype, given_.shape};
  }

  TensorType Reshape() const {
    if (!env_.Decide(Equal(Product(Only().shape), Product(given_.shape)), node_.origin)) {
      Check(false, "does not have the elements of ",
            ShapeText(ToShape(Evaluate(given_.shape, env_.hints()))));
    }
    return {In(0).dtype, given_.shape};
  }

  TensorType Transpose() const {
    Rank(Only(), attributes_.axes.size());
    TensorType result{In(0).dtype};
    for (int axis : attributes_.axes) {
      Check(axis >= 0 && axis < In(0).rank() && std::ranges::count(attributes_.axes, axis) == 1,
            "not a permutation");
      result.shape.push_back(In(0).shape[axis]);
    }
    return result;
  }

  TensorType Slice() const {
    for (size_t rank : {given_.shape.size(), attributes_.dims.size(), attributes_.steps.size()})
      Rank(Only(), rank);
    for (int axis = 0; axis < given_.rank(); ++axis) {
      InRange(attributes_.dims[axis], given_.shape[axis], attributes_.steps[axis],
              In(0).shape[axis]);
    }
    return {In(0).dtype, given_.shape};
  }

  TensorType Concat() const {
    Operands(1, SIZE_MAX);
    TensorType result = In(0);
    const int joined = Axis(result);
    for (size_t i = 1; i < node_.operands.size(); ++i) {
      SameDType(result, In(i));
      Rank(In(i), result.shape.size());
      for (int axis = 0; axis < result.rank(); ++axis) {
        if (axis != joined) Same(result.shape[axis], In(i).shape[axis]);
      }
      result.shape[joined] = result.shape[joined] + In(i).shape[joined];
    }
    return result;
  }

  TensorType Pad() const {
    Operands(2, 2);
    SameDType(In(0), In(1));
    Rank(In(1), 0);
    for (size_t rank : {given_.shape.size(), attributes_.dims.size()}) Rank(In(0), rank);
    for (int axis = 0; axis < given_.rank(); ++axis) {
      InRange(attributes_.dims[axis], In(0).shape[axis], 1, given_.shape[axis]);
    }
    return {In(0).dtype, given_.shape};
  }

  TensorType Windows() const {
    const int slid = Axis(Only());
    Rank(given_, In(0).shape.size() + 1);
    Check(attributes_.steps.size() == 1 && attributes_.dilations.size() == 1 &&
              attributes_.steps[0] > 0 && attributes_.dilations[0] > 0,
          "needs one positive step and dilation");
    for (int axis = 0; axis < In(0).rank(); ++axis) {
      if (axis != slid) Same(In(0).shape[axis], given_.shape[axis]);
    }
    if (env_.Hint(given_.shape.back()) > 0) {
      InRange((given_.shape.back() - 1) * attributes_.dilations[0], given_.shape[slid],
              attributes_.steps[0], In(0).shape[slid]);
    }
    return {In(0).dtype, given_.shape};
  }

  TensorType Gather() const {
    Operands(2, 2);
    Indices(In(1));
    TensorType result = In(0);
    const auto after = result.shape.erase(result.shape.begin() + Axis(result));
    result.shape.insert(after, In(1).shape.begin(), In(1).shape.end());
    return result;
  }

  TensorType Scatter() const {
    Operands(3, 3);
    if (attributes_.fn != ScalarFn::kIdentity) Combiner();
    Rank(In(0), 2);
    Rank(In(1), 1);
    Indices(In(1));
    SameDType(In(0), In(2));
    Same(In(2).shape, Shape{In(1).shape[0], In(0).shape[1]});
    return In(0);
  }

  TensorType Update() const {
    Operands(3, 3);
    const int written = Axis(In(0));
    Check(written > 0, "cannot write along the sequences' own axis");
    SameDType(In(0), In(1));
    Rank(In(1), In(0).shape.size());
    for (int axis = 0; axis < In(0).rank(); ++axis) {
      if (axis != written) Same(In(0).shape[axis], In(1).shape[axis]);
    }
    Indices(In(2));
    Same(In(2).shape, Shape{In(0).shape[0]});
    return In(0);
  }

  TensorType Reduce() const {
    Combiner();
    TensorType result = Only();
    int previous = -1;
    for (int axis : attributes_.axes) {
      Check(axis > previous && axis < result.rank(), "axes must ascend within the rank");
      result.shape[previous = axis] = 1;
    }
    return result;
  }

  TensorType ArgSort() const {
    TensorType result{DType::kI64, Only().shape};
    Dim& length = result.shape[Axis(result)];
    Check(attributes_.dims.size() <= 1, "has one count at most");
    for (const Dim& count : attributes_.dims) {
      InRange(0, count, 1, length);
      length = count;
    }
    return result;
  }

  TensorType MatMul() const {
    Operands(2, 2);
    SameDType(In(0), In(1));
    const int rank = In(0).rank();
    Check(rank >= 2 && In(1).rank() == rank, "needs equal ranks of 2 or more");
    Same(std::span(In(0).shape).first(rank - 2), std::span(In(1).shape).first(rank - 2));
    Same(In(0).shape[rank - 1], In(1).shape[rank - 2]);
    return WithLast(In(0), In(1).shape.back());
  }

  TensorType Linear() const {
    Operands(2, 3);
    SameDType(In(0), In(1));
    Rank(In(1), 2);
    TensorType result = WithLast(In(0), In(1).shape[0]);
    Same(In(0).shape.back(), In(1).shape[1]);
    if (node_.operands.size() == 3) {
      SameDType(In(2), given_);
      Same(In(2).shape, Shape{In(1).shape[0]});
    }
    Check(FactsOf(attributes_.fn).operands == 1, "not an activation");
    return result;
  }

  TensorType QuantizedLinear(size_t operands_before_bias) const {
    Operands(operands_before_bias, operands_before_bias + 1);
    Rank(In(0), 2);
    Rank(In(1), 2);
    Check(attributes_.scaling != Scaling::kNone, "needs a scaling");
    Same(In(0).shape[1], In(1).shape[1] * (attributes_.scaling == Scaling::kGroup128 ? 2 : 1));
    if (node_.operands.size() > operands_before_bias) {
      SameDType(In(operands_before_bias), given_);
      Same(In(operands_before_bias).shape, Shape{In(1).shape[0]});
    }
    return WithLast(In(0), In(1).shape[0]);
  }

  TensorType GroupedLinear() const {
    Operands(3, 5);
    const int matrices = OperandsBeforeBias(graph_, node_.operands);
    Check(In(0).rank() > 0 && (matrices == 3 || matrices == 4), "has the wrong ranks");
    Rank(In(1), 2);
    const Dim rows = In(1).shape[0];
    for (int i = 1; i < matrices; ++i) {
      Rank(In(i), 2);
      Check(StaticSizes(In(i).shape) && In(i).shape[0] == rows && Product(In(i).shape) != 0,
            "needs weights of one fixed number of rows");
    }
    Float(In(0));
    Float(In(2));
    const Dim& depth = In(0).shape.back();
    Check(depth.is_constant() && depth != 0 && IsMultipleOf(depth, PackedLinear::kDepthMultiple),
          "needs a fixed depth in multiples of ", PackedLinear::kDepthMultiple);
    const int64_t bits = In(1).shape[1].constant() * 8 / depth.constant();
    Check(In(1).dtype == DType::kU8 && (bits == 2 || bits == 4 || bits == 8) &&
              depth * bits == In(1).shape[1] * 8,
          "needs codes of 2, 4 or 8 bits");
    const Dim& groups = In(2).shape[1];
    const int64_t size = depth.constant() / groups.constant();
    Check(groups * size == depth && size >= PackedLinear::kSmallestGroup &&
              std::has_single_bit(static_cast<uint64_t>(size)),
          "has groups of ", size);
    if (matrices == 4) {
      const bool are_packed = In(3).dtype == DType::kU8;
      if (!are_packed) Float(In(3));
      Same(In(3).shape[1], are_packed ? CeilDiv(groups * bits, 8) : groups);
    }
    SameDType(In(0), given_);
    if (matrices < std::ssize(node_.operands)) {
      SameDType(In(matrices), given_);
      Same(In(matrices).shape, Shape{rows});
    }
    return WithLast(In(0), rows);
  }

  TensorType CompressedLinear() const {
    Operands(2, 3);
    Rank(In(0), 2);
    const Node& compress = graph_[node_.operands[1]];
    Check(compress.op == Op::kCompress, "needs a compressed matrix");
    const TensorType& matrix = graph_[compress.operands[0]].type;
    SameDType(In(0), matrix);
    Same(In(0).shape[1], matrix.shape[1]);
    if (node_.operands.size() == 3) {
      SameDType(In(2), given_);
      Same(In(2).shape, Shape{matrix.shape[0]});
    }
    return WithLast(In(0), matrix.shape[0]);
  }

  TensorType SparseLinear() const {
    Operands(4, 4);
    for (int i = 1; i < 4; ++i) Rank(In(i), 1);
    Check(In(1).dtype == DType::kI32 && In(2).dtype == DType::kI32, "needs i32 indices");
    SameDType(In(0), In(3));
    Same(In(2).shape, In(3).shape);
    return WithLast(In(0), In(1).shape[0] - 1);
  }

  TensorType Conv() const {
    Operands(2, 2);
    // Quantized networks have unsigned images and signed filters.
    if (In(0).dtype != DType::kU8 || In(1).dtype != DType::kI8) SameDType(In(0), In(1));
    const size_t rank = given_.shape.size();
    Check(rank >= 3, "needs a spatial axis");
    for (size_t other : {In(1).shape.size(), attributes_.steps.size() + 2,
                         attributes_.dilations.size() + 2, attributes_.dims.size() + 2, rank}) {
      Rank(In(0), other);
    }
    const auto positive = [](int64_t value) { return value > 0; };
    Check(attributes_.groups > 0 && std::ranges::all_of(attributes_.steps, positive) &&
              std::ranges::all_of(attributes_.dilations, positive),
          "groups, steps and dilations must be positive");
    const size_t channel = attributes_.channels_last ? rank - 1 : 1;
    const Dim& whole = In(1).shape[0];
    const Dim grouped = In(1).shape[channel] * attributes_.groups;
    Check(env_.Decide(Equal(Mod(whole, attributes_.groups), 0), node_.origin),
          "groups do not divide the channels");
    Same(In(0).shape[0], given_.shape[0]);
    Same(In(0).shape[channel], attributes_.transposed ? whole : grouped);
    Same(given_.shape[channel], attributes_.transposed ? grouped : whole);
    return given_;
  }

  TensorType Attention() const {
    Operands(3, 6);
    for (int i = 0; i < 3; ++i) {
      Rank(In(i), 4);
      Float(In(i));
      SameDType(In(0), In(i));
    }
    const Shape& q = In(0).shape;
    const Shape& k = In(1).shape;
    Same(k, Shape{q[0], k[1], k[2], q[3]});
    Same(std::span(In(2).shape).first(3), std::span(k).first(3));
    Check(env_.Decide(Less(0, k[1]), node_.origin) &&
              env_.Decide(Equal(Mod(q[1], k[1]), 0), node_.origin),
          "the key heads do not divide the query heads");
    const auto [mask, gate, tiles, spans] = OptionalOperandsOf(graph_, node_.operands);
    for (const std::optional<int>& over_scores : {mask, gate}) {
      if (over_scores) Same(In(*over_scores).shape, Shape{q[0], q[1], q[2], k[2]});
    }
    Check(!mask || !IsInteger(In(*mask).dtype) || In(*mask).dtype == DType::kU32,
          "the mask must be bool or float");
    Check(!gate || (mask && IsFloat(In(*mask).dtype) && In(*gate).dtype == DType::kBool),
          "needs a float mask and a bool gate");
    if (tiles) Rank(In(*tiles), 4);
    if (spans) {
      Check(In(*spans).dtype == DType::kI32 && *spans + 1 == std::ssize(node_.operands),
            "the spans must be i32, and come last");
      Same(In(*spans).shape, Shape{q[0], 2});
    }
    Check(attributes_.dims.empty() || attributes_.dims.size() == 2, "a band has two ends");
    Check(attributes_.cap >= 0, "the cap is negative");
    return {In(0).dtype, {q[0], q[1], q[2], In(2).shape[3]}};
  }

  TensorType WithLast(const TensorType& rows, const Dim& columns) const {
    Check(rows.rank() > 0, "cannot contract a scalar");
    TensorType result{given_.dtype, rows.shape};
    result.shape.back() = columns;
    return result;
  }

  const Graph& graph_;
  const Node& node_;
  const Attributes& attributes_;
  const TensorType& given_;
  ShapeEnv& env_;
};

}  // namespace

bool IsWeight(const Graph& graph, const Node& node) {
  return node.op != Op::kInput && node.op != Op::kHold &&
         std::ranges::all_of(node.type.shape, &Dim::is_constant) &&
         std::ranges::all_of(node.attributes.dims, &Dim::is_constant) &&
         std::ranges::all_of(node.operands,
                             [&](Value operand) { return graph[operand].is_weight; });
}

TensorType InferType(const Graph& graph, const Node& node, ShapeEnv& env) {
  TensorType type = TypeRule(graph, node, env).Infer();
  type.shape = env.Simplify(type.shape);
  ValueOrThrow(CheckedBytes(type.dtype, Evaluate(type.shape, env.hints())));
  return type;
}

}  // namespace gauntlet
