#include "engine/compiler/own_steps.h"

#include "absl/log/check.h"
#include "engine/indexing/indexing.h"
#include "engine/ir/attention.h"
#include "engine/ir/packed_linear.h"

namespace gauntlet {
namespace {

View Transposed(View matrix) {
  std::swap(matrix.shape[0], matrix.shape[1]);
  std::swap(matrix.strides[0], matrix.strides[1]);
  return matrix;
}

View Reshaped(View contiguous, Shape shape) {
  contiguous.strides = ContiguousStrides(shape);
  contiguous.shape = std::move(shape);
  return contiguous;
}

View AroundAxis(const View& contiguous, int axis) {
  const std::span shape = contiguous.shape;
  return Reshaped(contiguous,
                  {Product(shape.first(axis)), shape[axis], Product(shape.subspan(axis + 1))});
}

}  // namespace

Step StepOfNode(const Graph& graph, const Node& node, const std::vector<View>& in,
                const View& result, bool allow_tf32, absl::FunctionRef<View()> new_scratch) {
  const Attributes& attributes = node.attributes;
  const auto optional = [&](size_t i) {
    return i < in.size() ? std::optional(in[i]) : std::nullopt;
  };
  const auto rows = [&] { return Reshaped(result, {in[0].shape[0], result.shape.back()}); };
  switch (node.op) {
    case Op::kMatMul: {
      Shape shape = in[0].shape;
      shape.back() = result.shape.back();
      return {GemmStep{
          .a = in[0], .b = in[1], .out = Reshaped(result, shape), .allow_tf32 = allow_tf32}};
    }
    case Op::kLinear:
      return {GemmStep{.a = in[0],
                       .b = Transposed(in[1]),
                       .out = rows(),
                       .bias = optional(2),
                       .activation = attributes.fn,
                       .allow_tf32 = allow_tf32}};
    case Op::kScaledLinear:
      return {GemmStep{.a = in[0],
                       .b = Transposed(in[1]),
                       .out = rows(),
                       .bias = optional(4),
                       .activation = attributes.fn,
                       .scaling = attributes.scaling,
                       .a_scales = in[2],
                       .b_scales = in[3]}};
    case Op::kPackedLinear: {
      const int before_bias = OperandsBeforeBias(graph, node.operands);
      return {PackedGemmStep{.x = in[0],
                             .codes = in[1],
                             .scales = in[2],
                             .out = rows(),
                             .scratch = new_scratch(),
                             .zeros = before_bias == 4 ? optional(3) : std::nullopt,
                             .bias = optional(before_bias),
                             .scaling = attributes.scaling,
                             .allow_tf32 = allow_tf32}};
    }
    case Op::kSparseLinear:
      return {SparseStep{
          .x = in[0], .offsets = in[1], .columns = in[2], .values = in[3], .out = rows()}};
    case Op::kCompress:
      return {CompressStep{.x = in[0], .out = result}};
    case Op::kCompressedLinear:
      return {CompressedGemmStep{.x = in[0], .w = in[1], .out = result, .bias = optional(2)}};
    case Op::kAttention: {
      View out = result;
      out.strides = StoredStrides(node);
      const AttentionOperands at = OptionalOperandsOf(graph, node.operands);
      return {AttentionStep{.q = in[0],
                            .k = in[1],
                            .v = in[2],
                            .out = out,
                            .mask = optional(at.mask.value_or(in.size())),
                            .tiles = optional(at.tiles.value_or(in.size())),
                            .spans = optional(at.spans.value_or(in.size())),
                            .band = BandOf(attributes),
                            .scale = attributes.scalar,
                            .cap = attributes.cap,
                            .zero_empty_rows = attributes.zero_empty_rows,
                            .zero_nan_rows = attributes.zero_nan_rows}};
    }
    case Op::kConv:
      return {ConvStep{.x = in[0],
                       .w = in[1],
                       .out = result,
                       .steps = attributes.steps,
                       .dilations = attributes.dilations,
                       .padding = attributes.dims,
                       .groups = attributes.groups,
                       .transposed = attributes.transposed,
                       .channels_last = attributes.channels_last,
                       .allow_tf32 = allow_tf32}};
    case Op::kScatter:
      return {ScatterStep{
          .indices = in[1], .updates = in[2], .out = result, .combiner = attributes.fn}};
    case Op::kScan:
      return {ScanStep{.x = AroundAxis(in[0], attributes.axis),
                       .out = AroundAxis(result, attributes.axis),
                       .combiner = attributes.fn}};
    default:
      DCHECK(node.op == Op::kArgSort) << OpName(node.op) << " has no step of its own";
      return {SortStep{.x = AroundAxis(in[0], attributes.axis),
                       .out = AroundAxis(result, attributes.axis),
                       .descending = attributes.descending}};
  }
}

}  // namespace gauntlet
