// Recognizes a tensor that is dequantized from bytes.

#ifndef ENGINE_QUANT_CODED_H_
#define ENGINE_QUANT_CODED_H_

#include <optional>

#include "engine/ir/expr.h"

namespace gauntlet {

// (codes - zero) * scale. The last two have one value, or one for each position of the first axis.
struct Coded {
  Expr codes;
  std::optional<Expr> zero;  // as the codes' type
  std::optional<Expr> scale;
};

// Without `per_filter`, it accepts only a single scale and zero point.
std::optional<Coded> AsCoded(Expr x, bool per_filter);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_CODED_H_
