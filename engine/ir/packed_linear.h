// The parts of a kPackedLinear with Scaling::kGroups, by name. base/scaling.h has the format.
//
// It is kLinear on the decoded weights, rounded to the type of x. The bits of a code and the size
// of a group follow from the shapes.

#ifndef ENGINE_IR_PACKED_LINEAR_H_
#define ENGINE_IR_PACKED_LINEAR_H_

#include <cstdint>
#include <optional>
#include <span>

#include "engine/ir/expr.h"

namespace gauntlet {

struct PackedLinear {
  static constexpr int64_t kDepthMultiple = 32;
  // The size of a group is a power of two.
  static constexpr int64_t kSmallestGroup = 16;

  Expr x;                     // [.., K]
  Expr codes;                 // u8 [N, K * bits / 8]
  Expr scales;                // [N, G]
  std::optional<Expr> zeros;  // floats [N, G], or u8 [N, G * bits / 8 rounded up]
  std::optional<Expr> bias;   // [N], of the type of x

  static PackedLinear Of(Builder& builder, std::span<const Value> operands);

  // Adds the node, which is [.., N].
  Expr Add() const;
  // The weights [N, K], of the type of x.
  Expr Decoded() const;
};

// How many of the operands of a kLinear or a kPackedLinear come before its bias, if it has one.
int OperandsBeforeBias(const Graph& graph, std::span<const Value> operands);

// Each byte along the last axis as 8 / `bits` bytes, with the one from its low bits first.
Expr UnpackedCodes(const Expr& bytes, int64_t bits);

}  // namespace gauntlet

#endif  // ENGINE_IR_PACKED_LINEAR_H_
