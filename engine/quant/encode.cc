#include "engine/quant/encode.h"

#include <cfloat>
#include <cmath>

#include "engine/base/elements.h"
#include "engine/ir/padding.h"

namespace gauntlet {
namespace {

using Scheme = Quantizer::Scheme;
using Fn = ScalarFn;

constexpr double kLargestE4M3 = 448;
constexpr double kLargestE2M1 = 6;

class Encoder {
 public:
  Encoder(Builder& builder, const Quantizer& quantizer) : b_(builder), quantizer_(quantizer) {}

  Encoded Int8Rows(Value x) {
    const Value scales =
        b_.MapScalar(Fn::kMax, b_.MapScalar(Fn::kDiv, Amax(x, {1}), 127.5), 0x1p-23);
    return {b_.Cast(RoundAndClamp(b_.Map(Fn::kMul, {x, Over(1, scales)}), -128, 127), DType::kI8),
            scales};
  }

  Encoded Fp8Rows(Value x) {
    // The floor keeps a row of zeros from becoming 0 / 0.
    const Value scales =
        b_.MapScalar(Fn::kMax, b_.MapScalar(Fn::kDiv, Amax(x, {1}), kLargestE4M3), FLT_MIN);
    return {b_.Cast(b_.Map(Fn::kDiv, {x, scales}), DType::kF8E4M3), scales};
  }

  Encoded Int4Groups(Value x) {
    constexpr int kGroup = 128;
    // Pads with a value that cannot be the extreme.
    const auto extreme = [&](Fn fn) {
      return b_.Reduce(fn, Blocks(x, 1, kGroup, b_.Constant(CombinerIdentity(fn, DType::kF32))),
                       {1, 3});
    };
    const Value low = extreme(Fn::kMin);
    const Value range = b_.Map(Fn::kSub, {extreme(Fn::kMax), low});
    const Value scales = b_.MapScalar(Fn::kDiv, b_.MapScalar(Fn::kMax, range, 1e-6), 15);
    const Value steps = b_.Map(Fn::kDiv, {b_.Map(Fn::kSub, {Blocks(x, 1, kGroup), low}), scales});
    return {.codes = Unblocked(b_.Cast(RoundAndClamp(steps, 0, 15), DType::kU8), x),
            .scales = PerBlock(scales),
            .block_columns = kGroup,
            .offsets = PerBlock(low)};
  }

  Encoded Fp8Tensor(Value x) {
    const Value gain = Fp8Gain(Amax(WithoutNan(x), {0, 1}));
    return {.codes = b_.Cast(b_.Map(Fn::kMul, {x, gain}), DType::kF8E4M3),
            .scales = Over(1, gain),
            .block_rows = 0};
  }

  Encoded Fp8Blocks(Value x, int64_t block_rows) {
    const Value blocks = Blocks(x, block_rows, 128);
    const Value gain = Fp8Gain(Amax(WithoutNan(blocks), {1, 3}));
    return {Unblocked(b_.Cast(b_.Map(Fn::kMul, {blocks, gain}), DType::kF8E4M3), x),
            PerBlock(Over(1, gain)), block_rows, 128};
  }

  Encoded Mxfp8(Value x) {
    const Value blocks = Blocks(x, 1, 32);
    const Value scales = b_.Cast(
        b_.MapScalar(Fn::kMul, Amax(WithoutNan(blocks), {1, 3}), 1 / kLargestE4M3), DType::kF8E8M0);
    const Value scaled = b_.Map(Fn::kMul, {blocks, Over(1, b_.Cast(scales, DType::kF32))});
    return {Unblocked(b_.Cast(scaled, DType::kF8E4M3), x), PerBlock(scales), 1, 32};
  }

