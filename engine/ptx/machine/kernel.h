// A kernel as it is run: a flat list of instructions, with calls inlined and names resolved.

#ifndef ENGINE_PTX_MACHINE_KERNEL_H_
#define ENGINE_PTX_MACHINE_KERNEL_H_

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/ptx/syntax/module.h"

namespace gauntlet::ptx {

inline constexpr int kLanes = 32;
using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <typename Visit>
void ForEachLane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// What a GPU would not define. It ends the launch.
struct Fault {
  int lane = 0;
  std::string what;
};

// One value for each lane, side by side: 64 bits each if it is wide, and else 32. A narrower value
// may have anything in its upper bits. A predicate is all zeros or all ones.
struct Operand {
  uint32_t offset = 0;  // in bytes; until registers are placed, the number of one
  bool is_constant = false;
  bool is_wide = false;

  uint32_t bytes() const { return kLanes * (is_wide ? 8 : 4); }
};

struct Warp;
struct Instruction;

// Does an instruction for some lanes. False, with nothing done, if they have to wait.
using Action = std::function<bool(Warp&, const Instruction&, LaneMask)>;

struct Instruction {
  enum class Kind : uint8_t { kPlain, kCopy, kWarpgroupProduct, kBranch, kExit };

  Action action;
  absl::InlinedVector<Operand, 4> operands;  // the results come first
  std::optional<Operand> guard;
  bool guard_is_negated = false;
  Kind kind = Kind::kPlain;
  uint16_t results = 0;
  uint16_t work = 1;
  uint32_t target = 0;  // of a branch
  uint32_t place = 0;
  uint32_t opcode = 0;  // indexes Kernel::opcodes
};

struct Span {
  int64_t start = 0;
  int64_t bytes = 0;
};

// A table of the code's own, such as a math function's.
struct ConstantTable {
  std::string name;
  std::shared_ptr<char> data;
  std::vector<uint8_t> written;  // all ones, and as long as `data`
};

struct Kernel {
  std::string name;
  std::vector<Instruction> instructions;
  std::vector<std::string> opcodes;
  std::vector<std::string> files;
  std::vector<Place> places;

  std::vector<Span> parameters;
  std::vector<char> constants;  // operands
  std::vector<ConstantTable> tables;
  int64_t register_bytes = 0;
  int64_t lasting_register_bytes = 0;  // the first ones, which may be read before they are written
  int64_t local_bytes = 0;             // of one thread

  std::vector<Span> shared_variables;
  int64_t dynamic_shared_start = 0;
  int smallest_shared_store = 16;

  int64_t most_threads = 0;
  int64_t most_shared_bytes = 0;  // on its GPU
  bool has_atomics = false;
  bool has_warpgroup_products = false;

  // Between threads' local memories, so that an address aligned in one is aligned on the host.
  int64_t local_stride() const { return (local_bytes + 7) / 8 * 8; }

  // Such as "mma.cuh:80, from attention_mma.cuh:26".
  std::string Describe(int place) const;
};

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_KERNEL_H_
