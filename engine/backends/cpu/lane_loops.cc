#include "engine/backends/cpu/lane_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine/backends/cpu/wide_vectors.h"
#include "engine/base/elements.h"
#include "engine/base/scalar_math.h"
#include "engine/types/dtype.h"

namespace gauntlet::cpu {
namespace {

template <typename T, bool kIsScalar>
class Operand {
 public:
  explicit Operand(const void* data)
      : values_(static_cast<const T*>(data)), scalar_(kIsScalar ? *values_ : T{}) {}
  T operator[](int64_t i) const { return kIsScalar ? scalar_ : values_[i]; }

 private:
  const T* values_;
  T scalar_;
};

template <typename Fn, typename... Operands>
void Apply(void* out, int64_t count, Operands... operands) {
  auto* const results = static_cast<decltype(Fn()(operands[0]...))*>(out);
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) results[i] = Fn()(operands[i]...);
}

template <typename Fn, unsigned kScalars, typename... In>
[[gnu::flatten]] GAUNTLET_WIDE_VECTORS void Loop(const Lanes* operands, Lanes out, int64_t rows,
                                                 int64_t columns) {
  [&]<size_t... kAt>(std::index_sequence<kAt...>) {
    const std::array in = {operands[kAt]...};
    for (int64_t row = 0; row < rows; ++row)
      Apply<Fn>(out.Row(row), columns,
                Operand<In, (kScalars >> kAt & 1) != 0>(in[kAt].Row(row))...);
  }(std::index_sequence_for<In...>());
}

// At least one operand is no scalar.
template <typename... In, typename Fn>
LaneLoop LoopOf(Fn /*fn*/, unsigned scalars = 0) {
  return [&]<unsigned... kScalars>(std::integer_sequence<unsigned, kScalars...>) {
    return std::array<LaneLoop, sizeof...(kScalars)>{Loop<Fn, kScalars, In...>...}.at(scalars);
  }(std::make_integer_sequence<unsigned, (1 << sizeof...(In)) - 1>());
}

// Those whose results need no wrapping.
template <typename T>
LaneLoop OrderLoop(ScalarFn fn, unsigned scalars) {
  switch (fn) {
    case ScalarFn::kRelu:
      return LoopOf<T>([](T a) { return scalar::Relu(a); });
    case ScalarFn::kMin:
      return LoopOf<T, T>([](T a, T b) { return scalar::Min(a, b); }, scalars);
    case ScalarFn::kMax:
      return LoopOf<T, T>([](T a, T b) { return scalar::Max(a, b); }, scalars);
    case ScalarFn::kEqual:
      return LoopOf<T, T>([](T a, T b) -> int32_t { return a == b; }, scalars);
    case ScalarFn::kLess:
      return LoopOf<T, T>([](T a, T b) -> int32_t { return a < b; }, scalars);
    case ScalarFn::kLessEqual:
      return LoopOf<T, T>([](T a, T b) -> int32_t { return a <= b; }, scalars);
    case ScalarFn::kSelect:
      return LoopOf<int32_t, T, T>([](int32_t c, T a, T b) { return c != 0 ? a : b; }, scalars);
    default:
      return nullptr;
  }
}

template <typename T>
LaneLoop RingLoop(ScalarFn fn, unsigned scalars) {
  if (fn == ScalarFn::kNeg) return LoopOf<T>([](T a) { return -a; });
  if (fn == ScalarFn::kAdd) return LoopOf<T, T>([](T a, T b) { return a + b; }, scalars);
  if (fn == ScalarFn::kSub) return LoopOf<T, T>([](T a, T b) { return a - b; }, scalars);
  if (fn == ScalarFn::kMul) return LoopOf<T, T>([](T a, T b) { return a * b; }, scalars);
  return nullptr;
}

LaneLoop FloatLoop(ScalarFn fn, unsigned scalars) {
  if (fn == ScalarFn::kDiv)
    return LoopOf<float, float>([](float a, float b) { return a / b; }, scalars);
  if (fn == ScalarFn::kAbs) return LoopOf<float>([](float a) { return std::fabs(a); });
  if (fn == ScalarFn::kRound) return LoopOf<float>([](float a) { return std::rint(a); });
  if (fn == ScalarFn::kFloor) return LoopOf<float>([](float a) { return std::floor(a); });
  if (fn == ScalarFn::kSqrt) return LoopOf<float>([](float a) { return std::sqrt(a); });
  return RingLoop<float>(fn, scalars);
}

LaneLoop BitLoop(ScalarFn fn, unsigned scalars) {
  using T = int32_t;
  if (fn == ScalarFn::kAnd) return LoopOf<T, T>([](T a, T b) { return a & b; }, scalars);
  if (fn == ScalarFn::kOr) return LoopOf<T, T>([](T a, T b) { return a | b; }, scalars);
  if (fn == ScalarFn::kXor) return LoopOf<T, T>([](T a, T b) { return a ^ b; }, scalars);
  return nullptr;
}

// A cast truncates to 64 bits, saturating, and keeps the low byte. From 2^31 on floats are
// multiples of 256, so that byte is zero until it saturates.
template <typename Byte>
int32_t ToByte(float x) {
  const float small = std::fabs(x) < 0x1p31F ? x : 0.0F;
  return static_cast<Byte>(x >= 0x1p63F ? -1 : static_cast<int32_t>(small));
}

}  // namespace

