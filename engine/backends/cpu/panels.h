// Products with a matrix that is packed in panels of columns. One tile of the result is some rows
// times one panel, in oneDNN's matmul on one thread. Floats sum into f32. Bytes times i8 sum
// exactly into i32.

#ifndef ENGINE_BACKENDS_CPU_PANELS_H_
#define ENGINE_BACKENDS_CPU_PANELS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/backends/cpu/onednn.h"
#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

// out [rows, columns] = a [rows, depth] * b [depth, columns] + bias, with no size of zero. Threads
// may share it.
class PanelProduct {
 public:
  struct Sizes {
    int64_t rows, depth, columns;
    int64_t a_leading;  // `depth`, unless `a` is floats that are read in place
    int64_t b_row_stride, b_column_stride;
    bool has_bias = false;
    bool is_a_signed = false;  // of bytes
    // Rows are then cut into heights that come again, so that new sizes need no new code.
    bool rows_change = false;
  };

  // Writes rows of `a`, dense.
  using Gather = absl::FunctionRef<void(int64_t first_row, int64_t rows, char* out)>;

  struct Operands {
    const char* a = nullptr;  // if null, `gather` gives it
    std::optional<Gather> gather;
    const float* bias = nullptr;
    bool has_relu = false;
    void* out = nullptr;
  };

  // `b` holds the matrix, and must outlive this. If it is not fixed, each run packs it.
  PanelProduct(const View& b, const Sizes& sizes, PackedWeights& weights);

  void Run(const Operands& operands, const StepContext& context) const;

 private:
  struct Kernel;
  struct Tile;

  bool is_integer() const { return b_.dtype == DType::kI8; }
  // Sums of bytes that need correcting are first made in the thread's own memory.
  bool corrects() const {
    return is_integer() && (sizes_.is_a_signed || !onednn::SumsBytesExactly());
  }
  int64_t WidthOf(int64_t panel) const;
  int64_t PackedBytes() const;
  std::shared_ptr<const Kernel> KernelFor(int64_t rows, int64_t width) const;
  void Pack(const char* b, char* packed, int threads) const;
  const char* RowsOf(const Operands& operands, int64_t first, int64_t count, char* memory) const;
  void Multiply(const Tile& tile, const char* a, const float* bias, char* out) const;
  void MultiplyBytes(const Tile& tile, const char* a, int32_t* sums, int32_t* out) const;

  const View& b_;
  const Sizes sizes_;
  int64_t panel_width_, panels_, panel_bytes_;
  int64_t tile_rows_;
  // For whole tiles and the two parts of the last rows; then for a whole panel and the last one.
  std::array<std::array<std::shared_ptr<const Kernel>, 2>, 3> kernels_;
  int64_t kernel_scratch_bytes_ = 0;
  const char* packed_ = nullptr;
};

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_PANELS_H_
