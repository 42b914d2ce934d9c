// Which kernel and tiles an attention step gets. A wrong choice is only slow, so no value shows it.

#include "engine/backends/cuda/lower/attention.h"

#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

struct Sizes {
  int64_t heads = 1;
  Dim queries, keys;
  int64_t head_size = 64;
  int64_t heads_per_key = 1;
  DType dtype = DType::kF16;
};

AttentionStep StepOf(const Sizes& s) {
  const auto view = [&](BufferId buffer, const Dim& rows, int64_t heads) {
    const Dim matrix = rows * s.head_size;
    return View{buffer,
                s.dtype,
                0,
                {1, heads, rows, s.head_size},
                {heads * matrix, matrix, s.head_size, 1}};
  };
  return {.q = view(0, s.queries, s.heads),
          .k = view(1, s.keys, s.heads / s.heads_per_key),
          .v = view(2, s.keys, s.heads / s.heads_per_key),
          .out = view(3, s.queries, s.heads)};
}

Method MethodOf(std::string_view gpu, const AttentionStep& step, const Bindings& sizes = {},
                Candidates candidates = Candidates::kLikeliest) {
  const std::vector<Method> methods = LowerAttention(*FindTarget(gpu), step, candidates);
  return *std::ranges::find_if(methods, [&](const Method& method) { return method.Serves(sizes); });
}

std::vector<std::string> VariantsOf(std::string_view gpu, const AttentionStep& step,
                                    Candidates candidates = Candidates::kLikeliest) {
  std::vector<std::string> variants;
  for (const KernelLaunch& launch : MethodOf(gpu, step, {}, candidates).kernels) {
    EXPECT_LE(launch.shared_bytes, FindTarget(gpu)->architecture.shared_memory_per_block);
    variants.push_back(VariantOf(launch.source));
  }
  return variants;
}

TEST(AttentionChoiceTest, WarpgroupsAreForLongSequencesOnHopper) {
  const auto warpgroups =
      ElementsAre(StartsWith("WarpgroupAttention<F16, 128, 128, 2, 128, 2, true,"));
  const auto mma = ElementsAre(StartsWith("AttentionMma"));
  const AttentionStep long_one =
      StepOf({.heads = 2, .queries = 512, .keys = 512, .head_size = 128});
  EXPECT_THAT(VariantsOf("h100", long_one), warpgroups);
  EXPECT_THAT(VariantsOf("a100", long_one), mma);
  EXPECT_THAT(VariantsOf("h100", StepOf({.queries = 511, .keys = 512})), mma);
  EXPECT_THAT(VariantsOf("h100", StepOf({.queries = 512, .keys = 511})), mma);
  EXPECT_THAT(VariantsOf("h100", StepOf({.queries = 512, .keys = 512, .head_size = 136})),
              ElementsAre(HasSubstr("136, 136, 2, 64, 2, true,")));
}

// A tensor map cannot describe them.
TEST(AttentionChoiceTest, WarpgroupsTakeNoBroadcastOrReversal) {
  const AttentionStep plain = StepOf({.heads = 2, .queries = 512, .keys = 512});
  std::vector<AttentionStep> steps(3, plain);
  steps[0].q.strides[1] = 0;
  steps[1].k.strides[2] = -64;
  steps[2].v.strides[1] = 0;
  for (const AttentionStep& step : steps)
    EXPECT_THAT(VariantsOf("h100", step), ElementsAre(StartsWith("AttentionMma")));
  AttentionStep single_batch = plain;
  single_batch.q.strides[0] = 0;
  EXPECT_THAT(VariantsOf("h100", single_batch), ElementsAre(StartsWith("Warpgroup")));
}

