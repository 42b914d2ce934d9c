// A fused kernel at given sizes: its loops cut into tiles, and its registers laid out in memory.

#ifndef ENGINE_BACKENDS_CPU_TILED_KERNEL_H_
#define ENGINE_BACKENDS_CPU_TILED_KERNEL_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/backends/cpu/index_program.h"

namespace gauntlet::cpu {

// A line is a run along the last loop. A tile is some whole rows, or a part of one line.
struct TiledKernel {
  // What goes with one instruction. Places count 64-bit words, which hold any compute type.
  struct Slot {
    IndexProgram index;
    int64_t extent = 0;
    bool varies = false;            // within a row; if not, it has one value per row
    std::optional<int64_t> stride;  // of the index along a line
    int64_t values = 0;
    int64_t repeated = -1;  // a row's value for each of its elements, if some reader needs that
  };

  // `source` must outlive this.
  TiledKernel(const Kernel& source, const Bindings& bindings);

  const Kernel& kernel;
  std::vector<int64_t> extents;
  int loops = 0;
  int64_t rows = 0;
  int64_t lines_per_row = 0;
  int64_t tile_rows = 0;
  int64_t tile_width = 0;
  int64_t tiles_per_row = 0;
  int64_t tiles = 0;
  double tile_cycles = 0;  // a rough cost

  std::vector<Slot> slots;
  int64_t words = 0;  // of all places; the first is free for use within one instruction
};

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_TILED_KERNEL_H_
