// A warp's wgmma instructions between their issue and their wait.
//
// The interpreter computes a product at once, but a GPU does so later. So until the wait, reading
// its sums is a fault, and so is writing the registers or shared memory that it reads.

#ifndef ENGINE_PTX_MACHINE_PRODUCTS_IN_FLIGHT_H_
#define ENGINE_PTX_MACHINE_PRODUCTS_IN_FLIGHT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/ptx/machine/kernel.h"
#include "engine/ptx/machine/shared_memory.h"

namespace gauntlet::ptx {

// Misuse throws a Fault.
class ProductsInFlight {
 public:
  void Reset(const Kernel& kernel);

  // Before each instruction other than a product.
  void Observe(const Instruction& instruction, int lane);

  void Fence() { ++fences_; }
  void Issue(std::span<const Operand> sums, std::span<const Operand> factors);
  void ReadsShared(uint32_t address, uint32_t place) { reads_.push_back({address, place, group_}); }
  void Commit() { ++group_; }
  void Wait(uint32_t groups_left, SharedMemory& shared, const WarpTime& time);

 private:
  struct Register {
    uint32_t summed_by = 0;  // groups count from 1
    uint32_t read_by = 0;
    uint32_t needs_fence = 1;  // so many must have been passed before a product uses it
  };
  struct SharedRead {
    uint32_t address = 0;  // of 16 bytes
    uint32_t place = 0;
    uint32_t group = 0;
  };

  Register& StateOf(Operand operand) { return registers_[operand.offset / Operand().bytes()]; }

  std::vector<Register> registers_;
  std::vector<SharedRead> reads_;
  uint32_t group_ = 1;  // the open one
  uint32_t groups_done_ = 0;
  uint32_t fences_ = 0;
};

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_PRODUCTS_IN_FLIGHT_H_
