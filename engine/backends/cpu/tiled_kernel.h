// A fused kernel at given sizes: its loops cut into tiles, and its registers laid out in memory.

#ifndef ENGINE_BACKENDS_CPU_TILED_KERNEL_H_
#define ENGINE_BACKENDS_CPU_TILED_KERNEL_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/backends/cpu/index_program.h"
#include "engine/backends/cpu/lane_loops.h"

namespace gauntlet::cpu {

// A tile is a matrix of points. Its columns go along the loop that vectors suit best.
//
//                                     rows               columns               one for each tile
//   elementwise                       the other loops    a part of one loop
//   a softmax, say                    the kernel's rows  all reduced loops
//   pooling, or a sum over a column   all reduced loops  a part of one loop    the other loops
//
// A register has one value for all rows, or for all columns, if it does not change along them.
struct TiledKernel {
  // Some loops, counted as one.
  struct Loops {
    std::vector<int> axes;
    int64_t points = 1;
  };

  // What goes with one instruction.
  struct Slot {
    IndexProgram index;
    int64_t extent = 0;
    bool has_rows = false;
    bool has_columns = false;
    std::optional<int64_t> stride;      // of the index along a line
    std::optional<int64_t> row_stride;  // along the last loop of the rows, if there is a `stride`
    // A load whose index is linear but for positions that change along a line: how it grows along
    // the line, and with each position.
    std::vector<int64_t> gather_strides;
    DType lane = DType::kF32;
    LaneLoop loop = nullptr;          // of a load or store, it is for a stride of 1
    bool may_stay_in_memory = false;  // a load, of a buffer that the kernel does not write
    int64_t place = 0;                // in 64-bit words, which hold any lane
  };

  // Places for use within one instruction: one for each operand, and one for the result.
  static constexpr int kSpares = 4;

  // `source` must outlive this.
  TiledKernel(const Kernel& source, const Bindings& bindings);

  const Kernel& kernel;
  std::vector<int64_t> extents;
  int loops = 0;

  int line_axis = 0;  // a line is a run of columns along it
  Loops lines;        // of one row
  Loops rows;
  Loops planes;               // what neither rows nor columns cover
  bool reduces_rows = false;  // and not columns

  int64_t tile_rows = 0;
  int64_t line_width = 0;
  int64_t tiles_down = 0;
  int64_t tiles_across = 0;
  int64_t tiles = 0;
  double tile_cycles = 0;  // a rough cost

  std::vector<Slot> slots;
  int64_t spare_words = 0;  // of each; they come first
  int64_t words = 0;
};

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_TILED_KERNEL_H_
