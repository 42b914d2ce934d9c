#include "engine/backends/cpu/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/vector_math.h"
#include "engine/base/elements.h"

namespace gauntlet::cpu {
namespace {

constexpr int64_t kBlockQueries = kMaskTile;

// A view of [batch, head, row, column] at the sizes of a call.
struct Heads {
  Heads(const View& view, const StepContext& context)
      : dtype(view.dtype),
        data(context.DataOf<char>(view)),
        shape(Evaluate(view.shape, context.bindings)),
        strides(Evaluate(view.strides, context.bindings)) {}

  char* Row(int64_t batch, int64_t head, int64_t row) const {
    return data + (batch * strides[0] + head * strides[1] + row * strides[2]) * ElementBytes(dtype);
  }

  // Of `rows` rows where they are, if the BLAS can read them there.
  std::optional<MatrixLayout> LayoutOf(int64_t rows, int64_t row_stride) const {
    const MatrixLayout by_rows{rows, shape[3], true, rows == 1 ? shape[3] : row_stride};
    const MatrixLayout by_columns{rows, shape[3], false, strides[3]};
    if (strides[3] == 1 && by_rows.leading >= shape[3]) return by_rows;
    if (row_stride == 1 && by_columns.leading >= rows) return by_columns;
    return {};
  }

  DType dtype;
  char* data;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

struct Matrix {
  const float* data;
  MatrixLayout layout;
};

Matrix InPlaceOrCopied(const Heads& x, const char* first, int64_t rows, int64_t row_stride,
                       std::vector<float>& copy) {
  const auto* data = reinterpret_cast<const float*>(first);
  if (const std::optional<MatrixLayout> layout = x.LayoutOf(rows, row_stride))
    return {data, *layout};
  const int64_t width = x.shape[3];
  copy.resize(rows * width);
  for (int64_t row = 0; row < rows; ++row)
    ReadFloats(x.dtype, data + row * row_stride, x.strides[3], width, &copy[row * width]);
  return {copy.data(), {rows, width, true, width}};
}

void ApplyGatedMask(const uint32_t* mask, int64_t stride, float* scores, int64_t count) {
  for (int64_t key = 0; key < count; ++key) {
    const uint32_t bits = mask[key * stride];
    scores[key] = ((bits & 1) != 0 ? 0 : scores[key]) + std::bit_cast<float>(bits & ~1U);
  }
}

struct Range {
  int64_t begin = 0, end = 0;
  int64_t size() const { return end - begin; }
};

// Rows that share their keys: queries of one head or, with a single query, the heads of one group.
struct Block {
  int64_t batch, head, query, rows;
  bool goes_over_heads;

  int64_t HeadOf(int64_t row) const { return goes_over_heads ? head + row : head; }
  int64_t QueryOf(int64_t row) const { return goes_over_heads ? query : query + row; }
};

class Attention {
 public:
  Attention(const AttentionStep& step, const StepContext& context)
      : step_(step),
        context_(context),
        q_(step.q, context),
        k_(step.k, context),
        v_(step.v, context),
        out_(step.out, context),
        spans_(step.spans ? context.DataOf<int32_t>(*step.spans) : nullptr),
        keys_(k_.shape[2]),
        lower_(Evaluate(step.band.lower, context.bindings)),
        upper_(Evaluate(step.band.upper, context.bindings)) {
    if (step.mask) mask_.emplace(*step.mask, context);
    if (step.tiles) tiles_.emplace(*step.tiles, context);
  }

  void Run() const {
    const int64_t queries = q_.shape[2];
    const int64_t heads_at_once = queries == 1 ? HeadsPerKey() : 1;
    if (heads_at_once == 0) return;
    const int64_t heads = q_.shape[1] / heads_at_once;
    const int64_t blocks = (queries + kBlockQueries - 1) / kBlockQueries;
    const double cycles = static_cast<double>(keys_ * (std::min(queries, kBlockQueries) + 8)) *
                          (3 + static_cast<double>(q_.shape[3] + v_.shape[3]) / 32);
    context_.ForEach(q_.shape[0] * heads * blocks, cycles,
                     [&](int64_t begin, int64_t end, Scratch& scratch) {
                       for (int64_t i = begin; i < end; ++i) {
                         const int64_t first = i % blocks * kBlockQueries;
                         RunBlock({.batch = i / blocks / heads,
                                   .head = i / blocks % heads * heads_at_once,
                                   .query = first,
                                   .rows = heads_at_once * std::min(kBlockQueries, queries - first),
                                   .goes_over_heads = queries == 1},
                                  scratch);
                       }
                     });
  }

 private:
  int64_t HeadsPerKey() const { return q_.shape[1] / k_.shape[1]; }

  // By the band and the spans.
  Range KeptBy(int64_t batch, int64_t query) const {
    const int64_t length = spans_ ? std::clamp<int64_t>(spans_[2 * batch], 0, keys_) : keys_;
    const int64_t position = query + (spans_ ? spans_[2 * batch + 1] : 0);
    const int64_t end = std::clamp<int64_t>(position + upper_ + 1, 0, length);
    return {std::clamp<int64_t>(position + lower_, 0, end), end};
  }

