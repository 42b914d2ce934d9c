// What the attention kernels share. Each goes over the keys a tile at a time, keeping a running
// maximum and sum per query, so the scores never reach memory.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

template <typename T>
struct Strided {
  T* data;
  I64 batch, head, row, column;

  T* Of(int which_batch, int which_head) const {
    return data + which_batch * batch + which_head * head;
  }
};

// A mask gives what is added to a score.
struct NoMask {
  using Stored = U8;
};
struct BoolMask {
  using Stored = U8;
  static float Apply(float score, U8 keep) {
    return keep != 0 ? score : __uint_as_float(0xFF800000);
  }
};
template <typename T>
struct WideMask {
  using Stored = T;
  static float Apply(float score, T bias) { return score + static_cast<float>(bias); }
};
template <typename Format>
struct NarrowMask {
  using Stored = U16;
  static float Apply(float score, U16 bias) { return score + Format::Decode(bias); }
};

// The lowest bit says whether the float in the others replaces the score.
struct GatedMask {
  using Stored = U32;
  static float Apply(float score, U32 bits) {
    return ((bits & 1) != 0 ? 0 : score) + __uint_as_float(bits & ~1U);
  }
};

// A mask in which every tile of a row starts on a vector of kElements.
template <typename Mask, int kElements>
struct InVectors : Mask {};

template <typename Mask>
constexpr int kMaskVector = 1;
template <typename Mask, int kElements>
constexpr int kMaskVector<InVectors<Mask, kElements>> = kElements;

template <typename Mask>
constexpr bool kIsMasked = true;
template <>
constexpr bool kIsMasked<NoMask> = false;

// As AttentionStep. What a step lacks is a literal null, 0 or limit, so its code is left out.
template <typename T, typename Mask>
struct AttentionArguments {
  Strided<const T> q, k, v;
  Strided<T> out;
  Strided<const typename Mask::Stored> mask;
  Strided<const U8> tiles;
  const int* spans;
  int heads, heads_per_key, queries, keys;
  int lower, upper;
  float scale, cap;
  bool zero_empty_rows, zero_nan_rows;
};

// The keys of one sequence that the band and the spans keep.
struct KeptKeys {
  int length, lower, upper;

  template <typename Arguments>
  KeptKeys(const Arguments& a, int batch) : length(a.keys), lower(a.lower), upper(a.upper) {
    if (a.spans == nullptr) return;
    constexpr int kFurthest = 1 << 29;  // so that no sum overflows
    length = min(max(a.spans[2 * batch], 0), a.keys);
    const int first = min(max(a.spans[2 * batch + 1], -kFurthest), kFurthest);
    lower += first;
    upper += first;
  }

  int Begin(int query) const { return max(query + lower, 0); }
  int End(int query) const { return min(query + upper + 1, length); }
};

// One query of one head.
struct QueryRow {
  int batch, head, query;
};

inline float MinusInfinity() { return __uint_as_float(0xFF800000); }

// What to subtract from a row's scores: until a key is kept, anything but -inf.
inline float FiniteOrZero(float peak) { return peak == MinusInfinity() ? 0 : peak; }

// With no keys at all there is nothing to be NaN.
template <typename Arguments>
float InverseOfSum(const Arguments& a, float sum) {
  if (sum != 0) return 1 / sum;
  return a.zero_empty_rows || a.zero_nan_rows || a.keys == 0 ? 0 : __uint_as_float(0x7FC00000);
}

// The score of a key that the band and the spans keep, from its product with the query.
template <typename Mask>
float ScoreInF32(const AttentionArguments<float, Mask>& a, QueryRow row, int key, float product) {
  float score = product * a.scale;
  if (a.cap > 0) score = a.cap * tanhf(score / a.cap);
  if constexpr (kIsMasked<Mask>) {
    const auto* mask = a.mask.Of(row.batch, row.head);
    score = Mask::Apply(score, mask[row.query * a.mask.row + key * a.mask.column]);
  }
  return score;
}

// If a row's weights are NaN and should be zeros, stores what zeros give, and returns true. That is
// 0, but NaN in a column where a value is not finite. This thread has every `step`th column from
// `first`. It is slow, and only scores that are NaN or +inf lead here.
template <typename Format, int kValueSize, typename Arguments>
bool StoreIfZeroed(const Arguments& a, QueryRow row, float inverse, int first, int step) {
  if (inverse == inverse || !a.zero_nan_rows) return false;
  const int length = KeptKeys(a, row.batch).length;
#pragma unroll 1
  for (int column = first; column < kValueSize; column += step) {
    const auto* values = a.v.Of(row.batch, row.head / a.heads_per_key) + column * a.v.column;
    float total = 0;
#pragma unroll 1
    for (int key = 0; key < length; ++key) total += 0 * Format::Decode(values[key * a.v.row]);
    a.out.Of(row.batch, row.head)[row.query * a.out.row + column * a.out.column] =
        Format::Encode(total);
  }
  return true;
}
