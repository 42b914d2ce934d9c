#include "engine/check/roofline.h"

#include "engine/target/target.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

const Roofline kH100 = {3e12, PeaksOfGpu("h100"), 2e-6};

TEST(Roofline, IsTheLargestOfThreeFloors) {
  const StepProfile copy = {.seconds = 5e-3, .bytes = 3e9};
  EXPECT_EQ(kH100.FloorOf(copy).bound, "memory");
  EXPECT_DOUBLE_EQ(kH100.DistanceOf(copy), 5);

  const StepProfile product = {.seconds = 2e-3, .flops = 989e9, .bytes = 3e6, .arithmetic = "bf16"};
  EXPECT_EQ(kH100.FloorOf(product).bound, "arithmetic");
  EXPECT_DOUBLE_EQ(kH100.DistanceOf(product), 2);

  const StepProfile tiny = {.seconds = 3e-6, .flops = 10, .bytes = 10, .arithmetic = "f32"};
  EXPECT_EQ(kH100.FloorOf(tiny).bound, "launch");
  EXPECT_DOUBLE_EQ(kH100.DistanceOf(tiny), 1.5);
}

TEST(Roofline, EachTypeHasItsOwnPeak) {
  const Peaks peaks = {1, 2, 3, 4, 5, 6};
  EXPECT_EQ(peaks.Of(DTypeName(DType::kF64)), 1);
  EXPECT_EQ(peaks.Of(DTypeName(DType::kF32)), 2);
  EXPECT_EQ(peaks.Of("tf32"), 3);
  EXPECT_EQ(peaks.Of(DTypeName(DType::kF16)), 4);
  EXPECT_EQ(peaks.Of(DTypeName(DType::kI8)), 5);
  EXPECT_EQ(peaks.Of(DTypeName(DType::kF8E4M3)), 5);
  EXPECT_EQ(peaks.Of(DTypeName(DType::kF4E2M1)), 6);
}

TEST(Roofline, EverySupportedGpuHasPeaks) {
  for (const Target& target : Catalogue())
    EXPECT_EQ(PeaksOfGpu(target.name).has_value(), target.architecture.supported) << target.name;
}

TEST(Roofline, WithoutPeaksOnlyMemoryCounts) {
  const Roofline unknown = {1e12, PeaksOfGpu("sm_130"), 2e-6};
  EXPECT_EQ(unknown.FloorOf({.flops = 1e15, .bytes = 1e9, .arithmetic = "f16"}).bound, "memory");
}

}  // namespace
}  // namespace gauntlet
