// Quantization as ONNX defines it, for its own operators and for ONNX Runtime's.

#ifndef ENGINE_ONNX_LOWER_QUANTIZED_H_
#define ENGINE_ONNX_LOWER_QUANTIZED_H_

#include <optional>

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {

// Scales and zero points broadcast against x. `steps` is already divided by the scale.
Expr Quantized(const Expr& steps, const std::optional<Expr>& zero_point, DType dtype,
               bool saturate = true);
// In f32 or better.
Expr Dequantized(const Expr& x, const Expr& scale, const std::optional<Expr>& zero_point);

// A scale or zero point of x, made to broadcast against it: one for all of x, one per position of
// the axis, or, with a block size, one per block along it.
Expr SpreadOver(const Expr& parameter, const Expr& x, int64_t axis, int64_t block_size = 0);

// The exact i32 product of (a - a_zero) and (b - b_zero), through a matmul of i8. A vector of zero
// points is per row of `a`, or per column of `b`.
Expr IntegerMatMul(const NodeContext& n, const Expr& a, const std::optional<Expr>& a_zero,
                   const Expr& b, const std::optional<Expr>& b_zero);

// ONNX's DynamicQuantizeLinear.
struct DynamicallyQuantized {
  Expr values;
  Expr scale;
  Expr zero_point;
};
DynamicallyQuantized QuantizeDynamically(const Expr& x);

}  // namespace gauntlet::lower

#endif  // ENGINE_ONNX_LOWER_QUANTIZED_H_
