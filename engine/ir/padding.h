// Pads and crops one axis.

#ifndef ENGINE_IR_PADDING_H_
#define ENGINE_IR_PADDING_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// Makes the axis `size` long, with x starting at `before`, which crops if it is negative.
Value PlaceAlong(Builder& builder, Value x, int axis, const Dim& before, const Dim& size);

// Appends `fill`, a scalar, or else zeros, until the axis is a multiple.
Value PadToMultiple(Builder& builder, Value x, int axis, int64_t multiple,
                    std::optional<Value> fill = {});

// Keeps the first `size` elements of the last axis.
Value CropLast(Builder& builder, Value x, const Dim& size);

}  // namespace gauntlet

#endif  // ENGINE_IR_PADDING_H_
