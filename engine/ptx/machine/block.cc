#include "engine/ptx/machine/block.h"

#include <xmmintrin.h>

#include <algorithm>

namespace gauntlet::ptx {
namespace {

std::array<uint32_t, 3> Unflatten(int64_t number, const std::array<uint32_t, 3>& sizes) {
  if (sizes[1] == 1 && sizes[2] == 1) return {static_cast<uint32_t>(number), 0, 0};
  return {static_cast<uint32_t>(number % sizes[0]),
          static_cast<uint32_t>(number / sizes[0] % sizes[1]),
          static_cast<uint32_t>(number / sizes[0] / sizes[1])};
}

int ThreadsOf(const Grid& grid) {
  return static_cast<int>(grid.threads[0] * grid.threads[1] * grid.threads[2]);
}

}  // namespace

LaneMask Warp::WhereTrue(Operand predicate) const {
  const auto* values = reinterpret_cast<const float*>(Data(predicate));
  LaneMask lanes = 0;
  for (int lane = 0; lane < kLanes; lane += 4)
    lanes |= static_cast<LaneMask>(_mm_movemask_ps(_mm_loadu_ps(values + lane))) << lane;
  return lanes;
}

bool Warp::IsWhole(LaneMask lanes) const {
  if (alive != kAllLanes)
    throw Fault{std::countr_zero(lanes),
                "this needs all 32 threads of a warp, and some have ended"};
  return lanes == kAllLanes;
}

Block::Block(const Grid& of_grid)
    : grid(of_grid),
      warps((ThreadsOf(grid) + kLanes - 1) / kLanes),
      shared(grid.kernel, grid.dynamic_shared_bytes),
      places_run(grid.kernel.places.size()) {
  for (Warp& warp : warps) {
    warp.block = this;
    warp.registers.resize(grid.kernel.register_bytes);
    // Nothing writes a constant.
    warp.bases = {warp.registers.data(), const_cast<char*>(grid.kernel.constants.data())};
    warp.local.resize(grid.kernel.local_stride() * kLanes);
  }
}

void Block::Start(int64_t number) {
  index = Unflatten(number, grid.blocks);
  shared.Reset();
  barriers.Reset(static_cast<int>(warps.size()));
  memory_barriers.Reset();
  for (int i = 0; i < std::ssize(warps); ++i) {
    Warp& warp = warps[i];
    warp.alive = kAllLanes >> std::max((i + 1) * kLanes - ThreadsOf(grid), 0);
    warp.awaited_previous_kernel = grid.starts_early ? 0 : kAllLanes;
    warp.paths = {{0, warp.alive}};
    warp.time = {.warp = i};
    // So that no result depends on which block this thread ran before.
    std::fill_n(warp.registers.begin(), grid.kernel.lasting_register_bytes, 0);
    warp.local_written.assign(warp.local.size(), 0);
    warp.copies.clear();
    warp.copy_groups = {};
    if (grid.kernel.has_warpgroup_products) warp.products.Reset(grid.kernel);
  }
}

std::array<uint32_t, 3> Block::IndexOfThread(int warp, int lane) const {
  return Unflatten(warp * kLanes + lane, grid.threads);
}

}  // namespace gauntlet::ptx
