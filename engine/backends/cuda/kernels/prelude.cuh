// What every kernel uses. There are no toolkit headers here: they would slow each compilation and
// would have to be shipped.

#pragma once

#include "engine/base/scalar_math.h"
#include "engine/base/small_float.h"

using namespace gauntlet;
using namespace gauntlet::scalar;

using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned;

constexpr U32 kWholeWarp = 0xFFFFFFFF;

// Must come before a kernel touches memory. It lets the next kernel start up meanwhile.
inline void AwaitPreviousKernel() {
#ifdef GAUNTLET_DEPENDENT_LAUNCH
  asm volatile("griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;" ::: "memory");
#endif
}

// Only a hint, so it may come before AwaitPreviousKernel.
inline void PrefetchToL2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <typename T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T lane[kCount];
};

template <typename To, typename From>
To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// As whole words if it can be. The compiler would otherwise choose between each half and zero.
template <typename T>
T LoadIf(bool condition, const T* address) {
  if constexpr (alignof(T) >= 4 && sizeof(T) % 4 == 0) {
    using Words = Vector<U32, sizeof(T) / 4>;
    Words words{};
    if (condition) words = *reinterpret_cast<const Words*>(address);
    return BitCast<T>(words);
  } else {
    T value{};
    if (condition) value = *address;
    return value;
  }
}

constexpr float kLog2E = 1.44269504F;

inline float FastExp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

#if __CUDA_ARCH__ >= 800
// One instruction each, where the templates take three.
inline float Min(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
inline float Max(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// Each float format converts between its stored code and float.
struct F32 {
  static float Decode(float value) { return value; }
  static float Encode(float value) { return value; }
};

struct F16 {
  static float Decode(U16 code) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
    return value;
  }
  static U16 Encode(float value, bool = false) {
    U16 code;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
  }
  static U16 Encode(double value, bool) { return EncodeSmallFloat(Float16(), value, false); }
};

struct BF16 {
  static float Decode(U16 code) { return __uint_as_float(static_cast<U32>(code) << 16); }
  static U16 Encode(float value, bool = false) {
#if __CUDA_ARCH__ >= 800
    // The form for one value runs at a quarter of this one's rate.
    U32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(value));
    return static_cast<U16>(pair);
#else
    const U32 bits = __float_as_uint(value);
    return value != value ? BFloat16().nan : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
  }
  static U16 Encode(double value, bool) { return EncodeSmallFloat(BFloat16(), value, false); }
};

template <SmallFloat (*kFormat)()>
struct ByteFloat {
  static float Decode(U8 code) { return DecodeSmallFloat(kFormat(), code); }
  static __noinline__ U8 Encode(double value, bool saturate) {
    return EncodeSmallFloat(kFormat(), value, saturate);
  }
};

struct F8E4M3 {
  static float Decode(U8 code) {
    // The bits of an e4m3 are those of an f16 that is 2^8 times smaller.
    const float value = F16::Decode((code & 0x80) << 8 | (code & 0x7F) << 7) * 256;
    return (code & 0x7F) == 0x7F ? __uint_as_float(0x7FC00000) : value;
  }
  static U8 Encode(double value, bool saturate) { return ByteFloat<E4M3>::Encode(value, saturate); }
  static U8 Encode(float value, bool saturate) {
#if __CUDA_ARCH__ >= 890
    if (saturate) {
      U16 pair;
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
      return static_cast<U8>(pair);
    }
#endif
    return ByteFloat<E4M3>::Encode(value, saturate);
  }
};

struct F4E2M1 : ByteFloat<E2M1> {
  using ByteFloat<E2M1>::Encode;
  // Counts the midpoints below the magnitude. A tie goes to the even code.
  static U8 Encode(float value, bool saturate) {
    const float x = fabsf(value);
    if (!(x <= 6 || (saturate && x == x))) return Encode(static_cast<double>(value), saturate);
    return (__float_as_uint(value) >> 28 & 8) | ((x > 0.25F) + (x >= 0.75F) + (x > 1.25F) +
                                                 (x >= 1.75F) + (x > 2.5F) + (x >= 3.5F) + (x > 5));
  }
};

using F8E4M3Fnuz = ByteFloat<E4M3Fnuz>;
using F8E5M2 = ByteFloat<E5M2>;
using F8E5M2Fnuz = ByteFloat<E5M2Fnuz>;

struct F8E8M0 {
  static float Decode(U8 code) { return DecodeE8M0(code); }
  static __noinline__ U8 Encode(double value, bool saturate) { return EncodeE8M0(value, saturate); }
};

template <typename Index>
Index FloorDivide(Index a, Index b) {
  const Index quotient = a / b;
  return quotient - (quotient * b != a && (a < 0) != (b < 0));
}

// Where the host looks for the step that met a bad index.
struct ErrorFlag {
  int* address;
  int step;
};

// A negative index counts from the end. One out of range is reported, if it `counts`, and gives 0.
inline I64 Position(I64 index, I64 extent, bool counts, ErrorFlag error) {
  if (index < 0) index += extent;
  if (static_cast<U64>(index) < static_cast<U64>(extent)) return index;
  if (counts) *error.address = error.step;
  return 0;
}

// Combines over each group of kThreads, which is a power of two up to a warp, or the whole block.
template <int kThreads, typename T, typename Combine>
T ReduceAcross(T value, Combine combine) {
#pragma unroll
  for (int distance = (kThreads < 32 ? kThreads : 32) / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  if constexpr (kThreads > 32) {
    // Each call has its own Combine, and so its own array.
    __shared__ T of_warp[kThreads / 32];
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
#pragma unroll
    for (int warp = 1; warp < kThreads / 32; ++warp) value = combine(value, of_warp[warp]);
  }
  return value;
}

// The same where neighbouring threads have other values to combine: over every kStride-th of a
// block's kThreads. kStride is a power of two up to a warp.
template <int kStride, int kThreads, typename T, typename Combine>
T ReduceDown(T value, Combine combine) {
#pragma unroll
  for (int distance = 16; distance >= kStride; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  if constexpr (kThreads > 32) {
    __shared__ T of_warp[kThreads / 32][kStride];
    if (threadIdx.x % 32 < kStride) of_warp[threadIdx.x / 32][threadIdx.x % 32] = value;
    __syncthreads();
    value = of_warp[0][threadIdx.x % kStride];
#pragma unroll
    for (int warp = 1; warp < kThreads / 32; ++warp)
      value = combine(value, of_warp[warp][threadIdx.x % kStride]);
  }
  return value;
}
