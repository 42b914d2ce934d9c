// The operand of a GEMM at given sizes, as BLAS libraries describe it.

#ifndef ENGINE_PLAN_MATRICES_H_
#define ENGINE_PLAN_MATRICES_H_

#include <algorithm>
#include <cstdint>

#include "engine/plan/plan.h"

namespace gauntlet {

struct MatrixLayout {
  int64_t rows = 0;
  int64_t columns = 0;
  bool is_row_major = true;
  int64_t leading = 1;  // the stride that is not 1
};

// Of the last two axes.
inline MatrixLayout MatrixLayoutOf(const View& view, const Bindings& bindings) {
  const std::vector<int64_t> sizes = Evaluate(std::span(view.shape).last(2), bindings);
  const std::vector<int64_t> strides = Evaluate(std::span(view.strides).last(2), bindings);
  const bool is_row_major = strides[1] == 1 || (sizes[1] == 1 && strides[0] != 1);
  const int dense = is_row_major ? 1 : 0;
  return {sizes[0], sizes[1], is_row_major,
          std::max<int64_t>({strides[1 - dense], sizes[dense], 1})};
}

}  // namespace gauntlet

#endif  // ENGINE_PLAN_MATRICES_H_
