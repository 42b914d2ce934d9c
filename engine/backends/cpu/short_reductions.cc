#include "engine/backends/cpu/short_reductions.h"

#include "engine/types/dtype.h"

namespace gauntlet::cpu {
namespace {

using Kind = Instruction::Kind;

constexpr int64_t kMostPoints = 27;
constexpr int64_t kLeastRows = 512;
constexpr int64_t kMostInstructions = 1024;

// Each point is finished before the next starts, so that few registers are live at a time.
class Unroller {
 public:
  Unroller(const Kernel& source, int64_t points)
      : source_(source),
        points_(points),
        varies_(VariesFrom(source, source.row_axes())),
        copies_(source.instructions.size() * points, kAlways) {
    result_.extents.assign(source.extents.begin(), source.extents.begin() + source.row_axes());
  }

  Kernel Unroll() && {
    for (Register i = 0; i < std::ssize(source_.instructions); ++i) {
      // A position reports an index that is out of range, even if nothing reads it.
      const Kind kind = source_.instructions[i].kind;
      if (kind != Kind::kStore && kind != Kind::kPosition && kind != Kind::kReduce) continue;
      for (int64_t point = 0; point < points_; ++point) CopyOf(i, point);
    }
    return std::move(result_);
  }

 private:
  Register Add(Instruction instruction) {
    result_.instructions.push_back(std::move(instruction));
    return static_cast<Register>(result_.instructions.size()) - 1;
  }

  Register CopyOf(Register i, int64_t point) {
    Register& copy = copies_[i * points_ + (varies_[i] ? point : 0)];
    if (copy != kAlways) return copy;
    Instruction instruction = source_.instructions[i];
    if (instruction.kind == Kind::kReduce) return copy = Combined(instruction);
    for (Register& operand : instruction.operands) operand = CopyOf(operand, point);
    if (instruction.predicate != kAlways)
      instruction.predicate = CopyOf(instruction.predicate, point);
    instruction.index =
        instruction.index.Substitute([&](const std::string& symbol) -> std::optional<Dim> {
          if (const auto position = RegisterOfVariable(symbol))
            return PositionVariable(CopyOf(*position, point));
          const std::optional<int> axis = AxisOfVariable(symbol);
          if (!axis || *axis < source_.row_axes()) return {};
          const int64_t inner = Product(std::span(source_.extents).subspan(*axis + 1)).constant();
          return point / inner % source_.extents[*axis].constant();
        });
    return copy = Add(std::move(instruction));
  }

  Register Combined(const Instruction& reduce) {
    Register total = CopyOf(reduce.operands[0], 0);
    for (int64_t point = 1; point < points_; ++point) {
      total = Add({.kind = Kind::kMap,
                   .dtype = reduce.dtype,
                   .fn = reduce.fn,
                   .operands = {total, CopyOf(reduce.operands[0], point)}});
    }
    return total;
  }

  const Kernel& source_;
  const int64_t points_;
  const std::vector<bool> varies_;
  std::vector<Register> copies_;  // by instruction, then point
  Kernel result_;
};

}  // namespace

std::optional<Kernel> WithoutShortReduction(const Kernel& kernel, const Bindings& bindings) {
  const Dim points = Product(std::span(kernel.extents).last(kernel.reduced_axes));
  if (!points.is_constant() || points.constant() < 2 || points.constant() > kMostPoints ||
      points.constant() * std::ssize(kernel.instructions) > kMostInstructions ||
      ElementCount(Evaluate(kernel.extents, bindings)) < kLeastRows * points.constant())
    return {};
  return Unroller(kernel, points.constant()).Unroll();
}

}  // namespace gauntlet::cpu
