#include "engine/ptx/decode/assembler.h"

#include <array>
#include <cstring>

namespace gauntlet::ptx {
namespace {

// A register's *home* is the one basic block that uses it, or one of these markers.
constexpr int kUnused = -1;
constexpr int kLasting = -2;

}  // namespace

Operand Assembler::NewRegister(bool is_wide, uint32_t count) {
  return {.offset = std::exchange(registers_, registers_ + count), .is_wide = is_wide};
}

Operand Assembler::Constant(uint64_t bits, bool is_wide) {
  std::vector<char>& constants = kernel_.constants;
  const auto [entry, is_new] = constants_.try_emplace({bits, is_wide}, constants.size());
  const Operand operand{entry->second, /*is_constant=*/true, is_wide};
  if (!is_new) return operand;
  constants.resize(operand.offset + operand.bytes());
  const size_t each = operand.bytes() / kLanes;
  for (int lane = 0; lane < kLanes; ++lane)
    std::memcpy(&constants[operand.offset + lane * each], &bits, each);
  return operand;
}

int64_t Assembler::NewLocalMemory(int64_t bytes, int alignment) {
  const int64_t start = (kernel_.local_bytes + alignment - 1) / alignment * alignment;
  kernel_.local_bytes = start + bytes;
  return start;
}

uint32_t Assembler::NewLabel() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

void Assembler::Bind(uint32_t label) { labels_[label] = kernel_.instructions.size(); }

void Assembler::Finish() {
  for (Instruction& instruction : kernel_.instructions)
    if (instruction.kind == Instruction::Kind::kBranch)
      instruction.target = labels_[instruction.target];
  PlaceRegisters();
}

std::vector<int> Assembler::HomeOfEachRegister() const {
  std::vector<bool> is_target(kernel_.instructions.size());
  for (const uint32_t position : labels_) is_target[position] = true;
  std::vector<int> homes(registers_, kUnused);
  int stretch = 0;
  for (size_t position = 0; position < kernel_.instructions.size(); ++position) {
    const Instruction& instruction = kernel_.instructions[position];
    if (is_target[position]) ++stretch;
    const auto use = [&](Operand operand, bool defines) {
      if (operand.is_constant) return;
      int& home = homes[operand.offset];
      home = home == stretch || (home == kUnused && defines) ? stretch : kLasting;
      // A product goes on using its registers after its instruction.
      if (instruction.kind == Instruction::Kind::kWarpgroupProduct) home = kLasting;
    };
    if (instruction.guard) use(*instruction.guard, false);
    for (size_t i = instruction.operands.size(); i-- > 0;)
      use(instruction.operands[i], i < instruction.results && !instruction.guard);
  }
  return homes;
}

// PTX names thousands of registers, most of them for a few instructions. Those share room, so that
// a warp's registers stay in the host's cache.
void Assembler::PlaceRegisters() {
  const std::vector<int> homes = HomeOfEachRegister();
  const auto for_each_register = [](Instruction& instruction, auto visit) {
    if (instruction.guard && !instruction.guard->is_constant) visit(*instruction.guard);
    for (Operand& operand : instruction.operands)
      if (!operand.is_constant) visit(operand);
  };
  std::vector<int64_t> offsets(registers_, -1);
  std::vector<int> uses_left(registers_);
  int64_t& end = kernel_.register_bytes;
  for (Instruction& instruction : kernel_.instructions) {
    for_each_register(instruction, [&](Operand operand) {
      if (uses_left[operand.offset]++ == 0 && homes[operand.offset] == kLasting)
        offsets[operand.offset] = std::exchange(end, end + operand.bytes());
    });
  }
  kernel_.lasting_register_bytes = end;

  std::array<std::vector<int64_t>, 2> free_by_width;
  std::vector<Operand> dead;
  for (Instruction& instruction : kernel_.instructions) {
    for_each_register(instruction, [&](Operand& operand) {
      const uint32_t number = operand.offset;
      if (offsets[number] < 0) {
        std::vector<int64_t>& free = free_by_width[operand.is_wide ? 1 : 0];
        if (free.empty()) free.push_back(std::exchange(end, end + operand.bytes()));
        offsets[number] = free.back();
        free.pop_back();
      }
      operand.offset = offsets[number];
      if (--uses_left[number] == 0 && homes[number] != kLasting) dead.push_back(operand);
    });
    for (const Operand operand : dead)
      free_by_width[operand.is_wide ? 1 : 0].push_back(operand.offset);
    dead.clear();
  }
}

}  // namespace gauntlet::ptx
