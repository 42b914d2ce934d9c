#include "engine/backends/cpu/panels.h"

#include <algorithm>
#include <tuple>

#include "absl/synchronization/mutex.h"
#include "engine/backends/cpu/byte_loops.h"
#include "engine/backends/cpu/lane_loops.h"
#include "engine/base/lru_cache.h"

namespace gauntlet::cpu {
namespace {

using onednn::Layout;
using onednn::Primitive;

constexpr int64_t kRowMultiple = 16;
constexpr int64_t kMostTileRows = 128;
constexpr int64_t kMostTileBytes = 512 << 10;  // of `a`, which stays in the second-level cache
constexpr int64_t kFewTiles = 16;
constexpr size_t kKernelsKept = 1024;

int64_t DivideUp(int64_t size, int64_t part) { return (size + part - 1) / part; }
int64_t WholeLines(int64_t bytes) { return DivideUp(bytes, 64) * 64; }

struct MatmulSizes {
  DType dtype;
  int64_t rows, depth, width, a_leading, out_leading;
  bool has_bias;

  auto operator<=>(const MatmulSizes&) const = default;

  // With no `panel`, its layout is for oneDNN to choose.
  auto Describer(const std::optional<Layout>& panel) const {
    using Pair = std::array<int64_t, 2>;
    const bool is_integer = dtype == DType::kI8;
    return [a = Layout(is_integer ? DType::kU8 : dtype, Pair{rows, depth}, Pair{a_leading, 1}),
            b = panel ? *panel : Layout(dtype, Pair{depth, width}),
            bias = Layout(DType::kF32, Pair{1, width}, Pair{width, 1}),
            out = Layout(is_integer ? DType::kI32 : dtype, Pair{rows, width}, Pair{out_leading, 1}),
            adds = has_bias](dnnl_primitive_desc_t* made, dnnl_engine_t engine,
                             const_dnnl_primitive_attr_t attributes) {
      return dnnl_matmul_primitive_desc_create(made, engine, a.get(), b.get(),
                                               adds ? bias.get() : nullptr, out.get(), attributes);
    };
  }
};

// The one that suits a tall tile serves all.
Layout PanelLayout(DType dtype, int64_t depth, int64_t width) {
  const MatmulSizes tall = {dtype, kMostTileRows, depth, width, depth, width, false};
  return Primitive::Choose(DNNL_ARG_WEIGHTS, 1, tall.Describer({}));
}

}  // namespace

struct PanelProduct::Kernel {
  int64_t rows;
  Layout panel;
  std::optional<Primitive> matmul;  // none for bytes that it would not sum exactly
};

struct PanelProduct::Tile {
  int64_t rows, panel;
  const char* packed;
  char* scratch;
  std::array<std::array<std::optional<Primitive::Caller>, 2>, 3>& callers;  // as the kernels
};

PanelProduct::PanelProduct(const View& b, const Sizes& sizes, PackedWeights& weights)
    : b_(b), sizes_(sizes) {
  // A call of oneDNN costs microseconds, so quick products get wider panels.
  panel_width_ = std::min<int64_t>(sizes.columns, is_integer() || sizes.columns >= 1024 ? 128 : 64);
  panels_ = DivideUp(sizes.columns, panel_width_);
  const int64_t fitting = kMostTileBytes / (sizes.depth * ElementBytes(b.dtype));
  tile_rows_ = std::clamp(fitting / kRowMultiple * kRowMultiple, 4 * kRowMultiple, kMostTileRows);
  if (DivideUp(sizes.rows, tile_rows_) * panels_ < kFewTiles) tile_rows_ = 4 * kRowMultiple;

  const int64_t rest = sizes.rows % tile_rows_;
  const int64_t odd = sizes.rows_change ? rest % kRowMultiple : 0;
  const std::array heights = {sizes.rows >= tile_rows_ ? tile_rows_ : 0, rest - odd, odd};
  panel_bytes_ = 0;
  for (size_t i = 0; i < heights.size(); ++i) {
    if (heights[i] == 0) continue;
    kernels_[i] = {KernelFor(heights[i], panel_width_),
                   KernelFor(heights[i], WidthOf(panels_ - 1))};
    for (const auto& kernel : kernels_[i]) {
      if (kernel->matmul)
        kernel_scratch_bytes_ = std::max(kernel_scratch_bytes_, kernel->matmul->scratch_bytes());
      panel_bytes_ = std::max(panel_bytes_, WholeLines(kernel->panel.bytes()));
    }
  }
  packed_ = weights.CopyOf(b, "panels", PackedBytes(), std::bind_front(&PanelProduct::Pack, this));
}

int64_t PanelProduct::WidthOf(int64_t panel) const {
  return std::min(panel_width_, sizes_.columns - panel * panel_width_);
}

// The panels of integers are followed by the negated sum of each column.
int64_t PanelProduct::PackedBytes() const {
  return panels_ * panel_bytes_ + (is_integer() ? 4 * sizes_.columns : 0);
}

std::shared_ptr<const PanelProduct::Kernel> PanelProduct::KernelFor(int64_t rows,
                                                                    int64_t width) const {
  if (is_integer() && !onednn::SumsBytesExactly()) {
    return std::make_shared<const Kernel>(rows, Layout(b_.dtype, std::array{sizes_.depth, width},
                                                       std::array<int64_t, 2>{1, sizes_.depth}));
  }
  const MatmulSizes key = {b_.dtype,         rows,
                           sizes_.depth,     width,
                           sizes_.a_leading, corrects() ? width : sizes_.columns,
                           sizes_.has_bias};
  static absl::Mutex mutex(absl::kConstInit);  // no other lock is taken under it
  static auto& kernels = *new LruCache<MatmulSizes, std::shared_ptr<const Kernel>>;
  {
    const absl::MutexLock lock(mutex);
    if (const auto* known = kernels.Find(key)) return *known;
  }
  const Layout panel = PanelLayout(b_.dtype, sizes_.depth, width);
  auto kernel = std::make_shared<const Kernel>(rows, panel, Primitive(1, key.Describer(panel)));
  const absl::MutexLock lock(mutex);
  kernels.Erase(key);
  if (kernels.size() == kKernelsKept) kernels.TakeOldest();
  return kernels.Insert(key, std::move(kernel));
}

void PanelProduct::Pack(const char* b, char* packed, int threads) const {
  const auto& kernels =
      *std::ranges::find_if(kernels_, [](const auto& pair) { return pair[0] != nullptr; });
  const auto reorder = [&](int64_t panel) {
    const int64_t width = WidthOf(panel);
    // The stride of an axis of one element means nothing, but oneDNN checks it.
    const std::array strides = {
        sizes_.depth == 1 ? width * sizes_.b_column_stride : sizes_.b_row_stride,
        width == 1 ? sizes_.depth * sizes_.b_row_stride : sizes_.b_column_stride};
    return Primitive::Reorder(Layout(b_.dtype, std::array{sizes_.depth, width}, strides),
                              kernels[panel + 1 == panels_ ? 1 : 0]->panel);
  };
  const std::array reorders = {reorder(0), reorder(panels_ - 1)};
  auto* const negated_sums = reinterpret_cast<int32_t*>(packed + panels_ * panel_bytes_);
  const int64_t column_bytes = sizes_.b_column_stride * ElementBytes(b_.dtype);
  ParallelFor(
      threads, panels_, static_cast<double>(panel_bytes_), [&](int64_t begin, int64_t end, int) {
        Scratch scratch;
        for (int64_t panel = begin; panel < end; ++panel) {
          const int64_t first = panel * panel_width_;
          const Primitive& copy = reorders[panel + 1 == panels_ ? 1 : 0];
          Primitive::Caller(copy).Run({{DNNL_ARG_FROM, b + first * column_bytes},
                                       {DNNL_ARG_TO, packed + panel * panel_bytes_}},
                                      scratch.Take<char>(copy.scratch_bytes()));
          for (int64_t i = first; is_integer() && i < first + WidthOf(panel); ++i) {
            const auto* column = reinterpret_cast<const int8_t*>(b + i * column_bytes);
            negated_sums[i] =
                static_cast<int32_t>(0U - SumOfBytes(column, sizes_.b_row_stride, sizes_.depth));
          }
        }
      });
}

// As oneDNN is to read them: in place, or else in `memory`.
const char* PanelProduct::RowsOf(const Operands& operands, int64_t first, int64_t count,
                                 char* memory) const {
  if (operands.a == nullptr) (*operands.gather)(first, count, memory);
  const char* rows = operands.a == nullptr
                         ? memory
                         : operands.a + first * sizes_.a_leading * ElementBytes(b_.dtype);
  if (!corrects()) return rows;
  if (sizes_.is_a_signed) MakeUnsigned(std::exchange(rows, memory), count * sizes_.depth, memory);
  if (!onednn::SumsBytesExactly()) SplitTopBits(rows, count * sizes_.depth, memory);
  return memory;
}

// `a` and `out` have the leading sizes that KernelFor says.
void PanelProduct::Multiply(const Tile& tile, const char* a, const float* bias, char* out) const {
  const int64_t a_row_bytes = sizes_.a_leading * ElementBytes(b_.dtype);
  const int64_t out_row_bytes = 4 * (corrects() ? WidthOf(tile.panel) : sizes_.columns);
  const bool is_whole = tile.rows == tile_rows_;
  const int panel = tile.panel + 1 == panels_ ? 1 : 0;
  for (int part = is_whole ? 0 : 1; part < (is_whole ? 1 : 3); ++part) {
    const Kernel* const kernel = kernels_[part][panel].get();
    if (kernel == nullptr) continue;
    std::optional<Primitive::Caller>& caller = tile.callers[part][panel];
    if (!caller) caller.emplace(*kernel->matmul);
    caller->Run({{DNNL_ARG_SRC, a},
                 {DNNL_ARG_WEIGHTS, tile.packed + tile.panel * panel_bytes_},
                 {DNNL_ARG_BIAS, bias},
                 {DNNL_ARG_DST, out}},
                tile.scratch);
    a += kernel->rows * a_row_bytes;
    out += kernel->rows * out_row_bytes;
  }
}

// `a` is unsigned. Where bytes saturate, it has lost its top bits, which follow it.
void PanelProduct::MultiplyBytes(const Tile& tile, const char* a, int32_t* sums,
                                 int32_t* out) const {
  const int64_t width = WidthOf(tile.panel);
  if (onednn::SumsBytesExactly()) {
    Multiply(tile, a, nullptr, reinterpret_cast<char*>(sums));
  } else {
    const int64_t depth = sizes_.depth;
    const auto* const b = reinterpret_cast<const int8_t*>(tile.packed + tile.panel * panel_bytes_);
    const int32_t no_offset = 0;
    onednn::Check(dnnl_gemm_u8s8s32('N', 'T', 'F', 2 * tile.rows, width, depth, 1,
                                    reinterpret_cast<const uint8_t*>(a), depth, 0, b, depth, 0, 0,
                                    sums, width, &no_offset),
                  "multiplying bytes");
    AddTimes128(sums, sums + tile.rows * width, tile.rows * width, sums);
  }
  const int32_t* const negated_sums =
      reinterpret_cast<const int32_t*>(tile.packed + panels_ * panel_bytes_) +
      tile.panel * panel_width_;
  for (int64_t row = 0; row < tile.rows; ++row, sums += width, out += sizes_.columns) {
    if (sizes_.is_a_signed) {
      AddTimes128(sums, negated_sums, width, out);
    } else {
      std::copy_n(sums, width, out);
    }
  }
}

void PanelProduct::Run(const Operands& operands, const StepContext& context) const {
  Scratch packed_now;
  const char* const packed = packed_ != nullptr
                                 ? packed_
                                 : PackNow(context, b_, PackedBytes(),
                                           std::bind_front(&PanelProduct::Pack, this), packed_now);
  const int64_t tallest = std::min(tile_rows_, sizes_.rows);
  const int64_t gathered_bytes = operands.a != nullptr && !corrects()
                                     ? 0
                                     : WholeLines(tallest * sizes_.depth * (is_integer() ? 2 : 4));
  const int64_t sums_bytes = corrects() ? WholeLines(tallest * panel_width_ * 2 * 4) : 0;
  const double cycles =
      static_cast<double>((tallest + 8) * panel_width_ * sizes_.depth) / (is_integer() ? 100 : 25);
  const LaneLoop relu = MapLoop(ScalarFn::kRelu, DType::kF32, 0);

  const auto run_tiles = [&](int64_t begin, int64_t end, Scratch& scratch) {
    char* const gathered = scratch.Take<char>(gathered_bytes + sums_bytes + kernel_scratch_bytes_);
    const char* a = nullptr;
    std::array<std::array<std::optional<Primitive::Caller>, 2>, 3> callers;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / panels_ * tile_rows_;
      const Tile tile = {std::min(tile_rows_, sizes_.rows - row), i % panels_, packed,
                         gathered + gathered_bytes + sums_bytes, callers};
      if (i == begin || tile.panel == 0) a = RowsOf(operands, row, tile.rows, gathered);
      const int64_t column = tile.panel * panel_width_;
      char* const out = static_cast<char*>(operands.out) + 4 * (row * sizes_.columns + column);
      if (corrects()) {
        MultiplyBytes(tile, a, reinterpret_cast<int32_t*>(gathered + gathered_bytes),
                      reinterpret_cast<int32_t*>(out));
      } else {
        Multiply(tile, a, sizes_.has_bias ? operands.bias + column : nullptr, out);
      }
      // oneDNN's own ReLU would turn NaN into zero.
      const Lanes results = {out, 4 * sizes_.columns};
      if (operands.has_relu) relu(&results, results, tile.rows, WidthOf(tile.panel));
    }
  };
  context.ForEach(DivideUp(sizes_.rows, tile_rows_) * panels_, cycles, run_tiles);
}

}  // namespace gauntlet::cpu
