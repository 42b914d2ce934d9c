// A fused kernel: a straight-line program that runs at every point of a loop nest. The CPU back end
// interprets it and the CUDA back end prints it as source, so both get the same indices.

#ifndef ENGINE_PLAN_KERNEL_H_
#define ENGINE_PLAN_KERNEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/scalar_fn.h"
#include "engine/shape/dim.h"
#include "engine/types/tensor.h"

namespace gauntlet {

using BufferId = int32_t;

// The position of an instruction in its kernel.
using Register = int32_t;
inline constexpr Register kAlways = -1;

// A register holds its value in the compute type of `dtype` (see base/elements.h). Arithmetic on
// 16-bit floats does not round; a kCast or kStore does.
struct Instruction {
  enum class Kind : uint8_t {
    kImmediate,  // immediate
    kIndex,      // the value of `index`
    kInRange,    // 0 <= index < extent
    kLoad,       // buffer[index], or zero where `predicate` is false
    // Operand 0 as a position along an axis of `extent` elements, for use in later indices. One
    // that is out of range is an error where `predicate` is true, and reads as zero.
    kPosition,
    kMap,   // fn
    kCast,  // saturate
    kBitcast,
    kReduce,  // fn, over the reduced axes
    kStore,   // buffer[index] = operand 0, where `predicate` is true
  };

  Kind kind = Kind::kImmediate;
  DType dtype = DType::kF32;
  ScalarFn fn = ScalarFn::kIdentity;
  bool saturate = false;
  std::vector<Register> operands;
  Register predicate = kAlways;
  BufferId buffer = 0;
  Dim index;  // over loop variables, position variables and the plan's symbols
  Dim extent;
  Tensor immediate;
};

struct Kernel {
  Shape extents;
  int reduced_axes = 0;  // how many of the last axes each kReduce covers; the others make the rows
  std::vector<Instruction> instructions;
  bool wide_indices = false;  // an index may not fit in 32 bits
  // Each point makes a whole row of a product with a sparse matrix: there are many instructions,
  // whose loads and stores come in runs of neighbouring elements. There is no reduction.
  bool is_unrolled = false;

  int row_axes() const { return static_cast<int>(extents.size()) - reduced_axes; }
};

Dim LoopVariable(int axis);
// The number of a point among all of the kernel's, with the last loop running fastest.
Dim PointNumber(const Kernel& kernel);
Dim PositionVariable(Register position);
std::optional<int> AxisOfVariable(const std::string& symbol);
std::optional<Register> RegisterOfVariable(const std::string& symbol);

// True if it is evidently not negative, knowing only that no symbol is negative.
bool IsPlainlyNonNegative(const Dim& dim);

// The registers that an instruction reads: operands, predicate and positions.
std::vector<Register> DependenciesOf(const Instruction& instruction);

// For each instruction, whether it changes along the axes from `first_axis` on. A kReduce does not
// change along the reduced axes, and a kStore changes if its index does.
std::vector<bool> VariesFrom(const Kernel& kernel, int first_axis);

}  // namespace gauntlet

#endif  // ENGINE_PLAN_KERNEL_H_
