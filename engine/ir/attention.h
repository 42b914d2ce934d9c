// The parts of a kAttention node, by name.
//
// The score of query i and key j is scale * q[i] . k[j], and then, in order:
//
//   cap    s becomes cap * tanh(s / cap), unless cap is 0
//   gate   s becomes 0 where it is false, whatever s was
//   mask   a bool keeps the key; a float, of any float type, is added
//   band   keeps the key if lower <= j - (first + i) <= upper
//   spans  keeps the key if j < length, where [length, first] = spans[sequence]
//
// Without spans, `first` is 0. So a causal attention of M new queries over N keys has upper = N -
// M, and one over a cache whose sequences each have their own `past` has upper = 0 and the spans
// [past + M, past]. A length is clamped to between 0 and N.
//
// What lies past a length never reaches the result, so a cache needs no clearing. A NaN or an
// infinity in any other key or value that is not kept may reach it or not: kernels skip whole
// tiles.

#ifndef ENGINE_IR_ATTENTION_H_
#define ENGINE_IR_ATTENTION_H_

#include <optional>
#include <span>

#include "engine/ir/expr.h"
#include "engine/shape/band.h"

namespace gauntlet {

// A key whose float mask is this far below another's counts as not kept. Exporters mask with their
// type's lowest number, which in f16 is -65504.
inline constexpr double kMaskedBelow = 60000;

struct Attention {
  Expr q;                    // [B, H, M, D]
  Expr k;                    // [B, G, N, D], where G divides H
  Expr v;                    // [B, G, N, E]
  std::optional<Expr> mask;  // broadcasts to [B, H, M, N]
  std::optional<Expr> gate;  // the same; only with a float mask
  // Set only by the compiler, shortly before lowering. AttentionStep describes tiles and u32 masks.
  std::optional<Expr> tiles;
  std::optional<Expr> spans;  // i32 [B, 2]
  Band band;
  double scale = 1;
  double cap = 0;
  bool zero_empty_rows = false;  // a row that keeps no key has weights of 0, rather than of NaN
  bool zero_nan_rows = false;    // any row of weights that is NaN becomes 0

  // `node` on `operands`, which are values of `builder`.
  static Attention Of(Builder& builder, const Node& node, std::span<const Value> operands);

  // Adds the node, which is [B, H, M, E].
  Expr Add() const;

  // A bool that broadcasts to [B, H, M, N]: the keys that the band and the spans keep. Nothing if
  // there is neither.
  std::optional<Expr> KeptByPosition() const;
  // The same attention with a mask in place of its band and its spans.
  Attention WithPositionsInMask() const;
};

// Where each optional operand is among a node's.
struct AttentionOperands {
  std::optional<int> mask, gate, tiles, spans;
};
AttentionOperands OptionalOperandsOf(const Graph& graph, std::span<const Value> operands);

Band BandOf(const Attributes& attention);

// [B] lengths and [B] first positions, of any integer type, as spans.
Expr SpansOf(const Expr& lengths, const Expr& firsts);

}  // namespace gauntlet

#endif  // ENGINE_IR_ATTENTION_H_
