#include "engine/target/peaks.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace gauntlet {
namespace {

struct StatedPeaks {
  std::string_view gpu;
  Peaks tera;  // a type with no units of its own has the rate of the next wider one
};

constexpr auto kStatedPeaks = std::to_array<StatedPeaks>({
    {"t4", {0.25, 8.1, 8.1, 65, 130, 130}},
    {"a100", {19.5, 19.5, 156, 312, 624, 624}},
    {"a100-80gb", {19.5, 19.5, 156, 312, 624, 624}},
    {"a10g", {0.5, 35, 35, 70, 140, 140}},
    {"rtx3090", {0.56, 36, 36, 71, 284, 284}},
    {"l4", {0.47, 30, 60, 121, 242, 242}},
    {"l20", {0.93, 60, 60, 120, 239, 239}},
    {"l40s", {1.4, 92, 183, 362, 733, 733}},
    {"rtx4090", {1.3, 83, 83, 165, 660, 660}},
    {"h100", {67, 67, 495, 989, 1979, 1979}},
    {"h20", {1, 44, 74, 148, 296, 296}},
    {"h200", {67, 67, 495, 989, 1979, 1979}},
    {"b200", {37, 75, 1100, 2250, 4500, 9000}},
    {"rtx5090", {1.6, 105, 105, 210, 838, 1676}},
});

constexpr int kChains =
    12;  // enough to hide a multiply-add's latency, and few enough for registers
constexpr int kRounds = 50'000;

template <typename Vector>
[[gnu::always_inline]] inline double MultiplyAdds() {
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  Vector sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = Vector{} + static_cast<float>(i + 2);
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll kChains
    for (Vector& sum : sums) sum = sum * 0.5F + 1.5F;
  }
  float total = 0;
  for (const Vector& sum : sums) total += sum[0] + sum[kLanes - 1];
  [[maybe_unused]] const volatile float used = total;
  return 2.0 * kLanes * kChains * kRounds;
}

[[gnu::target("avx512f")]] double MultiplyAddsWithAvx512() { return MultiplyAdds<__m512>(); }
[[gnu::target("avx2,fma")]] double MultiplyAddsWithAvx2() { return MultiplyAdds<__m256>(); }

double MultiplyAddsWithWidestVectors() {
  if (__builtin_cpu_supports("avx512f")) return MultiplyAddsWithAvx512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return MultiplyAddsWithAvx2();
  return MultiplyAdds<__m128>();
}

}  // namespace

double Peaks::Of(std::string_view arithmetic) const {
  if (arithmetic == "f64") return f64;
  if (arithmetic == "tf32") return tf32;
  if (arithmetic == "f16" || arithmetic == "bf16") return half;
  if (arithmetic == "i8" || arithmetic == "u8" || arithmetic.starts_with("f8")) return byte;
  return arithmetic.starts_with("f4") ? nibble : f32;
}

std::optional<Peaks> PeaksOfGpu(std::string_view gpu) {
  const auto* const stated = std::ranges::find(kStatedPeaks, gpu, &StatedPeaks::gpu);
  if (stated == kStatedPeaks.end()) return {};
  Peaks peaks = stated->tera;
  for (double* rate :
       {&peaks.f64, &peaks.f32, &peaks.tf32, &peaks.half, &peaks.byte, &peaks.nibble})
    *rate *= 1e12;
  return peaks;
}

Peaks MeasurePeaksOfCpu(int threads) {
  constexpr int kTrials = 20;
  double rate = 0;
  for (int i = 0; i < kTrials; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const double flops = MultiplyAddsWithWidestVectors();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    rate = std::max(rate, threads * flops / time.count());
  }
  // With VNNI, one instruction multiplies four bytes in each lane.
  const bool has_vnni = __builtin_cpu_supports("avx512vnni") || __builtin_cpu_supports("avxvnni");
  const double byte = has_vnni ? 4 * rate : rate;
  return {rate / 2, rate, rate, rate, byte, byte};
}

}  // namespace gauntlet
