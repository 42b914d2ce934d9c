#include "engine/backends/cpu/packed_gemm.h"

#include <algorithm>

#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/packed_rows.h"
#include "engine/backends/cpu/vector_math.h"

namespace gauntlet::cpu {
namespace {

// With more rows, decoding a tile once and calling the dense product is quicker.
constexpr int64_t kMostRowsInRegisters = 12;
constexpr int64_t kTileColumns = 64;
constexpr int64_t kTileRows = 192;

// A step's weights, with their addresses in one call.
class GroupedWeights {
 public:
  GroupedWeights(const PackedGemmStep& gemm, const StepContext& context)
      : gemm_(gemm),
        depth_(gemm.x.shape[1].constant()),
        groups_(gemm.scales.shape[1].constant()),
        bits_(static_cast<int>(gemm.codes.shape[1].constant() * 8 / depth_)),
        codes_(context.DataOf<uint8_t>(gemm.codes)),
        scales_(context.DataOf<uint8_t>(gemm.scales)),
        zeros_(gemm.zeros ? context.DataOf<uint8_t>(*gemm.zeros) : nullptr) {}

  int64_t floats_per_row() const { return 2 * groups_; }

  // `memory` has floats_per_row() for each of them.
  PackedRows Rows(int64_t first, int64_t count, float* memory) const {
    const int64_t lines = count * groups_;
    float* const scales = memory;
    float* const offsets = memory + lines;
    const DType dtype = gemm_.scales.dtype;
    ReadFloats(dtype, scales_ + first * groups_ * ElementBytes(dtype), 1, lines, scales);
    ReadNegatedZeros(first, count, offsets);
    ApplyToFloats(ScalarFn::kMul, offsets, scales, offsets, lines);
    return {codes_ + first * depth_ / 8 * bits_,
            scales,
            offsets,
            count,
            depth_,
            depth_ / groups_,
            bits_};
  }

 private:
  void ReadNegatedZeros(int64_t first, int64_t count, float* out) const {
    if (!gemm_.zeros) {
      std::fill_n(out, count * groups_, -static_cast<float>(1 << (bits_ - 1)));
      return;
    }
    const DType dtype = gemm_.zeros->dtype;
    const int64_t row_bytes = gemm_.zeros->shape[1].constant() * ElementBytes(dtype);
    const uint8_t* row = zeros_ + first * row_bytes;
    if (dtype != DType::kU8) {
      ReadFloats(dtype, row, 1, count * groups_, out);
      return ApplyToFloats(ScalarFn::kNeg, out, nullptr, out, count * groups_);
    }
    for (int64_t i = 0; i < count; ++i, row += row_bytes) {
      for (int64_t bit = 0; bit < groups_ * bits_; bit += bits_)
        *out++ = -static_cast<float>(row[bit >> 3] >> (bit & 7) & ((1 << bits_) - 1));
    }
  }

  const PackedGemmStep& gemm_;
  const int64_t depth_;
  const int64_t groups_;
  const int bits_;
  const uint8_t* const codes_;
  const uint8_t* const scales_;
  const uint8_t* const zeros_;
};

}  // namespace

void RunPackedGemm(const PackedGemmStep& gemm, const StepContext& context) {
  const int64_t rows = Evaluate(gemm.x.shape[0], context.bindings);
  const int64_t depth = gemm.x.shape[1].constant();
  const int64_t columns = gemm.out.shape[1].constant();
  const GroupedWeights weights(gemm, context);
  const float* const x = context.DataOf<float>(gemm.x);
  const float* const bias = gemm.bias ? context.DataOf<float>(*gemm.bias) : nullptr;
  float* const out = context.DataOf<float>(gemm.out);
  const bool decodes = rows > kMostRowsInRegisters;
  // The product is made transposed, since oneDNN would copy decoded rows that were its columns.
  Scratch transposed;
  float* const x_columns = decodes ? transposed.Take<float>(rows * depth) : nullptr;
  const int64_t down = (rows + kTileRows - 1) / kTileRows;
  context.ForEach(decodes ? down : 0, static_cast<double>(kTileRows * depth),
                  [&](int64_t begin, int64_t end, Scratch&) {
                    for (int64_t row = begin * kTileRows; row < std::min(end * kTileRows, rows);
                         row += kTileRows) {
                      const int64_t height = std::min(kTileRows, rows - row);
                      TransposeFloats(x + row * depth, height, depth, depth,
                                      x_columns + row * depth, height);
                    }
                  });

  const auto multiply_tile = [&](int64_t row, int64_t column, Scratch& scratch) {
    const int64_t height = std::min(kTileRows, rows - row);
    const int64_t width = std::min(kTileColumns, columns - column);
    const int64_t decoded_floats = decodes ? width * depth : 0;
    const int64_t sum_floats = decodes ? width * height : 0;
    float* const memory =
        scratch.Take<float>(decoded_floats + sum_floats + width * weights.floats_per_row());
    float* const sums = memory + decoded_floats;
    const PackedRows tile = weights.Rows(column, width, sums + sum_floats);
    float* const corner = out + row * columns + column;
    if (decodes) {
      DecodeRows(tile, memory);
      Multiply(memory, {width, depth, true, depth}, x_columns + row * depth,
               {depth, height, true, height}, 1, sums, height);
      TransposeFloats(sums, width, height, height, corner, columns);
    } else {
      MultiplyByRows(x, rows, tile, corner, columns);
    }
    for (int64_t i = 0; bias != nullptr && i < height; ++i)
      ApplyToFloats(ScalarFn::kAdd, corner + i * columns, bias + column, corner + i * columns,
                    width);
  };
  const int64_t across = (columns + kTileColumns - 1) / kTileColumns;
  const double cycles =
      static_cast<double>((std::min(rows, kTileRows) + 8) * kTileColumns * depth) / 32;
  context.ForEach(down * across, cycles, [&](int64_t begin, int64_t end, Scratch& scratch) {
    for (int64_t i = begin; i < end; ++i)
      multiply_tile(i / across * kTileRows, i % across * kTileColumns, scratch);
  });
}

}  // namespace gauntlet::cpu
