// The methods that a step gets, and the names that reports give them.

#include "engine/backends/cuda/lower/lower_step.h"

#include "engine/backends/cuda/lower/sort.h"
#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

const Dim kSize = Dim::Symbol("n");

View ViewOf(DType dtype, const Shape& shape) {
  return {0, dtype, 0, shape, ContiguousStrides(shape)};
}

std::vector<Method> OnT4(const Step& step, Candidates candidates = Candidates::kLikeliest) {
  return LowerStep(*FindTarget("t4"), {.hints = {{"n", 1}}}, step, candidates).value();
}

Step PackedGemm(const Dim& rows, int64_t columns, Scaling scaling = Scaling::kRow,
                int64_t depth = 2048) {
  return {PackedGemmStep{.x = ViewOf(DType::kF16, {rows, depth}),
                         .codes = ViewOf(DType::kI8, {columns, depth}),
                         .scales = ViewOf(DType::kF32, {columns, 1}),
                         .out = ViewOf(DType::kF16, {rows, columns}),
                         .scratch = ViewOf(DType::kF16, {columns, depth}),
                         .scaling = scaling}};
}

// The last two arguments are the warps and the groups that each loads ahead.
TEST(LowerStepTest, FewColumnsShareTheirDepthAmongMoreWarps) {
  const auto variant = [](const Step& step) { return VariantOf(OnT4(step)[0].kernels[0].source); };
  constexpr int64_t kFourTilesForEachMultiprocessor = int64_t{4} * 16 * 40;
  EXPECT_THAT(variant(PackedGemm(1, kFourTilesForEachMultiprocessor)), EndsWith("4, 3>"));
  EXPECT_THAT(variant(PackedGemm(1, kFourTilesForEachMultiprocessor - 1)), EndsWith("8, 3>"));
  EXPECT_THAT(variant(PackedGemm(1, 16, Scaling::kGroup128)), EndsWith("8, 2>"));
  EXPECT_THAT(variant(PackedGemm(1, kFourTilesForEachMultiprocessor, Scaling::kRow, 1024)),
              EndsWith(" 8, 3>"));
  EXPECT_THAT(variant(PackedGemm(1, kFourTilesForEachMultiprocessor / 2, Scaling::kRow, 4096)),
              EndsWith(" 8, 3>"));
  EXPECT_THAT(variant(PackedGemm(1, 16, Scaling::kRow, 4096)), EndsWith(" 16, 3>"));
  EXPECT_EQ(OnT4(PackedGemm(1, 16))[0].kernels.size(), 1);
  EXPECT_EQ(OnT4(PackedGemm(1, 16), Candidates::kAll)[0].kernels.size(), 6);
}

TEST(LowerStepTest, ADynamicSizeGetsBothMethodsAndAConstantOnlyItsOwn) {
  const std::vector<Method> both = OnT4(PackedGemm(kSize, 16));
  ASSERT_EQ(both.size(), 2);
  EXPECT_TRUE(both[0].Serves({{"n", 32}}));
  EXPECT_FALSE(both[0].Serves({{"n", 33}}));
  const auto only = [](std::string_view path) {
    return ElementsAre(::testing::Field(&Method::path, path));
  };
  EXPECT_THAT(OnT4(PackedGemm(32, 16)), only("packed-gemm:mma"));
  EXPECT_THAT(OnT4(PackedGemm(33, 16)), only("packed-gemm:decode+cublaslt"));
}

TEST(LowerStepTest, AGemmsPathNamesItsTypeAndEpilogue) {
  GemmStep gemm{.a = ViewOf(DType::kF16, {8, 8}), .allow_tf32 = true};
  EXPECT_EQ(OnT4({gemm})[0].path, "cublaslt:f16");
  gemm.a.dtype = DType::kF32;
  gemm.bias = gemm.a;
  gemm.activation = ScalarFn::kRelu;
  EXPECT_EQ(OnT4({gemm})[0].path, "cublaslt:tf32+bias+relu");
}

// Tiles of 1,024 are sorted by the first launch. Doubling that takes 2 more, and again 3.
TEST(LowerStepTest, ALongLineTakesNoMoreLaunchesThanItsNetworkHas) {
  const SortStep sort{.x = ViewOf(DType::kF32, {1, kSize, 1})};
  for (const auto& [length, launches] : {std::pair(200, 1), {1024, 1}, {1025, 3}, {2049, 6}})
    EXPECT_EQ(SortPasses(sort, {{"n", length}}).size(), launches) << length;
}

TEST(LowerStepTest, CapabilitiesFollowTheArchitecture) {
  const Capabilities t4 = CapabilitiesOf(*FindTarget("t4"));
  const Capabilities a100 = CapabilitiesOf(*FindTarget("a100"));
  EXPECT_FALSE(t4.gemm_types.contains({DType::kBF16, DType::kBF16}));
  EXPECT_TRUE(a100.gemm_types.contains({DType::kBF16, DType::kF32}));
  EXPECT_NE(t4.why_no_compressed_gemm(DType::kF16), std::nullopt);
  EXPECT_EQ(a100.why_no_compressed_gemm(DType::kI8), std::nullopt);
  EXPECT_NE(a100.why_no_compressed_gemm(DType::kF8E4M3), std::nullopt);
  EXPECT_EQ(CapabilitiesOf(*FindTarget("l4")).why_no_compressed_gemm(DType::kF8E4M3), std::nullopt);
}

}  // namespace
}  // namespace gauntlet::cuda
