// Hopper's asynchronous units: tensor copies, the barriers that they complete on, and matrix
// instructions that four warps issue together. Shared memory is named by 32-bit addresses.

#pragma once

#include "engine/backends/cuda/kernels/mma.cuh"

// Made by the host. Describes 16-bit [batch, head, row, column] data, or images with their channels
// last, which are copied in panels.
struct alignas(64) TensorMap {
  U64 opaque[16];
};

// A panel is rows of 64 elements, swizzled in groups of eight rows. It starts on such a group.
constexpr int kPanelColumns = 64;
constexpr int kPanelRowBytes = 2 * kPanelColumns;
constexpr int kCopiedRows = 64;  // by one copy, unless the map says otherwise
constexpr int kSwizzleBytes = 8 * kPanelRowBytes;

struct Barrier {
  U32 address;

  void Init(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }
  void Arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  void ArriveExpecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  // Until the latest phase with this parity is complete. At first, an odd one counts as complete.
  void Await(U32 parity) const {
    asm volatile(
        "{\n.reg .pred done;\nagain:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n@!done bra again;\n}" ::"r"(
            address),
        "r"(parity)
        : "memory");
  }
};

// The barriers of kSlots slots that one thread fills and some warps empty. Each thread has its own
// count of the slots that it has dealt with.
template <int kSlots>
struct Ring {
  static constexpr int kBarrierBytes = 16 * kSlots;

  U32 barriers;
  U32 slot = 0, parity = 0;

  Barrier Filled(U32 which) const { return {barriers + 16 * which}; }
  Barrier Emptied(U32 which) const { return {barriers + 16 * which + 8}; }

  void Init(int reading_warps) const {
    for (int which = 0; which < kSlots; ++which) {
      Filled(which).Init(1);
      Emptied(which).Init(reading_warps);
    }
  }

  // Waits until the slot is empty. The copies into it must then bring that many bytes.
  Barrier Reserve(int bytes) const {
    Emptied(slot).Await(parity ^ 1);
    Filled(slot).ArriveExpecting(bytes);
    return Filled(slot);
  }

  void Release(U32 which) const {
    if (threadIdx.x % 32 == 0) Emptied(which).Arrive();
  }

  void Advance() {
    if (++slot < kSlots) return;
    slot = 0;
    parity ^= 1;
  }

  void Advance(U32 count) {
    parity ^= (slot + count) / kSlots % 2;
    slot = (slot + count) % kSlots;
  }
};

// One warpgroup waits for its turn, which one other passes to it.
inline void AwaitTurn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
inline void PassTurnTo(int group) {
  asm volatile("bar.arrive %0, 256;" ::"r"(1 + group) : "memory");
}

inline void PublishBarriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
}

// What lies outside the tensor arrives as zeros.
inline void StartPanelCopy(U32 panel, const TensorMap& map, int batch, int head, int row,
                           int column, Barrier arrived) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(panel),
      "l"(&map), "r"(column), "r"(row), "r"(head), "r"(batch), "r"(arrived.address)
      : "memory");
}

// Copies one pixel from each of the windows from one on. `corner` is the first channel, and where
// that window starts along each axis, from the innermost. `offset` is the pixel's from a corner.
template <int kAxes>
void StartWindowsCopy(U32 panel, const TensorMap& map, const int (&corner)[4], int image,
                      const int (&offset)[3], Barrier arrived) {
#define GAUNTLET_COPY(rank, coordinates, offsets)                                               \
  asm volatile(                                                                                 \
      "cp.async.bulk.tensor." #rank                                                             \
      "d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {" coordinates   \
      ", %7}], [%2], {" offsets "};" ::"r"(panel),                                              \
      "l"(&map), "r"(arrived.address), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]),          \
      "r"(corner[3]), "r"(image), "h"(U16(offset[0])), "h"(U16(offset[1])), "h"(U16(offset[2])) \
      : "memory")
  if constexpr (kAxes == 1) GAUNTLET_COPY(3, "%3, %4", "%8");
  if constexpr (kAxes == 2) GAUNTLET_COPY(4, "%3, %4, %5", "%8, %9");
  if constexpr (kAxes == 3) GAUNTLET_COPY(5, "%3, %4, %5, %6", "%8, %9, %10");
#undef GAUNTLET_COPY
}

