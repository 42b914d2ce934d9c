// What the lowerings of ONNX Runtime's attention operators share.

#ifndef ENGINE_ONNX_LOWER_ORT_ATTENTION_H_
#define ENGINE_ONNX_LOWER_ORT_ATTENTION_H_

#include <optional>

#include "engine/ir/attention.h"
#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {

// [batch, sequence, heads * size] as [batch, heads, sequence, size], and back.
Expr SplitHeads(const NodeContext& n, const Expr& x, int64_t heads);
Expr JoinHeads(const Expr& x);

// The attribute `scale`, where 0 too stands for 1 / sqrt(size).
double OrtScaleOf(const NodeContext& n, const Expr& q);

// `x` [batch, heads, sequence, size] with its first `size` elements rotated in pairs, which are
// neighbours or else half of that apart. `positions` broadcasts to [batch, sequence], and picks
// rows of the tables.
Expr Rotated(const Expr& x, const Expr& positions, const Expr& cos_table, const Expr& sin_table,
             const Dim& size, bool is_interleaved);

// An attention in plain products, for what no attention kernel does.
struct AttentionStages {
  Expr scores;  // capped and masked
  Expr weights;
  Expr result;
};
// `sinks` broadcasts to [batch, heads, 1, 1]: the score of one more key, whose value is zero.
AttentionStages InStages(const NodeContext& n, Attention attention,
                         const std::optional<Expr>& sinks = {});

}  // namespace gauntlet::lower

#endif  // ENGINE_ONNX_LOWER_ORT_ATTENTION_H_