  Encoded Nvfp4(Value x) {
    if (const auto signs = quantizer_.rotation_signs()) x = Rotated(x, *signs);
    const Value blocks = Blocks(x, 1, 16);
    const Value amax = Amax(blocks, {1, 3});
    const Value gain = Gain(kLargestE4M3 * kLargestE2M1, Amax(WithoutNan(amax), {0, 2}));
    const Value scales = b_.Cast(
        b_.Map(Fn::kMul, {amax, b_.MapScalar(Fn::kMul, gain, 1 / kLargestE2M1)}), DType::kF8E4M3);
    const Value step = b_.Map(Fn::kMul, {b_.Cast(scales, DType::kF32), Over(1, gain)});
    const Value scaled = b_.Map(Fn::kMul, {blocks, b_.MapScalar(Fn::kMin, Over(1, step), FLT_MAX)});
    return {.codes = Unblocked(b_.Cast(scaled, DType::kF4E2M1), x),
            .scales = PerBlock(scales),
            .block_columns = 16,
            .global_scale = b_.Reshape(Over(1, gain), {1, 1})};
  }

 private:
  Value Number(double value) { return b_.Scalar(DType::kF32, value); }
  Value Over(double numerator, Value x) { return b_.Map(Fn::kDiv, {Number(numerator), x}); }
  Value WithoutNan(Value x) { return b_.Select(b_.Map(Fn::kIsNan, {x}), Number(0), x); }
  Value Amax(Value x, std::vector<int> axes) {
    return b_.Reduce(Fn::kMax, b_.Map(Fn::kAbs, {x}), std::move(axes));
  }
  Value RoundAndClamp(Value x, double low, double high) {
    return b_.MapScalar(Fn::kMin, b_.MapScalar(Fn::kMax, b_.Map(Fn::kRound, {x}), low), high);
  }

  // What takes amax to `largest`; 1 if amax is zero or infinite.
  Value Gain(double largest, Value amax) {
    const Value is_useless =
        b_.Map(Fn::kOr, {b_.MapScalar(Fn::kLessEqual, amax, 0), b_.Map(Fn::kIsInf, {amax})});
    return b_.Select(is_useless, Number(1), b_.MapScalar(Fn::kMin, Over(largest, amax), FLT_MAX));
  }

  Value Fp8Gain(Value amax) {
    const Value gain = Gain(kLargestE4M3, b_.MapScalar(Fn::kMax, amax, quantizer_.amax_epsilon()));
    if (!quantizer_.power_of_two_scales()) return gain;
    return b_.Bitcast(
        b_.Map(Fn::kAnd, {b_.Bitcast(gain, DType::kU32), b_.Integer(DType::kU32, 0xFF800000)}),
        DType::kF32);
  }

  // [R, K] as [R / rows, rows, K / columns, columns].
  Value Blocks(Value x, int64_t rows, int64_t columns, std::optional<Value> fill = {}) {
    x = PadToMultiple(b_, PadToMultiple(b_, x, 1, columns, fill), 0, rows, fill);
    const Shape shape = b_.shape(x);
    return b_.Reshape(x, {FloorDiv(shape[0], rows), rows, FloorDiv(shape[1], columns), columns});
  }
  Value Unblocked(Value blocks, Value like) {
    const Shape shape = b_.shape(blocks);
    return b_.SliceAxis(b_.Reshape(blocks, {shape[0] * shape[1], shape[2] * shape[3]}), 0, 0,
                        b_.shape(like)[0]);
  }
  Value PerBlock(Value reduced) {
    return b_.Reshape(reduced, {b_.shape(reduced)[0], b_.shape(reduced)[2]});
  }

  // Each 16-vector times diag(signs) * H / 4, as butterflies, which fix the order of the sums.
  Value Rotated(Value matrix, uint16_t signs) {
    std::vector<double> factors(16);
    for (int i = 0; i < 16; ++i) factors[i] = (signs >> i & 1) != 0 ? -0.25 : 0.25;
    Value x = b_.Map(Fn::kMul,
                     {Blocks(matrix, 1, 16), b_.Constant(FromVector(DType::kF32, {16}, factors))});
    const Shape shape = b_.shape(x);
    const Value plus_minus = b_.Constant(FromVector<double>(DType::kF32, {2, 1}, {1, -1}));
    for (int64_t half = 1; half < 16; half *= 2) {
      x = b_.Reshape(x, {shape[0], shape[2] * (8 / half), 2, half});
      x = b_.Map(Fn::kAdd, {b_.SliceAxis(x, 2, 0, 1),
                            b_.Map(Fn::kMul, {b_.SliceAxis(x, 2, 1, 1), plus_minus})});
    }
    return b_.Reshape(x, {shape[0], shape[2] * 16});
  }