// Names an operand of a matrix instruction. Adding n moves it on by 16 n bytes.
inline U64 MatrixAt(U32 address, U32 panel_bytes) {
  constexpr U64 kSwizzleOf128Bytes = U64{1} << 62;
  return kSwizzleOf128Bytes | U64{kSwizzleBytes / 16} << 32 | panel_bytes / 16 << 16 |
         (address & 0x3FFFF) / 16;
}

inline void BeginProducts() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void CommitProducts() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Keeps the compiler from moving a use of these registers across this point.
template <int kCount>
void Pin(float (&values)[kCount]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}

// Until all but the last kPending groups of products are done.
template <int kPending>
void AwaitProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// The same, where one of those makes `sums`.
template <int kPending, int kCount>
void AwaitProducts(float (&sums)[kCount]) {
  AwaitProducts<kPending>();
  Pin(sums);
}

// clang-format off
#define GAUNTLET_SUMS_8(c, i) \
  "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3]), "+f"(c[i + 4]), "+f"(c[i + 5]), "+f"(c[i + 6]), "+f"(c[i + 7])
#define GAUNTLET_SUMS_16(c, i) GAUNTLET_SUMS_8(c, i), GAUNTLET_SUMS_8(c, i + 8)
#define GAUNTLET_SUMS_32(c, i) GAUNTLET_SUMS_16(c, i), GAUNTLET_SUMS_16(c, i + 16)
#define GAUNTLET_FIRST_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define GAUNTLET_FIRST_32 GAUNTLET_FIRST_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define GAUNTLET_FIRST_48 GAUNTLET_FIRST_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define GAUNTLET_FIRST_64 GAUNTLET_FIRST_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define GAUNTLET_WGMMA(columns, operands, ...)                                                       \
  if constexpr (kIsF16<Format>) {                                                                    \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 " operands : __VA_ARGS__);   \
  } else {                                                                                           \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.bf16.bf16 " operands : __VA_ARGS__); \
  }

// In both products each warp has 16 of the rows, and holds every 8 columns as in MultiplyAdd.

// c [64, N] = a [64, 16] * b [N, 16]^T, plus c if kAdds. N is 32, 64, 96 or 128.
template <typename Format, int kColumns, bool kAdds>
void StartProduct(float* c, U64 a, U64 b) {
  if constexpr (kColumns == 32) {
    GAUNTLET_WGMMA(32, "{" GAUNTLET_FIRST_16 "}, %16, %17, %18, 1, 1, 0, 0;",
                   GAUNTLET_SUMS_16(c, 0) : "l"(a), "l"(b), "n"(int{kAdds}))
  } else if constexpr (kColumns == 96) {
    GAUNTLET_WGMMA(96, "{" GAUNTLET_FIRST_48 "}, %48, %49, %50, 1, 1, 0, 0;",
                   GAUNTLET_SUMS_32(c, 0), GAUNTLET_SUMS_16(c, 32) : "l"(a), "l"(b), "n"(int{kAdds}))
  } else if constexpr (kColumns == 64) {
    GAUNTLET_WGMMA(64, "{" GAUNTLET_FIRST_32 "}, %32, %33, %34, 1, 1, 0, 0;",
                   GAUNTLET_SUMS_32(c, 0) : "l"(a), "l"(b), "n"(int{kAdds}))
  } else {
    GAUNTLET_WGMMA(128, "{" GAUNTLET_FIRST_64 "}, %64, %65, %66, 1, 1, 0, 0;",
                   GAUNTLET_SUMS_32(c, 0), GAUNTLET_SUMS_32(c, 32) : "l"(a), "l"(b), "n"(int{kAdds}))
  }
}

// c [64, N] += a [64, 16] * b [16, N], with `a` in registers. N is 64 or 128.
template <typename Format, int kColumns>
void StartProduct(float* c, const U32* a, U64 b) {
  if constexpr (kColumns == 64) {
    GAUNTLET_WGMMA(64, "{" GAUNTLET_FIRST_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;",
                   GAUNTLET_SUMS_32(c, 0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
  } else {
    GAUNTLET_WGMMA(128, "{" GAUNTLET_FIRST_64 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;",
                   GAUNTLET_SUMS_32(c, 0), GAUNTLET_SUMS_32(c, 32) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
  }
}
// clang-format on