DType LaneOf(DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kF64 ? dtype : DType::kF32;
  if (dtype == DType::kU32) return DType::kI64;
  return ElementBits(dtype) == 64 ? dtype : DType::kI32;
}

void Unchanged(const Lanes* operands, Lanes out, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(out.Row(row), operands->Row(row), 4 * columns);
}

LaneLoop MapLoop(ScalarFn fn, DType dtype, unsigned scalars) {
  if (LaneOf(dtype) == DType::kF32) {
    const LaneLoop loop = OrderLoop<float>(fn, scalars);
    return loop != nullptr ? loop : FloatLoop(fn, scalars);
  }
  if (LaneOf(dtype) != DType::kI32) return nullptr;
  if (const LaneLoop loop = OrderLoop<int32_t>(fn, scalars)) return loop;
  if (const LaneLoop loop = BitLoop(fn, scalars)) return loop;
  return dtype == DType::kI32 ? RingLoop<uint32_t>(fn, scalars) : nullptr;
}

LaneLoop CastLoop(DType from, DType to) {
  if (LaneOf(from) == to) return Unchanged;
  if (LaneOf(from) == DType::kF32) {
    if (to == DType::kI8) return LoopOf<float>([](float x) { return ToByte<int8_t>(x); });
    if (to == DType::kU8) return LoopOf<float>([](float x) { return ToByte<uint8_t>(x); });
  }
  if (LaneOf(from) != DType::kI32) return nullptr;
  if (to == DType::kF32) return LoopOf<int32_t>([](int32_t x) { return static_cast<float>(x); });
  if (to == DType::kI8) return LoopOf<int32_t>([](int32_t x) { return ((x & 255) ^ 128) - 128; });
  if (to == DType::kU8) return LoopOf<int32_t>([](int32_t x) { return x & 255; });
  return nullptr;
}

LaneLoop LoadLoop(DType dtype) {
  if (dtype == DType::kF32 || dtype == DType::kI32) return Unchanged;
  if (dtype == DType::kI8) return LoopOf<int8_t>([](int8_t x) -> int32_t { return x; });
  if (dtype == DType::kU8) return LoopOf<uint8_t>([](uint8_t x) -> int32_t { return x; });
  if (dtype == DType::kBool) return LoopOf<uint8_t>([](uint8_t x) -> int32_t { return x != 0; });
  return nullptr;
}

LaneLoop StoreLoop(DType dtype) {
  if (dtype == DType::kF32 || dtype == DType::kI32) return Unchanged;
  if (dtype != DType::kI8 && dtype != DType::kU8 && dtype != DType::kBool) return nullptr;
  return LoopOf<int32_t>([](int32_t x) { return static_cast<uint8_t>(x); });
}

GAUNTLET_WIDE_VECTORS int32_t SumOfIntegers(const int32_t* values, int64_t count) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i];
  return static_cast<int32_t>(sum);
}

GAUNTLET_WIDE_VECTORS void SumColumns(const float* values, int64_t rows, int64_t leading,
                                      int64_t columns, float* out) {
  constexpr int64_t kAtOnce = 128;
  for (int64_t first = 0; first < columns; first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, columns - first);
    double sums[kAtOnce];
    std::fill_n(sums, count, 0.0);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < count; ++i) sums[i] += values[row * leading + first + i];
    }
    std::copy_n(sums, count, out + first);
  }
}

}  // namespace gauntlet::cpu
