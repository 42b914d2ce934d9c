// A block's shared memory, with who last wrote and read each part of it.

#ifndef ENGINE_PTX_MACHINE_SHARED_MEMORY_H_
#define ENGINE_PTX_MACHINE_SHARED_MEMORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "engine/ptx/machine/kernel.h"
#include "engine/ptx/machine/ordering.h"

namespace gauntlet::ptx {

// Each access returns the bytes, or throws a Fault if it is out of bounds, misaligned, reads what
// was never written, or races. It must be aligned to its size.
class SharedMemory {
 public:
  struct Access {
    const WarpTime& time;
    int lane = 0;  // or kSeveralLanes
    uint32_t place = 0;
  };

  SharedMemory(const Kernel& kernel, int64_t dynamic_bytes);
  void Reset();

  const char* Read(uint64_t address, int bytes, const Access& access);
  char* Write(uint64_t address, int bytes, const Access& access);
  char* Modify(uint64_t address, int bytes, const Access& access);  // atomically

  // A cp.async: nothing may touch the bytes between its start and its end.
  char* StartCopy(uint64_t address, int bytes, const Access& access);
  void EndCopy(uint64_t address, int bytes, const Access& access);

  // A tensor copy: the bytes are there for whoever has seen `completion`.
  char* WriteAsynchronously(uint64_t address, int bytes, const Access& access, Stamp completion);

  // A warpgroup product sees what threads wrote only after a fence.proxy.async.
  const char* ReadAsynchronously(uint64_t address, int bytes, const Access& access);
  void FenceProxies(WarpTime& time) { time.PublishTo(fenced_); }

  void ReserveForBarrier(uint64_t address, const Access& access);

 private:
  enum class State : uint8_t { kOutside, kUnwritten, kWritten, kAtomic, kInFlight, kBarrier };

  // As large as the kernel's smallest store, so that every store covers whole cells.
  struct Cell {
    Stamp write;
    Stamp read;            // the latest
    uint32_t readers = 0;  // all since the write, as a list
    State state = State::kOutside;
  };

  // A node of a list of readers. Lists share their tails, so all cells of a tile can share one
  // list.
  struct Reader {
    Stamp read;
    uint32_t next = 0;
    uint32_t successor = 0;  // the list that this one last became
  };

  std::span<Cell> CellsAt(uint64_t address, int bytes, const Access& access);
  void CheckReadable(const Cell& cell, uint64_t address, const Access& access) const;
  void CheckWritable(const Cell& cell, uint64_t address, const Access& access) const;
  char* Overwrite(uint64_t address, int bytes, const Access& access, Stamp stamp, State state);
  uint32_t WithReader(uint32_t list, const Access& access);
  [[noreturn]] void FailUnusable(const Cell& cell, uint64_t address, const Access& access) const;
  [[noreturn]] void FailRace(std::string_view with, const Stamp& other, uint64_t address,
                             const Access& access) const;
  [[noreturn]] void Fail(uint64_t address, const Access& access, std::string_view what) const;

  const Kernel& kernel_;
  const int cell_shift_;
  std::vector<Span> variables_;
  std::vector<char> bytes_;
  std::vector<Cell> cells_;
  std::vector<Reader> readers_;  // the first is the empty list
  Clock fenced_;
};

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_SHARED_MEMORY_H_
