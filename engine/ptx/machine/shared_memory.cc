#include "engine/ptx/machine/shared_memory.h"

#include <algorithm>
#include <bit>
#include <span>

#include "absl/strings/str_cat.h"

namespace gauntlet::ptx {

SharedMemory::SharedMemory(const Kernel& kernel, int64_t dynamic_bytes)
    : kernel_(kernel),
      cell_shift_(std::countr_zero(static_cast<unsigned>(kernel.smallest_shared_store))),
      variables_(kernel.shared_variables) {
  if (dynamic_bytes > 0) variables_.push_back({kernel.dynamic_shared_start, dynamic_bytes});
  if (variables_.empty()) return;
  bytes_.resize(variables_.back().start + variables_.back().bytes);
  cells_.resize((bytes_.size() >> cell_shift_) + 1);
}

void SharedMemory::Reset() {
  for (const Span& variable : variables_) {
    std::fill(cells_.begin() + (variable.start >> cell_shift_),
              cells_.begin() + ((variable.start + variable.bytes - 1) >> cell_shift_) + 1,
              Cell{.state = State::kUnwritten});
  }
  readers_.assign(1, {});
  fenced_ = {};
}

std::span<SharedMemory::Cell> SharedMemory::CellsAt(uint64_t address, int bytes,
                                                    const Access& access) {
  if (address >= bytes_.size() || address + bytes > bytes_.size())
    FailUnusable({}, address, access);
  if ((address & (bytes - 1)) != 0)
    Fail(address, access, absl::StrCat("is misaligned for ", bytes, " bytes"));
  return {&cells_[address >> cell_shift_], static_cast<size_t>((bytes - 1) >> cell_shift_) + 1};
}

inline void SharedMemory::CheckReadable(const Cell& cell, uint64_t address,
                                        const Access& access) const {
  if (cell.state != State::kWritten && cell.state != State::kAtomic)
    FailUnusable(cell, address, access);
  if (!access.time.IsAfter(cell.write, access.lane)) FailRace("write", cell.write, address, access);
}

inline void SharedMemory::CheckWritable(const Cell& cell, uint64_t address,
                                        const Access& access) const {
  if (cell.state == State::kUnwritten) return;
  CheckReadable(cell, address, access);
  if (cell.readers == 0) return;
  if (!access.time.IsAfter(cell.read, access.lane)) FailRace("read", cell.read, address, access);
  for (uint32_t list = cell.readers; list != 0; list = readers_[list].next) {
    const Stamp& read = readers_[list].read;
    if (read.agent != access.time.warp && !access.time.IsAfter(read, access.lane))
      FailRace("read", read, address, access);
  }
}

// Drops the readers that are ordered before the new one. Any write that follows it follows them
// too.
inline uint32_t SharedMemory::WithReader(uint32_t list, const Access& access) {
  const Stamp now = access.time.Now(kSeveralLanes, access.place);
  for (const uint32_t known : {list, readers_[list].successor}) {
    const Stamp& read = readers_[known].read;
    if (read.agent == now.agent && read.epoch == now.epoch) return known;
  }
  uint32_t kept = 0;
  const auto prepend = [&](const Stamp& read) {
    readers_.push_back({read, kept});
    kept = static_cast<uint32_t>(readers_.size() - 1);
  };
  for (uint32_t old = list; old != 0; old = readers_[old].next) {
    const Stamp read = readers_[old].read;
    if (read.agent != now.agent && !access.time.IsAfter(read, kSeveralLanes)) prepend(read);
  }
  prepend(now);
  return readers_[list].successor = kept;
}

const char* SharedMemory::Read(uint64_t address, int bytes, const Access& access) {
  const Stamp now = access.time.Now(access.lane, access.place);
  for (Cell& cell : CellsAt(address, bytes, access)) {
    CheckReadable(cell, address, access);
    const bool joins_another_lane =
        cell.read.agent == now.agent && !access.time.IsAfter(cell.read, access.lane);
    cell.read = now;
    if (joins_another_lane) cell.read.lane = kSeveralLanes;
    cell.readers = WithReader(cell.readers, access);
  }
  return &bytes_[address];
}

char* SharedMemory::Overwrite(uint64_t address, int bytes, const Access& access, Stamp stamp,
                              State state) {
  for (Cell& cell : CellsAt(address, bytes, access)) {
    CheckWritable(cell, address, access);
    cell = {.write = stamp, .state = state};
  }
  return &bytes_[address];
}

char* SharedMemory::Write(uint64_t address, int bytes, const Access& access) {
  return Overwrite(address, bytes, access, access.time.Now(access.lane, access.place),
                   State::kWritten);
}

char* SharedMemory::Modify(uint64_t address, int bytes, const Access& access) {
  for (Cell& cell : CellsAt(address, bytes, access)) {
    if (cell.state == State::kUnwritten) FailUnusable(cell, address, access);
    if (cell.state == State::kAtomic) cell.write = {};  // atomics do not race with each other
  }
  return Overwrite(address, bytes, access, access.time.Now(access.lane, access.place),
                   State::kAtomic);
}

char* SharedMemory::StartCopy(uint64_t address, int bytes, const Access& access) {
  return Overwrite(address, bytes, access, access.time.Now(access.lane, access.place),
                   State::kInFlight);
}

void SharedMemory::EndCopy(uint64_t address, int bytes, const Access& access) {
  for (Cell& cell : CellsAt(address, bytes, access))
    cell = {.write = access.time.Now(access.lane, cell.write.place), .state = State::kWritten};
}

char* SharedMemory::WriteAsynchronously(uint64_t address, int bytes, const Access& access,
                                        Stamp completion) {
  return Overwrite(address, bytes, access, completion, State::kWritten);
}

const char* SharedMemory::ReadAsynchronously(uint64_t address, int bytes, const Access& access) {
  for (const Cell& cell : CellsAt(address, bytes, access)) {
    CheckReadable(cell, address, access);
    if (cell.write.agent < kMostWarps && cell.write.epoch > fenced_.seen[cell.write.agent]) {
      Fail(address, access,
           absl::StrCat("was written at ", kernel_.Describe(static_cast<int>(cell.write.place)),
                        " with no fence.proxy.async since"));
    }
  }
  return &bytes_[address];
}

void SharedMemory::ReserveForBarrier(uint64_t address, const Access& access) {
  for (Cell& cell : CellsAt(address, 8, access)) {
    if (cell.state != State::kBarrier) CheckWritable(cell, address, access);
    cell = {.state = State::kBarrier};
  }
}

void SharedMemory::FailUnusable(const Cell& cell, uint64_t address, const Access& access) const {
  if (cell.state == State::kOutside) Fail(address, access, "is out of bounds");
  if (cell.state == State::kUnwritten) Fail(address, access, "is uninitialized");
  if (cell.state == State::kBarrier) Fail(address, access, "holds an mbarrier");
  Fail(address, access,
       absl::StrCat("is used before the wait for its asynchronous copy, which started at ",
                    kernel_.Describe(static_cast<int>(cell.write.place))));
}

void SharedMemory::FailRace(std::string_view with, const Stamp& other, uint64_t address,
                            const Access& access) const {
  if (other.agent >= kMostWarps)
    FailUnusable({.write = other, .state = State::kInFlight}, address, access);
  const std::string who = other.lane == kSeveralLanes
                              ? absl::StrCat("warp ", other.agent)
                              : absl::StrCat("thread ", other.agent * kLanes + other.lane);
  Fail(address, access,
       absl::StrCat("has a race with a ", with, " by ", who, " at ",
                    kernel_.Describe(static_cast<int>(other.place))));
}

void SharedMemory::Fail(uint64_t address, const Access& access, std::string_view what) const {
  const auto distance = [&](const Span& variable) {
    const auto at = static_cast<int64_t>(address);
    return std::max({variable.start - at, at - variable.start - variable.bytes, int64_t{0}});
  };
  const auto nearest = std::ranges::min_element(variables_, {}, distance);
  const std::string where =
      nearest == variables_.end()
          ? "shared memory, of which the launch has none,"
          : absl::StrCat("byte ", static_cast<int64_t>(address) - nearest->start, " of ",
                         nearest->bytes, " in shared memory");
  throw Fault{access.lane % kLanes, absl::StrCat(where, " ", what)};
}

}  // namespace gauntlet::ptx
