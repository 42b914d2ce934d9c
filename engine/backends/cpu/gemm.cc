#include "engine/backends/cpu/gemm.h"

#include <algorithm>

#include "engine/backends/cpu/gemm_f64.h"
#include "engine/backends/cpu/panels.h"
#include "engine/backends/cpu/vector_math.h"

namespace gauntlet::cpu {
namespace {

// Each tile copies its operands, so small tiles cost more. Small ones are made only until there are
// kFewTiles, and large ones until there are kManyTiles.
constexpr int64_t kFewTiles = 16;
constexpr int64_t kSmallSide = 32;
constexpr double kLeastTileCycles = 20'000;
constexpr int64_t kManyTiles = 128;
constexpr int64_t kLargeSide = 192;
constexpr int64_t kSideMultiple = 16;

int64_t TilesAlong(int64_t size, int64_t tile) { return (size + tile - 1) / tile; }

struct Tile {
  int64_t rows;
  int64_t columns;

  double Cycles(int64_t depth) const {
    const auto height = static_cast<double>(rows);
    const auto width = static_cast<double>(columns);
    return (height * width / 32 + (height + width) / 4) * static_cast<double>(depth + 1);
  }
};

// Rounding depends on the shape of a tile, so the number of threads must play no part here.
Tile TileFor(int64_t batch, int64_t rows, int64_t columns, int64_t depth) {
  Tile tile{rows, columns};
  while (true) {
    const int64_t tiles = batch * TilesAlong(rows, tile.rows) * TilesAlong(columns, tile.columns);
    int64_t& side = tile.rows > tile.columns ? tile.rows : tile.columns;
    const bool halves = (tiles < kFewTiles && side >= 2 * kSmallSide &&
                         tile.Cycles(depth) >= 2 * kLeastTileCycles) ||
                        (tiles < kManyTiles && side >= 2 * kLargeSide);
    if (!halves) return tile;
    side = TilesAlong(side, 2 * kSideMultiple) * kSideMultiple;
  }
}

void AddEpilogue(const float* bias, ScalarFn activation, int64_t width, float* row) {
  if (bias != nullptr) ApplyToFloats(ScalarFn::kAdd, row, bias, row, width);
  if (activation != ScalarFn::kIdentity) ApplyToFloats(activation, row, row, row, width);
}

template <typename T>
void GemmInPlace(const GemmStep& gemm, const StepContext& context) {
  const MatrixLayout a = MatrixLayoutOf(gemm.a, context.bindings);
  const MatrixLayout b = MatrixLayoutOf(gemm.b, context.bindings);
  const auto batch_of = [&](const Shape& dims) {
    return Evaluate(std::span(dims).first(dims.size() - 2), context.bindings);
  };
  const std::vector<int64_t> batch = batch_of(gemm.a.shape);
  const int64_t items = ElementCount(batch);
  if (items == 0 || a.rows == 0 || b.columns == 0) return;
  const std::vector<int64_t> a_strides = batch_of(gemm.a.strides);
  const std::vector<int64_t> b_strides = batch_of(gemm.b.strides);
  const T* const first_a = context.DataOf<T>(gemm.a);
  const T* const first_b = context.DataOf<T>(gemm.b);
  T* const first_out = context.DataOf<T>(gemm.out);

  const Tile tile = TileFor(items, a.rows, b.columns, a.columns);
  const int64_t down = TilesAlong(a.rows, tile.rows);
  const int64_t across = TilesAlong(b.columns, tile.columns);
  const auto multiply_tile = [&](int64_t item, int64_t row, int64_t column) {
    const T* left = first_a + row * (a.is_row_major ? a.leading : 1);
    const T* right = first_b + column * (b.is_row_major ? 1 : b.leading);
    for (int64_t axis = std::ssize(batch) - 1, rest = item; axis >= 0; rest /= batch[axis--]) {
      left += rest % batch[axis] * a_strides[axis];
      right += rest % batch[axis] * b_strides[axis];
    }
    MatrixLayout rows = a;
    MatrixLayout columns = b;
    rows.rows = std::min(tile.rows, a.rows - row);
    columns.columns = std::min(tile.columns, b.columns - column);
    T* const out = first_out + (item * a.rows + row) * b.columns + column;
    if constexpr (std::is_same_v<T, double>) {
      MultiplyDoubles(left, rows, right, columns, out, b.columns);
    } else {
      Multiply(left, rows, right, columns, 1, out, b.columns);
      const float* const bias = gemm.bias ? context.DataOf<float>(*gemm.bias) + column : nullptr;
      for (int64_t i = 0; i < rows.rows; ++i)
        AddEpilogue(bias, gemm.activation, columns.columns, out + i * b.columns);
    }
  };
  context.ForEach(items * down * across, tile.Cycles(a.columns),
                  [&](int64_t begin, int64_t end, Scratch&) {
                    for (int64_t i = begin; i < end; ++i) {
                      multiply_tile(i / across / down, i / across % down * tile.rows,
                                    i % across * tile.columns);
                    }
                  });
}

// The caller shares such a weight so that there is no second copy of it.
bool IsLargeAndShared(const Plan& plan, const View& fixed) {
  constexpr int64_t kLargestCopiedBytes = 1 << 19;
  const Buffer& buffer = plan.buffers[fixed.buffer];
  return plan.weights[buffer.index].shared_index >= 0 && BytesOf(buffer, {}) > kLargestCopiedBytes;
}

// Integers are always packed, and floats if that is done once.
bool UsesPanels(const Plan& plan, const GemmStep& gemm) {
  if (gemm.a.dtype == DType::kI8) return true;
  // A derivation has no inputs, and runs once.
  return gemm.a.dtype == DType::kF32 && gemm.a.shape.size() == 2 && gemm.a.strides[1] == 1 &&
         IsFixed(plan, gemm.b) && !plan.inputs.empty() && !IsLargeAndShared(plan, gemm.b);
}

}  // namespace

void Multiply(const float* a, const MatrixLayout& a_layout, const float* b,
              const MatrixLayout& b_layout, float scale, float* out, int64_t out_leading) {
  if (a_layout.columns == 0 || b_layout.columns == 0) {
    for (int64_t row = 0; row < a_layout.rows; ++row)
      std::fill_n(out + row * out_leading, b_layout.columns, 0.0F);
    return;
  }
  onednn::Check(dnnl_sgemm(a_layout.is_row_major ? 'N' : 'T', b_layout.is_row_major ? 'N' : 'T',
                           a_layout.rows, b_layout.columns, a_layout.columns, scale, a,
                           a_layout.leading, b, b_layout.leading, 0, out, out_leading),
                "multiplying");
}

std::string GemmPath(const Plan& plan, const GemmStep& gemm) {
  if (UsesPanels(plan, gemm)) return "onednn:matmul:" + std::string(DTypeName(gemm.a.dtype));
  return gemm.a.dtype == DType::kF64 ? "gemm:f64" : "blas:f32";
}

ReadyStep PrepareGemm(const GemmStep& gemm, const Bindings& bindings, PackedWeights& weights) {
  if (gemm.a.dtype == DType::kF64) return std::bind_front(GemmInPlace<double>, std::cref(gemm));
  const MatrixLayout a = MatrixLayoutOf(gemm.a, bindings);
  const MatrixLayout b = MatrixLayoutOf(gemm.b, bindings);
  if (a.rows == 0 || b.columns == 0) return [](const StepContext&) {};
  if (!UsesPanels(weights.plan(), gemm) || a.columns == 0)
    return std::bind_front(GemmInPlace<float>, std::cref(gemm));
  const PanelProduct product(gemm.b,
                             {.rows = a.rows,
                              .depth = a.columns,
                              .columns = b.columns,
                              .a_leading = a.leading,
                              .b_row_stride = b.is_row_major ? b.leading : 1,
                              .b_column_stride = b.is_row_major ? 1 : b.leading,
                              .has_bias = gemm.bias.has_value(),
                              .is_a_signed = gemm.a.dtype == DType::kI8,
                              .rows_change = !gemm.a.shape[0].is_constant()},
                             weights);
  return [&gemm, product](const StepContext& context) {
    product.Run({.a = context.DataOf<char>(gemm.a),
                 .bias = gemm.bias ? context.DataOf<float>(*gemm.bias) : nullptr,
                 .has_relu = gemm.activation == ScalarFn::kRelu,
                 .out = context.DataOf<char>(gemm.out)},
                context);
  };
}

}  // namespace gauntlet::cpu