  Builder& b_;
  const Quantizer& quantizer_;
};

// One value per block, repeated to cover [rows, columns].
Value Spread(Builder& b, Value per_block, const Encoded& encoded) {
  per_block = b.Cast(per_block, DType::kF32);
  if (encoded.block_columns == 0) return per_block;
  const Shape blocks = b.shape(per_block);
  const Value repeated =
      b.BroadcastTo(b.Reshape(per_block, {blocks[0], 1, blocks[1], 1}),
                    {blocks[0], encoded.block_rows, blocks[1], encoded.block_columns});
  const Value matrix =
      b.Reshape(repeated, {blocks[0] * encoded.block_rows, blocks[1] * encoded.block_columns});
  return b.SliceAxis(matrix, 0, 0, b.shape(encoded.codes)[0]);
}

}  // namespace

bool IsWeightOnly(Scheme scheme) {
  return scheme == Scheme::kInt8Weight || scheme == Scheme::kInt4Weight ||
         scheme == Scheme::kFp8Weight;
}

Encoded Encode(Builder& builder, const Quantizer& quantizer, Value matrix, bool is_weight) {
  Encoder encoder(builder, quantizer);
  const Value x = builder.Cast(matrix, DType::kF32);
  switch (quantizer.scheme()) {
    case Scheme::kInt8Weight:
    case Scheme::kInt8Dynamic:
      return encoder.Int8Rows(x);
    case Scheme::kFp8Weight:
    case Scheme::kFp8Row:
      return encoder.Fp8Rows(x);
    case Scheme::kInt4Weight:
      return encoder.Int4Groups(x);
    case Scheme::kFp8Tensor:
      return encoder.Fp8Tensor(x);
    case Scheme::kFp8Block:
      return encoder.Fp8Blocks(x, is_weight ? 128 : 1);
    case Scheme::kMxfp8:
      return encoder.Mxfp8(x);
    case Scheme::kNvfp4:
      return encoder.Nvfp4(x);
    case Scheme::kNone:
      break;
  }
  throw GraphError(EngineBug("there is nothing to encode with"));
}

Value DecodeBlocks(Builder& b, const Encoded& encoded) {
  const Value scaled =
      b.Map(Fn::kMul, {b.Cast(encoded.codes, DType::kF32), Spread(b, encoded.scales, encoded)});
  return encoded.offsets ? b.Map(Fn::kAdd, {scaled, Spread(b, *encoded.offsets, encoded)}) : scaled;
}

Value PackNibbles(Builder& b, Value codes) {
  if (b.dtype(codes) == DType::kF4E2M1) codes = b.Cast(b.Bitcast(codes, DType::kU4), DType::kU8);
  const Dim pairs = FloorDiv(b.shape(codes)[1], 2);
  const Value high = b.MapScalar(Fn::kShiftLeft, b.SliceAxis(codes, 1, 1, pairs, 2), 4);
  return b.Map(Fn::kOr, {b.SliceAxis(codes, 1, 0, pairs, 2), high});
}

Value UnpackNibbles(Builder& b, Value packed) {
  const Shape shape = b.shape(packed);
  const Value shifts =
      b.Cast(b.MapScalar(Fn::kMul, b.Iota({shape[0], shape[1], 2}, 2), 4), DType::kU8);
  const Value shifted =
      b.Map(Fn::kShiftRight, {b.Reshape(packed, {shape[0], shape[1], 1}), shifts});
  return b.Reshape(b.MapScalar(Fn::kAnd, shifted, 15), {shape[0], shape[1] * 2});
}

Value TileScales(Builder& b, Value scales) {
  const Value bytes =
      PadToMultiple(b, PadToMultiple(b, b.Bitcast(scales, DType::kU8), 0, 128), 1, 4);
  const Shape shape = b.shape(bytes);
  return b.Transpose(b.Reshape(bytes, {FloorDiv(shape[0], 128), 4, 32, FloorDiv(shape[1], 4), 4}),
                     {0, 3, 2, 1, 4});
}

}  // namespace gauntlet
