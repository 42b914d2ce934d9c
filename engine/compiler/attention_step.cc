#include "engine/compiler/attention_step.h"

#include "engine/compiler/mask_tiles.h"
#include "engine/compiler/precision.h"
#include "engine/ir/composites.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int kHeadSizeMultiple = 8;

// Both as one u32 mask, in the form that AttentionStep describes.
Expr GatedMask(const Expr& mask, const Expr& gate) {
  const Expr bits = mask.Cast(DType::kF32).Bitcast(DType::kU32);
  return gate.Select(bits & Dim(0xFFFFFFFE), bits | Dim(1));
}

}  // namespace

std::optional<Value> AsAttentionStep(Attention attention, const Capabilities& capabilities) {
  Builder& b = attention.q.builder();
  const Dim key_size = attention.q.dim(3);
  const Dim value_size = attention.v.dim(3);
  if (!capabilities.has_attention || !key_size.is_constant() || !value_size.is_constant() ||
      key_size == 0 || value_size == 0 || !(static_cast<float>(attention.scale) > 0))
    return {};
  if (!capabilities.attention_has_structure) {
    if (attention.cap > 0) return {};
    attention = attention.WithPositionsInMask();
  }
  const DType result = attention.q.dtype();
  for (DType dtype : {result, AtLeastF32(result)}) {
    const int multiple = Is16BitFloat(dtype) ? kHeadSizeMultiple : 1;
    const auto padded = [&](const Dim& size) {
      return CeilDiv(size, multiple).constant() * multiple;
    };
    if (!capabilities.has_attention(dtype, padded(key_size), padded(value_size))) continue;
    for (Expr* x : {&attention.q, &attention.k, &attention.v})
      *x = x->With(PadToMultiple(b, CastBelowMovement(b, x->value(), dtype), 3, multiple));
    if (capabilities.attention_has_structure) attention.tiles = TilesOfMask(attention);
    if (attention.gate) attention.mask = GatedMask(*attention.mask, *attention.gate);
    attention.gate.reset();
    return b.Cast(CropLast(b, attention.Add().value(), value_size), result);
  }
  return {};
}

}  // namespace gauntlet
