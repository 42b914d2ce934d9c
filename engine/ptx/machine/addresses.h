// From a thread's address in any state space to the host's bytes, with every check on the way.

#ifndef ENGINE_PTX_MACHINE_ADDRESSES_H_
#define ENGINE_PTX_MACHINE_ADDRESSES_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "engine/ptx/machine/block.h"

namespace gauntlet::ptx {

// What cvta adds. No host address is this high, and a global address is a host address.
constexpr uint64_t GenericBaseOf(Space space) {
  return space == Space::kGlobal ? 0 : (uint64_t{0x70} + static_cast<uint64_t>(space)) << 56;
}

enum class Use : uint8_t { kRead, kWrite, kModify };

// Such as [%rd1+16] for a load of four words.
struct MemoryAccess {
  Space space = Space::kGeneric;
  int64_t offset = 0;
  int bytes = 0;  // a power of two, to which the address must be aligned
  Use use = Use::kRead;
};

// Blocks may store one value in one place, as when several report a bad index. They run on several
// of the host's threads, where plain stores would be a data race. `to` is aligned for T.
template <typename T>
void StoreRelaxed(void* to, T value) {
  std::atomic_ref(*static_cast<T*>(to)).store(value, std::memory_order_relaxed);
}

uint64_t AddressOf(const Warp& warp, Operand base, int64_t offset, int lane);

// The bytes for each of `lanes`. Throws a Fault.
void Reach(Warp& warp, const Instruction& instruction, Operand base, const MemoryAccess& access,
           LaneMask lanes, std::array<char*, kLanes>& bytes);

// For one lane. A read of global memory may have any size and alignment.
const char* ReadGlobal(const Warp& warp, int lane, uint64_t address, int64_t bytes);
const char* ReadParameter(const Warp& warp, int lane, uint64_t address, int bytes);

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_ADDRESSES_H_
