#include "engine/ir/padding.h"

namespace gauntlet {

Value PlaceAlong(Builder& b, Value x, int axis, const Dim& before, const Dim& size) {
  std::vector<Dim> offsets(b.rank(x), 0);
  Shape padded = b.shape(x);
  offsets[axis] = b.env().Simplify(Max(before, 0));
  const Dim start = offsets[axis] - before;
  padded[axis] = Max(padded[axis] + offsets[axis], start + size);
  const Value zero = b.Scalar(b.dtype(x), 0);
  return b.SliceAxis(b.Pad(x, zero, std::move(offsets), std::move(padded)), axis, start, size);
}

Value PadToMultiple(Builder& b, Value x, int axis, int64_t multiple, std::optional<Value> fill) {
  Shape padded = b.shape(x);
  padded[axis] = CeilDiv(padded[axis], multiple) * multiple;
  const Value scalar = fill ? *fill : b.Scalar(b.dtype(x), 0);
  return b.Pad(x, scalar, std::vector<Dim>(b.rank(x), 0), std::move(padded));
}

Value CropLast(Builder& b, Value x, const Dim& size) {
  return b.SliceAxis(x, b.rank(x) - 1, 0, size);
}

}  // namespace gauntlet