// After the head sizes come the tiles of 64 queries, and the keys at a time. A T4 has 40
// multiprocessors.
TEST(AttentionChoiceTest, TilesGrowOnlyWithFourBlocksForEachMultiprocessor) {
  const auto on_t4 = [](const Sizes& sizes) { return VariantsOf("t4", StepOf(sizes)).at(0); };
  EXPECT_THAT(on_t4({.heads = 160, .queries = 128, .keys = 99}), HasSubstr("64, 64, 2, 64,"));
  EXPECT_THAT(on_t4({.heads = 159, .queries = 128, .keys = 99}), HasSubstr("64, 64, 1, 64,"));
  EXPECT_THAT(on_t4({.heads = 160, .queries = 127, .keys = 99}), HasSubstr("64, 64, 1, 64,"));
  EXPECT_THAT(on_t4({.heads = 160, .queries = 128, .keys = 99, .head_size = 128}),
              HasSubstr("128, 128, 2, 32,"));
  EXPECT_THAT(on_t4({.queries = 9, .keys = 9, .head_size = 136}), HasSubstr("136, 1, 32,"));
  EXPECT_THAT(on_t4({.queries = 9, .keys = 9, .head_size = 256}), HasSubstr("256, 1, 16,"));
}

// The tiles of these two head sizes have 32 keys and 16.
TEST(AttentionChoiceTest, ABiasIsReadInVectorsOf8IfATileHas32Keys) {
  const auto with_bias = [](int64_t head_size) {
    AttentionStep step = StepOf({.queries = 9, .keys = 64, .head_size = head_size});
    step.mask = View{4, DType::kF16, 0, {1, 1, 9, 64}, {0, 0, 64, 1}};
    return VariantsOf("t4", step).at(0);
  };
  EXPECT_THAT(with_bias(136), HasSubstr(">, 8>"));
  EXPECT_THAT(with_bias(256), HasSubstr(">, 2>"));
}

TEST(AttentionChoiceTest, TuningGetsEveryTilingThatFits) {
  EXPECT_THAT(VariantsOf("t4", StepOf({.queries = 99, .keys = 99}), Candidates::kAll),
              ElementsAre(HasSubstr("1, 64,"), HasSubstr("1, 32,"), HasSubstr("1, 16,"),
                          HasSubstr("2, 64,")));
  EXPECT_THAT(VariantsOf("h100", StepOf({.queries = 512, .keys = 512}), Candidates::kAll),
              ElementsAre(HasSubstr("3, 128, 2, true"), HasSubstr("2, 128, 2, true"),
                          HasSubstr("2, 128, 3, true"), HasSubstr("2, 128, 2, false")));
}

TEST(AttentionChoiceTest, EachCallGetsTheKernelForItsOwnSizes) {
  const auto path = [](DType dtype, int64_t queries, int64_t keys) {
    const Sizes open{.queries = Dim::Symbol("m"), .keys = Dim::Symbol("n"), .dtype = dtype};
    return MethodOf("h100", StepOf(open), {{"m", queries}, {"n", keys}}).path;
  };
  EXPECT_EQ(path(DType::kF16, 8, 999), "attention:decoding");
  EXPECT_EQ(path(DType::kF16, 9, 999), "attention:mma");
  EXPECT_EQ(path(DType::kF16, 512, 999), "attention:wgmma");
  EXPECT_EQ(path(DType::kF32, 4, 999), "attention:decoding");
  EXPECT_EQ(path(DType::kF32, 5, 999), "attention:f32");
}

// The methods are decoding, wgmma, mma with large tiles, and mma with small ones.
TEST(AttentionChoiceTest, ManyCoresCompileTheQuickKernelsBeforeACallNeedsThem) {
  const auto waiting = [](int64_t typical_queries, int cores) {
    const Sizes open{.queries = Dim::Symbol("m"), .keys = Dim::Symbol("n")};
    std::vector<Method> methods =
        LowerAttention(*FindTarget("h100"), StepOf(open), Candidates::kLikeliest);
    ChooseWhatToCompileNow(methods, {{"m", typical_queries}, {"n", 999}}, cores);
    std::vector<bool> waits;
    waits.reserve(methods.size());
    for (const Method& method : methods) waits.push_back(method.is_compiled_on_demand);
    return waits;
  };
  EXPECT_THAT(waiting(1, 7), ElementsAre(false, true, true, true));
  EXPECT_THAT(waiting(1, 8), ElementsAre(false, true, true, false));
  EXPECT_THAT(waiting(512, 7), ElementsAre(true, false, true, true));
  EXPECT_THAT(waiting(512, 8), ElementsAre(false, false, true, false));
}

