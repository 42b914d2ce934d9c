#include "engine/backends/cpu/tiled_kernel.h"

#include <algorithm>
#include <numeric>

#include "engine/types/dtype.h"

namespace gauntlet::cpu {
namespace {

using Kind = Instruction::Kind;
using Slot = TiledKernel::Slot;

// Small enough that a kernel's registers stay in the cache.
constexpr int64_t kTileElements = 2048;
constexpr int64_t kVectorLanes = 16;
// Leaves a tile some rows, to share what is the same in each.
constexpr int64_t kWidestLine = 512;
// A transposing tile is about square, so that it uses all of each cache line.
constexpr int64_t kWidestStridedLine = 64;

int64_t DivideUp(int64_t size, int64_t part) { return (size + part - 1) / part; }

bool IsIndexed(const Instruction& instruction) {
  return instruction.kind == Kind::kLoad || instruction.kind == Kind::kStore ||
         instruction.kind == Kind::kIndex || instruction.kind == Kind::kInRange;
}

// For each instruction, whether it changes along one of the axes.
std::vector<bool> ChangesAlong(const TiledKernel& tiled, std::span<const int> axes) {
  const Kernel& kernel = tiled.kernel;
  std::vector<bool> changes;
  for (const Instruction& instruction : kernel.instructions) {
    const IndexProgram& index = tiled.slots[changes.size()].index;
    const auto moves = [&](int axis) {
      return instruction.kind == Kind::kReduce ? axis < kernel.row_axes()
                                               : index.StrideOf(axis) != 0;
    };
    const auto has_changed = [&](Register i) -> bool { return changes[i]; };
    const bool reads_changes =
        std::ranges::any_of(instruction.operands, has_changed) ||
        std::ranges::any_of(index.positions(), has_changed) ||
        (instruction.predicate != kAlways && has_changed(instruction.predicate));
    changes.push_back(std::ranges::any_of(axes, moves) ||
                      (instruction.kind != Kind::kReduce && reads_changes));
  }
  return changes;
}

// Of each instruction's index, where it is the same all along the axis.
std::vector<std::optional<int64_t>> StridesAlong(const TiledKernel& tiled, int axis) {
  const std::vector<bool> changes = ChangesAlong(tiled, {&axis, 1});
  std::vector<std::optional<int64_t>> strides;
  for (const Slot& slot : tiled.slots) {
    const bool jumps =
        std::ranges::any_of(slot.index.positions(), [&](Register i) -> bool { return changes[i]; });
    strides.push_back(jumps ? std::nullopt : slot.index.StrideOf(axis));
  }
  return strides;
}

// As Slot::gather_strides, or nothing.
std::vector<int64_t> GatherStrides(const TiledKernel& tiled, Register i, int axis) {
  const Instruction& instruction = tiled.kernel.instructions[i];
  const IndexProgram& index = tiled.slots[i].index;
  if (instruction.kind != Kind::kLoad || LoadLoop(instruction.dtype) != Unchanged ||
      instruction.predicate != kAlways)
    return {};
  std::vector<int> variables = {axis};
  for (const Register position : index.positions()) variables.push_back(tiled.loops + position);
  std::vector<int64_t> strides;
  for (const int variable : variables) {
    const std::optional<int64_t> stride = index.StrideOf(variable);
    if (!stride) return {};
    strides.push_back(*stride);
  }
  return strides;
}

// Roughly, what the indices of one point cost if lines go along the axis.
double CyclesAlong(const TiledKernel& tiled, int axis) {
  constexpr double kLineCycles = 30;
  const double start = kLineCycles / static_cast<double>(std::max<int64_t>(tiled.extents[axis], 1));
  double cycles = 0;
  const std::vector<std::optional<int64_t>> strides = StridesAlong(tiled, axis);
  for (Register i = 0; i < std::ssize(strides); ++i) {
    if (!IsIndexed(tiled.kernel.instructions[i])) continue;
    const std::optional<int64_t> stride = strides[i];
    cycles += start + (stride == 0 || stride == 1                         ? 0
                       : stride || !GatherStrides(tiled, i, axis).empty() ? 2
                                                                          : 20);
  }
  return cycles;
}

// The last, unless another is clearly better. Of the reduced loops, only the last can be.
int BestLineAxis(const TiledKernel& tiled) {
  constexpr double kClearGain = 0.5;
  int best = tiled.loops - 1;
  if (ElementCount(tiled.extents) == 0) return best;
  double least = CyclesAlong(tiled, best);
  for (int axis = std::min(best, tiled.kernel.row_axes()) - 1; axis >= 0 && least > kClearGain;
       --axis) {
    if (const double cycles = CyclesAlong(tiled, axis); cycles + kClearGain < least) {
      best = axis;
      least = cycles;
    }
  }
  return best;
}

void DealLoops(TiledKernel& tiled) {
  const Kernel& kernel = tiled.kernel;
  tiled.line_axis = BestLineAxis(tiled);
  tiled.reduces_rows = kernel.reduced_axes > 0 && tiled.line_axis < kernel.row_axes();
  for (int axis = 0; axis < tiled.loops; ++axis) {
    if (axis == tiled.line_axis) continue;
    const bool is_reduced = axis >= kernel.row_axes();
    TiledKernel::Loops& loops = is_reduced == tiled.reduces_rows ? tiled.rows
                                : is_reduced                     ? tiled.lines
                                                                 : tiled.planes;
    loops.axes.push_back(axis);
    loops.points *= tiled.extents[axis];
  }
}

void CutTiles(TiledKernel& tiled) {
  const int64_t length = tiled.extents[tiled.line_axis];
  const int64_t rows = std::max<int64_t>(tiled.rows.points, 1);
  if (tiled.kernel.reduced_axes > 0 && !tiled.reduces_rows) {
    // A row of a reduction has a result even if it is empty.
    tiled.line_width = length;
    tiled.tiles_across = 1;
  } else {
    const bool transposes = std::ranges::any_of(
        tiled.slots, [](const Slot& slot) { return slot.stride.value_or(0) >= kVectorLanes; });
    const int64_t usual = tiled.reduces_rows ? kVectorLanes
                          : transposes       ? kWidestStridedLine
                                             : kWidestLine;
    const int64_t parts =
        std::max<int64_t>(DivideUp(length, std::max(usual, kTileElements / rows)), 1);
    tiled.line_width = std::min(length, DivideUp(length, parts * kVectorLanes) * kVectorLanes);
    tiled.tiles_across = DivideUp(length, std::max<int64_t>(tiled.line_width, 1));
  }
  const int64_t columns = std::max<int64_t>(tiled.lines.points * tiled.line_width, 1);
  tiled.tile_rows =
      tiled.reduces_rows ? rows : std::clamp<int64_t>(kTileElements / columns, 1, rows);
  tiled.tiles_down = DivideUp(tiled.rows.points, tiled.tile_rows);
  tiled.tiles = tiled.planes.points * tiled.tiles_down * tiled.tiles_across;
}

LaneLoop LoopOf(const TiledKernel& tiled, Register i) {
  const Instruction& instruction = tiled.kernel.instructions[i];
  if (instruction.kind == Kind::kLoad) return LoadLoop(instruction.dtype);
  if (instruction.kind == Kind::kStore) return StoreLoop(instruction.dtype);
  if (instruction.operands.empty()) return nullptr;
  const DType from = tiled.kernel.instructions[instruction.operands.back()].dtype;
  const auto is_byte = [](DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; };
  if (instruction.kind == Kind::kCast ||
      (instruction.kind == Kind::kBitcast && is_byte(from) && is_byte(instruction.dtype)))
    return CastLoop(from, instruction.dtype);
  if (instruction.kind == Kind::kReduce) return MapLoop(instruction.fn, from, 0);
  if (instruction.kind != Kind::kMap) return nullptr;
  // A register without columns goes through the loop as one line of its rows.
  const Slot& slot = tiled.slots[i];
  unsigned scalars = 0;
  for (size_t k = 0; k < instruction.operands.size(); ++k) {
    const Slot& operand = tiled.slots[instruction.operands[k]];
    if (slot.has_columns ? !operand.has_columns : slot.has_rows && !operand.has_rows)
      scalars |= 1U << k;
  }
  return MapLoop(instruction.fn, from, scalars);
}

// A register with a value for each point gives its place up after its last reader, so that the
// same few places stay in the cache.
void PlaceRegisters(TiledKernel& tiled) {
  const std::vector<Instruction>& instructions = tiled.kernel.instructions;
  // A cast that changes nothing shares the values of its operand.
  std::vector<Register> owner(instructions.size());
  std::iota(owner.begin(), owner.end(), 0);
  std::vector<Register> last_reader = owner;
  for (Register i = 0; i < std::ssize(instructions); ++i) {
    if (instructions[i].kind == Kind::kCast && tiled.slots[i].loop == Unchanged)
      owner[i] = owner[instructions[i].operands[0]];
    for (Register read : DependenciesOf(instructions[i])) last_reader[owner[read]] = i;
  }

  const auto append = [&](int64_t count) {
    return std::exchange(tiled.words, tiled.words + (count / kVectorLanes + 1) * kVectorLanes);
  };
  const int64_t columns = std::max<int64_t>(tiled.lines.points * tiled.line_width, 1);
  append(tiled.tile_rows * columns);
  tiled.spare_words = tiled.words;
  tiled.words *= TiledKernel::kSpares;
  std::vector<int64_t> vacant;
  std::vector<std::vector<int64_t>> vacated_by(instructions.size());
  for (Register i = 0; i < std::ssize(instructions); ++i) {
    Slot& slot = tiled.slots[i];
    const int64_t count = (slot.has_rows ? tiled.tile_rows : 1) * (slot.has_columns ? columns : 1);
    tiled.tile_cycles += 30 + (slot.stride ? 0.2 : 20) * static_cast<double>(count);
    if (count < tiled.tile_rows * columns) {
      slot.place = append(count);
    } else if (owner[i] == i) {
      if (vacant.empty()) vacant.push_back(append(count));
      slot.place = vacant.back();
      vacated_by[last_reader[i]].push_back(slot.place);
      vacant.pop_back();
    }
    vacant.insert(vacant.end(), vacated_by[i].begin(), vacated_by[i].end());
  }
}

}  // namespace

TiledKernel::TiledKernel(const Kernel& source, const Bindings& bindings)
    : kernel(source),
      extents(Evaluate(source.extents, bindings)),
      loops(static_cast<int>(extents.size())) {
  std::vector<BufferId> written;
  for (const Instruction& instruction : kernel.instructions) {
    slots.emplace_back(IndexProgram(instruction.index, bindings, loops),
                       Evaluate(instruction.extent, bindings));
    if (instruction.kind == Kind::kStore) written.push_back(instruction.buffer);
  }
  DealLoops(*this);
  std::vector<int> column_axes = lines.axes;
  column_axes.push_back(line_axis);
  const std::vector<bool> has_rows = ChangesAlong(*this, rows.axes);
  const std::vector<bool> has_columns = ChangesAlong(*this, column_axes);
  const std::vector<std::optional<int64_t>> strides = StridesAlong(*this, line_axis);
  const std::vector<std::optional<int64_t>> row_strides =
      rows.axes.empty() ? strides : StridesAlong(*this, rows.axes.back());
  for (Register i = 0; i < std::ssize(slots); ++i) {
    const Instruction& instruction = kernel.instructions[i];
    Slot& slot = slots[i];
    slot.has_rows = has_rows[i];
    slot.has_columns = has_columns[i];
    slot.stride = strides[i];
    if (!slot.stride && lines.points == 1) slot.gather_strides = GatherStrides(*this, i, line_axis);
    if (slot.stride) slot.row_stride = row_strides[i];
    slot.lane = instruction.kind == Kind::kPosition ? DType::kI64 : LaneOf(instruction.dtype);
    slot.loop = LoopOf(*this, i);
    slot.may_stay_in_memory = instruction.kind == Kind::kLoad && slot.loop == Unchanged &&
                              slot.stride == 1 && lines.points == 1 &&
                              std::ranges::count(written, instruction.buffer) == 0;
  }
  CutTiles(*this);
  PlaceRegisters(*this);
}

}  // namespace gauntlet::cpu
