#include "engine/ptx/machine/addresses.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace gauntlet::ptx {
namespace {

uint64_t OffsetIn(const Window& window, uint64_t address) {
  return address - reinterpret_cast<uint64_t>(window.data);
}

bool Holds(const Window& window, uint64_t address, uint64_t bytes) {
  return OffsetIn(window, address) < window.bytes &&
         OffsetIn(window, address) + bytes <= window.bytes;
}

// Names the nearest window, as that is almost always the one that was meant.
[[noreturn]] void FailGlobal(const Warp& warp, int lane, uint64_t address, std::string_view what) {
  const std::vector<Window>& windows = warp.block->grid.windows;
  const auto nearest = std::ranges::min_element(windows, {}, [&](const Window& window) {
    const uint64_t offset = OffsetIn(window, address);
    return offset < window.bytes ? 0 : std::min(offset - window.bytes + 1, -offset + 1);
  });
  if (nearest == windows.end()) throw Fault{lane, absl::StrCat("global memory ", what)};
  throw Fault{lane, absl::StrCat("byte ", static_cast<int64_t>(OffsetIn(*nearest, address)), " of ",
                                 nearest->bytes, " in ", nearest->name, " ", what)};
}

const Window& WindowFor(const Warp& warp, int lane, uint64_t address, uint64_t bytes, Use use) {
  std::string_view problem = "is out of bounds";
  for (const Window& window : warp.block->grid.windows) {
    if (!Holds(window, address, bytes)) continue;
    if (use != Use::kRead && !window.is_writable) {
      problem = "is only to be read";
    } else if (!window.is_settled && (warp.awaited_previous_kernel >> lane & 1) == 0) {
      problem = "is used before griddepcontrol.wait, while the previous kernel may still run";
    } else {
      return window;
    }
  }
  FailGlobal(warp, lane, address, problem);
}

std::string Misaligned(int bytes) { return absl::StrCat("is misaligned for ", bytes, " bytes"); }

template <int kBytes>
void MarkWritten(uint8_t* marks) {
  if constexpr (kBytes >= 8) {
    for (int i = 0; i < kBytes; i += 8) StoreRelaxed<uint64_t>(marks + i, 0x0101'0101'0101'0101);
  } else if constexpr (kBytes == 4) {
    StoreRelaxed<uint32_t>(marks, 0x0101'0101);
  } else {
    for (int i = 0; i < kBytes; ++i) StoreRelaxed<uint8_t>(marks + i, 1);
  }
}

// The size is a constant so that the marks are checked in a word or two.
template <int kBytes>
void ReachGlobal(const Warp& warp, Operand base, const MemoryAccess& access, LaneMask lanes,
                 std::array<char*, kLanes>& bytes) {
  std::array<uint8_t, kBytes> all_written;
  all_written.fill(1);
  const bool is_unsettled = (lanes & ~warp.awaited_previous_kernel) != 0;
  const Window* window = nullptr;
  ForEachLane(lanes, [&](int lane) {
    const uint64_t address = warp.Bits(base, lane) + access.offset;
    if (window == nullptr || is_unsettled || !Holds(*window, address, kBytes))
      window = &WindowFor(warp, lane, address, kBytes, access.use);
    if (address % kBytes != 0) FailGlobal(warp, lane, address, Misaligned(kBytes));
    const uint64_t offset = OffsetIn(*window, address);
    if (access.use == Use::kWrite) {
      MarkWritten<kBytes>(window->written + offset);
    } else if (std::memcmp(window->written + offset, all_written.data(), kBytes) != 0) {
      FailGlobal(warp, lane, address, "is uninitialized");
    }
    bytes[lane] = window->data + offset;
  });
}

void ReachGlobal(const Warp& warp, Operand base, const MemoryAccess& access, LaneMask lanes,
                 std::array<char*, kLanes>& bytes) {
  constexpr std::array kBySize = {ReachGlobal<1>, ReachGlobal<2>,  ReachGlobal<4>,
                                  ReachGlobal<8>, ReachGlobal<16>, ReachGlobal<32>};
  kBySize[std::countr_zero(static_cast<unsigned>(access.bytes))](warp, base, access, lanes, bytes);
}

void CheckWithin(std::string_view memory, uint64_t size, int lane, uint64_t address, int bytes) {
  const bool is_outside = address >= size || address + bytes > size;
  if (!is_outside && (address & (bytes - 1)) == 0) return;
  throw Fault{lane, absl::StrCat("byte ", static_cast<int64_t>(address), " of ", size, " in ",
                                 memory, " ", is_outside ? "is out of bounds" : Misaligned(bytes))};
}

char* ReachLocal(Warp& warp, int lane, uint64_t address, const MemoryAccess& access) {
  const int64_t size = warp.block->grid.kernel.local_bytes;
  CheckWithin("local memory", size, lane, address, access.bytes);
  const uint64_t start = lane * warp.block->grid.kernel.local_stride() + address;
  uint8_t* const written = &warp.local_written[start];
  // The compiler copies a struct's padding along with its members.
  if (access.use == Use::kWrite) {
    std::fill_n(written, access.bytes, 1);
  } else if (std::memchr(written, 1, access.bytes) == nullptr) {
    throw Fault{lane, absl::StrCat("byte ", address, " of local memory is uninitialized")};
  }
  return &warp.local[start];
}

// A pointer that comes from a read is only read through.
char* ReachOnChip(Warp& warp, const Instruction& instruction, int lane, uint64_t address,
                  const MemoryAccess& access) {
  if (access.space == Space::kLocal) return ReachLocal(warp, lane, address, access);
  if (access.space == Space::kParameter) {
    if (access.use != Use::kRead) throw Fault{lane, "a kernel's parameter is only to be read"};
    return const_cast<char*>(ReadParameter(warp, lane, address, access.bytes));
  }
  SharedMemory& shared = warp.block->shared;
  const SharedMemory::Access by = warp.AccessBy(lane, instruction);
  if (access.use == Use::kWrite) return shared.Write(address, access.bytes, by);
  if (access.use == Use::kModify) return shared.Modify(address, access.bytes, by);
  return const_cast<char*>(shared.Read(address, access.bytes, by));
}

Space SpaceOf(uint64_t generic_address) {
  for (const Space space : {Space::kShared, Space::kLocal, Space::kParameter})
    if (generic_address >> 56 == GenericBaseOf(space) >> 56) return space;
  return Space::kGlobal;
}

}  // namespace

uint64_t AddressOf(const Warp& warp, Operand base, int64_t offset, int lane) {
  const uint64_t address = warp.Bits(base, lane) + offset;
  return base.is_wide ? address : static_cast<uint32_t>(address);
}

void Reach(Warp& warp, const Instruction& instruction, Operand base, const MemoryAccess& access,
           LaneMask lanes, std::array<char*, kLanes>& bytes) {
  LaneMask global = access.space == Space::kGlobal ? lanes : 0;
  ForEachLane(lanes & ~global, [&](int lane) {
    uint64_t address = AddressOf(warp, base, access.offset, lane);
    MemoryAccess resolved = access;
    if (access.space == Space::kGeneric) {
      resolved.space = SpaceOf(address);
      address -= GenericBaseOf(resolved.space);
    }
    if (resolved.space == Space::kGlobal) {
      global |= 1U << lane;
    } else {
      bytes[lane] = ReachOnChip(warp, instruction, lane, address, resolved);
    }
  });
  if (global != 0) ReachGlobal(warp, base, access, global, bytes);
}

const char* ReadGlobal(const Warp& warp, int lane, uint64_t address, int64_t bytes) {
  const Window& window = WindowFor(warp, lane, address, bytes, Use::kRead);
  const uint64_t offset = OffsetIn(window, address);
  if (std::memchr(window.written + offset, 0, bytes) != nullptr)
    FailGlobal(warp, lane, address, "is uninitialized");
  return window.data + offset;
}

const char* ReadParameter(const Warp& warp, int lane, uint64_t address, int bytes) {
  const std::vector<char>& parameters = warp.block->grid.parameters;
  CheckWithin("the parameters", parameters.size(), lane, address, bytes);
  return &parameters[address];
}

}  // namespace gauntlet::ptx
