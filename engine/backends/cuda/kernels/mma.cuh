// Warp-level tensor-core instructions on 16-bit floats. A U32 holds two, the first in the low half.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

template <typename Format>
constexpr bool kIsF16 = false;
template <>
constexpr bool kIsF16<F16> = true;

template <typename Format>
U32 EncodePair(float first, float second) {
#if __CUDA_ARCH__ >= 800
  U32 pair;
  if constexpr (kIsF16<Format>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
#else
  return Format::Encode(first) | static_cast<U32>(Format::Encode(second)) << 16;
#endif
}

// c [16, 8] += a [16, 16] * b [16, 8]. With g = lane / 4 and t = lane % 4, a thread holds columns
// 2t and 2t + 1 of rows g (c[0], c[1]) and g + 8 (c[2], c[3]).
template <typename Format>
void MultiplyAdd(float* c, const U32 (&a)[4], U32 b0, U32 b1) {
#if __CUDA_ARCH__ >= 800
#define GAUNTLET_MMA(type)                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kIsF16<Format>) {
    GAUNTLET_MMA("f16");
  } else {
    GAUNTLET_MMA("bf16");
  }
#undef GAUNTLET_MMA
#else
  static_assert(kIsF16<Format>, "bf16 needs sm_80");
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, "
        "%1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

inline U32 SharedAddress(const void* pointer) {
  return static_cast<U32>(__cvta_generic_to_shared(pointer));
}

// Four 8x8 matrices. Lane l gives the address of row l % 8 of matrix l / 8.
template <bool kTransposed>
void LoadMatrices(U32 (&out)[4], const U16* row) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(SharedAddress(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(SharedAddress(row))
                 : "memory");
  }
}

// Sixteen bytes, or zeros. They have arrived after AwaitCopies.
inline void StartCopy(U16* shared, const U16* global, bool is_present) {
#ifdef GAUNTLET_ASYNC_COPY
  asm volatile(
      "cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(SharedAddress(shared)),
      "l"(global), "r"(is_present ? 16 : 0)
      : "memory");
#else
  *reinterpret_cast<uint4*>(shared) = LoadIf(is_present, reinterpret_cast<const uint4*>(global));
#endif
}

inline void AwaitCopies() {
#ifdef GAUNTLET_ASYNC_COPY
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// Of a weight, which no kernel writes and no other warp of this block reads. The neighbouring warps
// want the rest of its 256 bytes.
inline Vector<U32, 4> LoadOnce(const Vector<U32, 4>* address) {
  Vector<U32, 4> words;
  asm volatile(
#if __CUDA_ARCH__ >= 800
      "ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
#else
      "ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
#endif
      : "=r"(words.lane[0]), "=r"(words.lane[1]), "=r"(words.lane[2]), "=r"(words.lane[3])
      : "l"(address));
  return words;
}
