// ONNX Runtime's operators on weights that are quantized in blocks, and that stay packed.

#include <bit>

#include "engine/ir/packed_linear.h"
#include "engine/onnx/lower/quantized.h"
#include "engine/onnx/read/packed_tables.h"

namespace gauntlet::lower {
namespace {

int64_t BitsOf(const NodeContext& n, const Expr& bytes) {
  const int64_t bits = n.Int("bits", 4);
  Require(bytes.dtype() == DType::kU8 && (bits == 2 || bits == 4 || bits == 8),
          "needs bytes that hold values of 2, 4 or 8 bits");
  return bits;
}

// Files have such a tensor flat, or with two or three axes.
Expr AsMatrix(const NodeContext& n, const Expr& x, std::string_view what, const Dim& rows,
              const Dim& columns) {
  Require(n.Decide(Equal(Product(x.shape()), rows * columns)), "its ", what, " have ",
          n.Hint(Product(x.shape())), " elements, and K, N, bits and block_size need ",
          n.Hint(rows), " x ", n.Hint(columns));
  return x.Reshape({rows, columns});
}

// The layer with zeros after the depth of x, and weights of zero in as many more groups as it
// takes.
PackedLinear PaddedTo(int64_t depth, int64_t block, int64_t bits, PackedLinear layer) {
  const auto pad = [](Expr& x, const Dim& size) { x = x.Pad(-1, 0, size - x.dim(-1), 0); };
  const int64_t groups = depth / block;
  pad(layer.x, depth);
  pad(layer.codes, depth * bits / 8);
  pad(layer.scales, groups);
  if (layer.zeros)
    pad(*layer.zeros, layer.zeros->dtype() == DType::kU8 ? CeilDiv(groups * bits, 8) : groups);
  return layer;
}

// GPTQ's reordering gives each position of the depth its own group. No kernel reads that, or an
// unusual size of block, so such weights are decoded once.
Expr DenseProduct(const NodeContext& n, const PackedLinear& layer, const Expr& group_of) {
  const int64_t bits = BitsOf(n, layer.codes);
  Expr zero = n.Scalar(DType::kU8, 1 << (bits - 1));
  if (layer.zeros) {
    zero = layer.zeros->dtype() == DType::kU8 ? UnpackedCodes(*layer.zeros, bits) : *layer.zeros;
    zero = zero.Gather(group_of, 1);
  }
  const Expr codes = UnpackedCodes(layer.codes, bits).Slice(1, 0, layer.x.dim(-1));
  const Expr w = Dequantized(codes, layer.scales.Gather(group_of, 1), zero).Cast(layer.x.dtype());
  return ScaledMatMul(n, layer.x, w.SwapAxes(0, 1), 1, layer.bias);
}

Expr MatMulNBits(NodeContext& n) {
  enum Input : uint8_t { kA, kCodes, kScales, kZeros, kGroupIndices, kBias };
  if (n.Flag("weight_prepacked"))
    Refuse("its weights are packed for one of ONNX Runtime's CUDA kernels (weight_prepacked)");
  const int64_t rows = n.Int("N");
  const int64_t depth = n.Int("K");
  const int64_t block = n.Int("block_size");
  const int64_t bits = BitsOf(n, n[kCodes]);
  Require(block > 0 && block <= INT32_MAX && block * bits % 8 == 0, "its block size is ", block);
  Require(n[kA].rank() > 0 && depth >= 0 && n.Decide(Equal(n[kA].dim(-1), depth)), "K is ", depth,
          ", which is not the last size of its input");
  const Dim blocks = CeilDiv(depth, block);
  PackedLinear layer{.x = n[kA].ReshapeAxes(n[kA].rank() - 1, n[kA].rank(), {depth}),
                     .codes = AsMatrix(n, n[kCodes], "codes", rows, blocks * (block * bits / 8)),
                     .scales = AsMatrix(n, n[kScales], "scales", rows, blocks)};
  if (n.Has(kZeros)) {
    const bool are_packed = n[kZeros].dtype() == DType::kU8;
    layer.zeros = AsMatrix(n, n[kZeros], "zero points", rows,
                           are_packed ? CeilDiv(blocks * bits, 8) : blocks);
  }
  if (n.Has(kBias)) layer.bias = n[kBias].Cast(n[kA].dtype()).BroadcastTo({rows});
  if (n.Has(kGroupIndices)) return DenseProduct(n, layer, n[kGroupIndices].Slice(0, 0, depth));
  if (block < PackedLinear::kSmallestGroup || !std::has_single_bit(static_cast<uint64_t>(block)) ||
      depth == 0 || rows == 0)
    return DenseProduct(n, layer, n.Iota(depth) / Dim(block));
  const int64_t multiple = std::max(block, PackedLinear::kDepthMultiple);
  return PaddedTo((depth + multiple - 1) / multiple * multiple, block, bits, layer).Add();
}

// Only the rows that are asked for are decoded. An index out of range gives zeros.
Expr GatherBlockQuantized(NodeContext& n) {
  enum Input : uint8_t { kData, kIndices, kScales, kZeros };
  const Expr data = n[kData];
  const int axis = data.Axis(n.Int("gather_axis", 0));
  const int block_axis = data.Axis(n.Int("quantize_axis", 1));
  const bool is_packed = data.dtype() == DType::kU8;
  Require(!is_packed || (axis < block_axis && block_axis == data.rank() - 1),
          "packed bytes need blocks along their last axis, and indices along another");
  Require(n[kScales].rank() == data.rank(), "its scales do not have the rank of its data");
  const Dim size = data.dim(axis);
  const Expr given = n[kIndices].Cast(DType::kI64);
  const Expr exists = (given >= -size) & (given < size);
  const Expr indices = exists.Select((given < 0).Select(given + size, given), 0);

  Expr codes = data.Gather(indices, axis);
  std::optional<Expr> zero;
  if (is_packed) codes = UnpackedCodes(codes, BitsOf(n, data));
  if (n.HasAttribute(kPackedCodeType)) {
    codes = codes.Cast(DType::kU4).Bitcast(n.Type(kPackedCodeType));
  } else if (is_packed) {
    zero = n.Scalar(DType::kU8, 1 << (BitsOf(n, data) - 1));
  }
  // Where the axis of the blocks is after the gather.
  const int moved_axis = block_axis + (block_axis > axis ? indices.rank() - 1 : 0);
  int64_t block = n.Int("block_size", 128);
  if (block == 0) block = std::max<int64_t>(n.Pin(data.dim(block_axis)), 1);
  Require(block > 0, "its block size is ", block);
  const auto for_codes = [&](Expr parameter) {
    if (axis == block_axis) return parameter.Gather(indices / Dim(block), axis);
    const bool is_shared = n.Decide(Equal(parameter.dim(axis), 1));
    parameter = parameter.Gather(is_shared ? indices * 0 : indices, axis);
    if (is_packed && parameter.dtype() == DType::kU8)
      parameter = UnpackedCodes(parameter, BitsOf(n, data)).Slice(-1, 0, n[kScales].dim(-1));
    return SpreadOver(parameter, codes, moved_axis, block);
  };
  if (n.Has(kZeros)) zero = for_codes(n[kZeros]);
  Shape lanes = indices.shape();
  lanes.resize(codes.rank() - axis, 1);
  return exists.Reshape(lanes).Select(
      Dequantized(codes, for_codes(n[kScales]), zero).Cast(n[kScales].dtype()), 0);
}

}  // namespace

LoweringTable OrtPackedWeights() {
  return {{"com.microsoft.MatMulNBits", MatMulNBits},
          {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized}};
}

}  // namespace gauntlet::lower
