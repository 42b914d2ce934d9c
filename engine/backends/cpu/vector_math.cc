#include "engine/backends/cpu/vector_math.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>

#include "engine/backends/cpu/wide_vectors.h"
#include "engine/base/elements.h"

namespace gauntlet::cpu {
namespace {

using Eight = float __attribute__((vector_size(32)));

template <size_t kCount>
[[gnu::always_inline]] inline float Polynomial(const std::array<float, kCount>& highest_first,
                                               float x) {
  float sum = 0;
#pragma GCC unroll 16
  for (float coefficient : highest_first) sum = sum * x + coefficient;
  return sum;
}

[[gnu::always_inline]] inline float PowerOfTwo(int32_t exponent) {
  return std::bit_cast<float>(static_cast<uint32_t>(exponent + 127) << 23);
}

[[gnu::always_inline]] inline float Exp(float x) {
  constexpr float kRounder = 0x1.8p23F;
  const float below_top = x < 90.0F ? x : 90.0F;
  const float bounded = below_top > -105.0F ? below_top : -105.0F;
  const float twos = (bounded * 1.44269504F + kRounder) - kRounder;
  // ln 2 in two parts, of which the first multiplies exactly.
  const float rest = bounded - twos * 0.693359375F + twos * 2.12194440e-4F;
  constexpr std::array kTaylor = {1 / 5040.0F, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F,
                                  1 / 6.0F,    0.5F,       1.0F,       1.0F};
  // Two factors reach the subnormals and infinity. Zero is not computed: underflow is slow.
  const bool vanishes = bounded < -104.0F;
  const int32_t exponent = vanishes ? 0 : static_cast<int32_t>(twos);
  const float result = Polynomial(kTaylor, rest) * PowerOfTwo(exponent >> 1) *
                       PowerOfTwo(exponent - (exponent >> 1));
  if (x != x) return x;
  return vanishes ? 0.0F : result;
}

[[gnu::always_inline]] inline float Sigmoid(float x) { return 1 / (1 + Exp(-x)); }

// With t = 1 / (1 + z / 2), erfc(z) / (t exp(-z^2)) is smooth in t. This is its least-squares fit
// for z in [0, 10].
[[gnu::always_inline]] inline float Erfc(float z, float z_squared) {
  constexpr std::array kFit = {0.0135340215F, -0.12961006F,  0.442800513F, -0.687030167F,
                               0.434137848F,  -0.104520512F, 0.227442661F, 0.238288854F,
                               0.28289394F,   0.282062886F};
  const float t = 1 / (1 + 0.5F * z);
  return t * Exp(-z_squared) * Polynomial(kFit, t);
}

[[gnu::always_inline]] inline float Gelu(float x) {
  const float tail = 0.5F * Erfc(std::fabs(x) * 0.707106781F, 0.5F * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

// Near zero, these two take their Taylor series: a difference from 1 would lose digits.
[[gnu::always_inline]] inline float Erf(float x) {
  constexpr std::array kTaylor = {1 / 9360.0F, -1 / 1320.0F, 1 / 216.0F, -1 / 42.0F,
                                  0.1F,        -1 / 3.0F,    1.0F};
  const float z = std::fabs(x);
  return z < 0.6F ? 1.12837917F * x * Polynomial(kTaylor, x * x)
                  : std::copysign(1 - Erfc(z, x * x), x);
}

[[gnu::always_inline]] inline float Tanh(float x) {
  constexpr std::array kTaylor = {
      -929569 / 638512875.0F, 21844 / 6081075.0F, -1382 / 155925.0F, 62 / 2835.0F,
      -17 / 315.0F,           2 / 15.0F,          -1 / 3.0F,         1.0F};
  const float z = std::fabs(x);
  return z < 0.55F ? x * Polynomial(kTaylor, x * x) : std::copysign(1 - 2 / (Exp(2 * z) + 1), x);
}

GAUNTLET_WIDE_VECTORS bool Apply(ScalarFn fn, const float* x, const float* y, float* out,
                                 int64_t count) {
  switch (fn) {
    case ScalarFn::kAdd:
      for (int64_t i = 0; i < count; ++i) out[i] = x[i] + y[i];
      return true;
    case ScalarFn::kSub:
      for (int64_t i = 0; i < count; ++i) out[i] = x[i] - y[i];
      return true;
    case ScalarFn::kMul:
      for (int64_t i = 0; i < count; ++i) out[i] = x[i] * y[i];
      return true;
    case ScalarFn::kDiv:
      for (int64_t i = 0; i < count; ++i) out[i] = x[i] / y[i];
      return true;
    case ScalarFn::kExp:
      for (int64_t i = 0; i < count; ++i) out[i] = Exp(x[i]);
      return true;
    case ScalarFn::kSigmoid:
      for (int64_t i = 0; i < count; ++i) out[i] = Sigmoid(x[i]);
      return true;
    case ScalarFn::kErf:
      for (int64_t i = 0; i < count; ++i) out[i] = Erf(x[i]);
      return true;
    case ScalarFn::kTanh:
      for (int64_t i = 0; i < count; ++i) out[i] = Tanh(x[i]);
      return true;
    case ScalarFn::kGelu:
      for (int64_t i = 0; i < count; ++i) out[i] = Gelu(x[i]);
      return true;
    case ScalarFn::kGeluTanh:
      for (int64_t i = 0; i < count; ++i)
        out[i] = x[i] * Sigmoid(1.59576912F * x[i] * (1 + 0.044715F * x[i] * x[i]));
      return true;
    default:
      return false;
  }
}

// Orders floats as integers, whose extremes vectorize well. It is its own inverse.
[[gnu::always_inline]] inline int32_t Ordered(int32_t bits) {
  return bits ^ (bits >> 31 & INT32_MAX);
}

[[gnu::always_inline]] inline float Extreme(const float* values, int64_t count, bool largest) {
  const int32_t infinity = std::bit_cast<int32_t>(HUGE_VALF);
  int32_t low = infinity;
  int32_t high = ~infinity;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t key = Ordered(std::bit_cast<int32_t>(values[i]));
    low = std::min(low, key);
    high = std::max(high, key);
  }
  if (low < ~infinity || high > infinity) return NAN;
  return std::bit_cast<float>(Ordered(largest ? high : low));
}

[[gnu::always_inline]] inline float Sum(const float* values, int64_t count) {
  using Doubles = double __attribute__((vector_size(64)));
  Doubles even = {};
  Doubles odd = {};
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    Eight first;
    Eight second;
    std::memcpy(&first, values + i, sizeof first);
    std::memcpy(&second, values + i + 8, sizeof second);
    even += __builtin_convertvector(first, Doubles);
    odd += __builtin_convertvector(second, Doubles);
  }
  even += odd;
  double sum =
      ((even[0] + even[4]) + (even[2] + even[6])) + ((even[1] + even[5]) + (even[3] + even[7]));
  for (; i < count; ++i) sum += values[i];
  return static_cast<float>(sum);
}

GAUNTLET_WIDE_VECTORS float Combine(ScalarFn combiner, const float* values, int64_t count) {
  if (combiner == ScalarFn::kAdd) return Sum(values, count);
  if (combiner != ScalarFn::kMul) return Extreme(values, count, combiner == ScalarFn::kMax);
  return static_cast<float>(
      std::accumulate(values, values + count, 1.0, std::multiplies<double>()));
}

GAUNTLET_WIDE_VECTORS void Hide(const float* keep, float* scores, int64_t count) {
  for (int64_t i = 0; i < count; ++i) scores[i] = keep[i] != 0 ? scores[i] : -HUGE_VALF;
}

GAUNTLET_WIDE_VECTORS void Normalize(float* scores, int64_t count, float peak) {
  for (int64_t i = 0; i < count; ++i) scores[i] = Exp(scores[i] - peak);
  const float inverse = 1 / Sum(scores, count);
  for (int64_t i = 0; i < count; ++i) scores[i] *= inverse;
}

GAUNTLET_WIDE_VECTORS void Fill(float value, float* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = value;
}

// Whole blocks from `first` on, each of whose sums stay in registers. Returns where it stopped.
template <typename Vector, int kVectors>
[[gnu::always_inline]] inline int64_t SumProductsIn(const Factors* terms, int64_t term_count,
                                                    int64_t first, int64_t count, float* out) {
  constexpr int64_t kLanes = sizeof(Vector) / 4;
  for (; first + kVectors * kLanes <= count; first += kVectors * kLanes) {
    Vector sums[kVectors] = {};
    for (const Factors& term : std::span(terms, term_count)) {
      for (int i = 0; i < kVectors; ++i) {
        Vector a;
        Vector b;
        std::memcpy(&a, term.a + first + i * kLanes, sizeof a);
        std::memcpy(&b, term.b + first + i * kLanes, sizeof b);
        sums[i] += a * b;
      }
    }
    for (int i = 0; i < kVectors; ++i)
      std::memcpy(out + first + i * kLanes, &sums[i], sizeof(Vector));
  }
  return first;
}

// These two convert whole vectors, and return how many elements that was.
[[gnu::target("avx,f16c")]] int64_t DecodeHalves(const void* source, int64_t count, float* out) {
  const auto* codes = static_cast<const __m128i*>(source);
  for (int64_t i = 0; i < count / 8; ++i)
    _mm256_storeu_ps(out + 8 * i, _mm256_cvtph_ps(_mm_loadu_si128(codes + i)));
  return count / 8 * 8;
}

[[gnu::target("avx,f16c")]] int64_t EncodeHalves(const float* values, int64_t count, void* out) {
  for (int64_t i = 0; i < count / 8; ++i) {
    const __m256 x = _mm256_loadu_ps(values + 8 * i);
    // Every NaN gets the same code.
    const __m256 plain =
        _mm256_blendv_ps(x, _mm256_set1_ps(NAN), _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    _mm_storeu_si128(static_cast<__m128i*>(out) + i,
                     _mm256_cvtps_ph(plain, _MM_FROUND_TO_NEAREST_INT));
  }
  return count / 8 * 8;
}

// Every processor with AVX2 has F16C.
bool HasHalfVectors(DType dtype, int64_t stride) {
  return dtype == DType::kF16 && stride == 1 && __builtin_cpu_supports("avx2");
}

}  // namespace

void ApplyToFloats(ScalarFn fn, const float* a, const float* b, float* out, int64_t count) {
  if (!Apply(fn, a, b, out, count)) ApplyScalarFn(fn, a, b, b, out, count);
}

float CombineFloats(ScalarFn combiner, const float* values, int64_t count) {
  return Combine(combiner, values, count);
}

void HideScores(const float* keep, float* scores, int64_t count) { Hide(keep, scores, count); }

void Softmax(float* scores, int64_t count, bool zero_if_empty) {
  const float peak = Combine(ScalarFn::kMax, scores, count);
  if (zero_if_empty && peak == -HUGE_VALF) return Fill(0, scores, count);
  Normalize(scores, count, peak);
}

GAUNTLET_WIDE_VECTORS void SumProducts(const Factors* terms, int64_t term_count, int64_t count,
                                       float* out) {
  int64_t done = SumProductsIn<Eight, 4>(terms, term_count, 0, count, out);
  done = SumProductsIn<Eight, 1>(terms, term_count, done, count, out);
  SumProductsIn<float, 1>(terms, term_count, done, count, out);
}

void TransposeFloats(const float* values, int64_t rows, int64_t columns, int64_t leading,
                     float* out, int64_t out_leading) {
  // Sixteen rows at a time fill whole cache lines of the result.
  for (int64_t band = 0; band < rows; band += 16) {
    const int64_t end = std::min(band + 16, rows);
    for (int64_t column = 0; column < columns; column += 4) {
      int64_t row = band;
      for (; row + 4 <= end && column + 4 <= columns; row += 4) {
        __m128 square[4];
        for (int i = 0; i < 4; ++i) square[i] = _mm_loadu_ps(values + (row + i) * leading + column);
        _MM_TRANSPOSE4_PS(square[0], square[1], square[2], square[3]);
        for (int i = 0; i < 4; ++i)
          _mm_storeu_ps(out + (column + i) * out_leading + row, square[i]);
      }
      for (; row < end; ++row) {
        for (int64_t k = column; k < std::min(column + 4, columns); ++k)
          out[k * out_leading + row] = values[row * leading + k];
      }
    }
  }
}

void ReadFloats(DType dtype, const void* source, int64_t stride, int64_t count, float* out) {
  if (count == 0) return;
  if (dtype == DType::kF32 && stride == 0)
    return Fill(*static_cast<const float*>(source), out, count);
  if (dtype == DType::kF32 && stride == 1) {
    std::copy_n(static_cast<const float*>(source), count, out);
    return;
  }
  const int64_t done = HasHalfVectors(dtype, stride) ? DecodeHalves(source, count, out) : 0;
  ReadElements(dtype, static_cast<const char*>(source) + 2 * done, stride, count - done,
               out + done);
}

void WriteFloats(DType dtype, const float* values, int64_t count, void* destination, int64_t stride,
                 bool saturate) {
  if (dtype == DType::kF32 && stride == 1) {
    std::copy_n(values, count, static_cast<float*>(destination));
    return;
  }
  const int64_t done = HasHalfVectors(dtype, stride) ? EncodeHalves(values, count, destination) : 0;
  WriteElements(dtype, values + done, count - done, static_cast<char*>(destination) + 2 * done,
                stride, saturate);
}

}  // namespace gauntlet::cpu