  // From the first key that some row keeps to the last.
  Range KeptBy(const Block& block) const {
    Range keys = {KeptBy(block.batch, block.query).begin,
                  KeptBy(block.batch, block.QueryOf(block.rows - 1)).end};
    if (!tiles_) return keys;
    // The mask's tiles are the same for every head.
    const char* const kinds = tiles_->Row(block.batch, 0, block.query / kMaskTile);
    const auto is_empty = [&](int64_t key) {
      return (kinds[key / kMaskTile * tiles_->strides[3]] & kKeepsSome) == 0;
    };
    while (keys.size() > 0 && is_empty(keys.begin)) ++keys.begin;
    while (keys.size() > 0 && is_empty(keys.end - 1)) --keys.end;
    return keys;
  }

  void ApplyMask(const Block& block, int64_t row, Range keys, float* scores,
                 float* mask_row) const {
    const int64_t stride = mask_->strides[3];
    const char* const mask = mask_->Row(block.batch, block.HeadOf(row), block.QueryOf(row)) +
                             keys.begin * stride * ElementBytes(mask_->dtype);
    if (mask_->dtype == DType::kU32)
      return ApplyGatedMask(reinterpret_cast<const uint32_t*>(mask), stride, scores, keys.size());
    if (row == 0 || mask_->strides[block.goes_over_heads ? 1 : 2] != 0)
      ReadFloats(mask_->dtype, mask, stride, keys.size(), mask_row);
    if (mask_->dtype == DType::kBool) return HideScores(mask_row, scores, keys.size());
    ApplyToFloats(ScalarFn::kAdd, scores, mask_row, scores, keys.size());
  }

  // Turns one row's products with `keys` into weights.
  void Weigh(const Block& block, int64_t row, Range keys, float* scores, float* mask_row) const {
    if (step_.cap > 0) {
      ApplyToFloats(ScalarFn::kTanh, scores, nullptr, scores, keys.size());
      for (float& score : std::span(scores, keys.size())) score *= static_cast<float>(step_.cap);
    }
    if (mask_) ApplyMask(block, row, keys, scores, mask_row);
    const Range own = KeptBy(block.batch, block.QueryOf(row));
    const auto at = [&](int64_t key) {
      return scores + (std::clamp(key, keys.begin, keys.end) - keys.begin);
    };
    std::fill(scores, at(own.begin), -INFINITY);
    std::fill(at(own.end), at(keys.end), -INFINITY);
    Softmax(scores, keys.size(), step_.zero_empty_rows);
    // One NaN makes the sum NaN, and so every weight.
    if (step_.zero_nan_rows && std::isnan(scores[0])) std::fill_n(scores, keys.size(), 0.0F);
  }

  void RunBlock(const Block& block, Scratch& scratch) const {
    const Range keys = KeptBy(block);
    const int64_t rows = block.rows;
    const int64_t count = keys.size();
    const int64_t width = v_.shape[3];
    const int64_t key_head = block.head / HeadsPerKey();
    float* const scores = scratch.Take<float>((rows + 1) * count + rows * width);
    float* const mask_row = scores + rows * count;
    float* const results = mask_row + count;

    if (count == 0) {
      const bool is_zero = step_.zero_empty_rows || step_.zero_nan_rows || keys_ == 0;
      std::fill_n(results, rows * width, is_zero ? 0 : NAN);
    } else {
      std::vector<float> q_copy;
      std::vector<float> copy;
      const Matrix q = InPlaceOrCopied(q_, q_.Row(block.batch, block.head, block.query), rows,
                                       q_.strides[block.goes_over_heads ? 1 : 2], q_copy);
      const Matrix k = InPlaceOrCopied(k_, k_.Row(block.batch, key_head, keys.begin), count,
                                       k_.strides[2], copy);
      Multiply(q.data, q.layout, k.data,
               {k.layout.columns, count, !k.layout.is_row_major, k.layout.leading},
               static_cast<float>(step_.cap > 0 ? step_.scale / step_.cap : step_.scale), scores,
               count);
      for (int64_t row = 0; row < rows; ++row)
        Weigh(block, row, keys, scores + row * count, mask_row);
      const Matrix v = InPlaceOrCopied(v_, v_.Row(block.batch, key_head, keys.begin), count,
                                       v_.strides[2], copy);
      Multiply(scores, {rows, count, true, count}, v.data, v.layout, 1.0F, results, width);
    }
    for (int64_t row = 0; row < rows; ++row) {
      WriteFloats(DType::kF32, results + row * width, width,
                  out_.Row(block.batch, block.HeadOf(row), block.QueryOf(row)), out_.strides[3]);
    }
  }

  const AttentionStep& step_;
  const StepContext& context_;
  const Heads q_, k_, v_, out_;
  std::optional<Heads> mask_, tiles_;
  const int32_t* const spans_;
  const int64_t keys_, lower_, upper_;
};

}  // namespace

void RunAttention(const AttentionStep& step, const StepContext& context) {
  Attention(step, context).Run();
}

}  // namespace gauntlet::cpu