// A T4 has room for 80 blocks of eight warps, and a block takes 128 keys at a time.
TEST(AttentionChoiceTest, DecodingSplitsTheKeysUntilTheGpuIsFull) {
  const auto blocks = [](const Sizes& sizes, const Band& band = {}) {
    AttentionStep step = StepOf(sizes);
    step.band = band;
    std::vector<Dim> of_kernel;
    for (const KernelLaunch& launch : MethodOf("t4", step).kernels)
      of_kernel.push_back(launch.blocks);
    return of_kernel;
  };
  EXPECT_THAT(blocks({.heads = 8, .queries = 1, .keys = 128}), ElementsAre(8));
  EXPECT_THAT(blocks({.heads = 8, .queries = 2, .keys = 129}), ElementsAre(16, 16));
  EXPECT_THAT(blocks({.heads = 8, .queries = 1, .keys = 99999}), ElementsAre(80, 8));
  EXPECT_THAT(blocks({.heads = 8, .queries = 1, .keys = 99999}, {-255, 0}), ElementsAre(16, 8));
  EXPECT_THAT(blocks({.heads = 41, .queries = 1, .keys = 99999}), ElementsAre(41));
  EXPECT_THAT(blocks({.heads = 1, .queries = 1, .keys = 99999}), ElementsAre(64, 1));
}

TEST(AttentionChoiceTest, DecodingReadsTheKeysOnceForAGroupOfHeads) {
  const auto blocks = [](int64_t heads, int64_t head_size, DType dtype = DType::kF16) {
    const Sizes sizes{.heads = heads,
                      .queries = 1,
                      .keys = 9,
                      .head_size = head_size,
                      .heads_per_key = heads,
                      .dtype = dtype};
    return MethodOf("a100", StepOf(sizes)).kernels.at(0).blocks;
  };
  EXPECT_EQ(blocks(16, 128), 1);
  EXPECT_EQ(blocks(17, 128), 2);
  EXPECT_EQ(blocks(8, 256), 1);
  EXPECT_EQ(blocks(9, 256), 2);
  EXPECT_EQ(blocks(4, 128, DType::kF32), 1);
  EXPECT_EQ(blocks(4, 256, DType::kF32), 2);
}

TEST(AttentionChoiceTest, AHeadMustFitRegistersAndSharedMemory) {
  const Target& t4 = *FindTarget("t4");
  const Target& a100 = *FindTarget("a100");
  EXPECT_TRUE(HasAttentionKernel(a100, DType::kBF16, 256, 256));
  EXPECT_FALSE(HasAttentionKernel(a100, DType::kBF16, 8, 257));
  EXPECT_FALSE(HasAttentionKernel(a100, DType::kF64, 8, 8));
  EXPECT_FALSE(HasAttentionKernel(t4, DType::kBF16, 8, 8));
  EXPECT_TRUE(HasAttentionKernel(t4, DType::kF32, 192, 192));
  EXPECT_FALSE(HasAttentionKernel(t4, DType::kF32, 256, 256));
}

TEST(AttentionChoiceTest, AMaskThatAllQueriesShareIsReadAsOneRow) {
  const auto variant = [](const Dim& row_stride) {
    AttentionStep step = StepOf({.queries = 64, .keys = 64});
    step.mask = View{4, DType::kBool, 0, {1, 1, 64, 64}, {0, 0, row_stride, 1}};
    return VariantsOf("a100", step).front();
  };
  EXPECT_THAT(variant(0), HasSubstr("InVectors<BoolMask, 2>, false"));
  EXPECT_THAT(variant(64), HasSubstr("InVectors<BoolMask, 2>, true"));
}

}  // namespace
}  // namespace gauntlet::cuda
