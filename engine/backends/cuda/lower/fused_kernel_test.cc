// Schedules and the printer, on kernels that are written out by hand.

#include "engine/backends/cuda/lower/fused_kernel.h"

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/schedule.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Kind = Instruction::Kind;

const Dim kRows = Dim::Symbol("rows");

Plan PlanOf(DType dtype, const Shape& shape, Bindings hints) {
  return {.buffers = {{.dtype = dtype, .shape = shape}, {.dtype = dtype, .shape = shape}},
          .hints = std::move(hints)};
}

// out[i] = -x[i + offset]
Kernel Negation(DType dtype, const Dim& length, int64_t offset = 0) {
  return {.extents = {length},
          .instructions = {
              {.kind = Kind::kLoad, .dtype = dtype, .buffer = 0, .index = LoopVariable(0) + offset},
              {.kind = Kind::kMap, .dtype = dtype, .fn = ScalarFn::kNeg, .operands = {0}},
              {.kind = Kind::kStore,
               .dtype = dtype,
               .operands = {1},
               .buffer = 1,
               .index = LoopVariable(0)}}};
}

// out[r] = the sum over c of x[r * row_stride + c * column_stride]
Kernel Sums(const Dim& length, const Dim& row_stride, const Dim& column_stride = 1) {
  return {.extents = {kRows, length},
          .reduced_axes = 1,
          .instructions = {
              {.kind = Kind::kLoad,
               .buffer = 0,
               .index = LoopVariable(0) * row_stride + LoopVariable(1) * column_stride},
              {.kind = Kind::kReduce, .fn = ScalarFn::kAdd, .operands = {0}},
              {.kind = Kind::kStore, .operands = {1}, .buffer = 1, .index = LoopVariable(0)}}};
}

TEST(Schedule, VectorsAreAsWideAsEverySizeAllowsAndAtMost16Bytes) {
  const auto lanes = [](DType dtype, const Dim& length) {
    return ScheduleOf(PlanOf(dtype, {length}, {{"rows", 1 << 20}}), Negation(dtype, length)).lanes;
  };
  EXPECT_EQ(lanes(DType::kF16, kRows * 8), 8);
  EXPECT_EQ(lanes(DType::kF32, kRows * 8), 4);
  EXPECT_EQ(lanes(DType::kF64, kRows * 8), 2);
  EXPECT_EQ(lanes(DType::kF16, kRows * 6), 2);
  // The first call's size is a multiple of 8, but the next one's need not be.
  EXPECT_EQ(lanes(DType::kF16, kRows), 1);
}

TEST(Schedule, EveryCandidateCoversItsRowWithThreadsThatCanCombine) {
  for (const int64_t rows : {1, 5000}) {
    for (int64_t length = 1; length < 40'000; length += 1 + length / 7) {
      const Plan plan = PlanOf(DType::kF32, {kRows, length}, {{"rows", rows}});
      for (const Schedule& s : SchedulesToTime(plan, Sums(length, length))) {
        SCOPED_TRACE(testing::Message() << rows << " x " << length << " on " << s.row_threads);
        ASSERT_EQ(length % s.lanes, 0);
        ASSERT_LE(s.block_threads, 1024);
        ASSERT_EQ(s.block_threads % 32, 0);
        // As ReduceAcross needs: a power of two within a warp, or the whole block.
        ASSERT_TRUE(s.row_threads <= 32 ? 32 % s.row_threads == 0
                                        : s.row_threads == s.block_threads);
        if (s.resident_chunks == 0) continue;
        // Only a thread's last chunk may be idle.
        ASSERT_GE(s.resident_chunks * s.row_threads, length / s.lanes);
        ASSERT_LT((s.resident_chunks - 1) * s.row_threads, length / s.lanes);
      }
    }
  }
}

TEST(Schedule, ARowOfUnknownLengthIsNeverResident) {
  const Dim length = Dim::Symbol("length");
  const Plan plan = PlanOf(DType::kF32, {kRows, length}, {{"rows", 4}, {"length", 64}});
  for (const Schedule& schedule : SchedulesToTime(plan, Sums(length, length)))
    EXPECT_EQ(schedule.resident_chunks, 0);
}

TEST(Schedule, AThreadHoldsShortColumnsWholeAndSideBySide) {
  const Plan plan = PlanOf(DType::kF32, {kRows * 4, 9}, {{"rows", 1000}});
  Kernel sums = Sums(9, 1, kRows * 4);
  sums.extents[0] = kRows * 4;
  EXPECT_EQ(
      ScheduleOf(plan, sums),
      (Schedule{.lanes = 4, .block_threads = 128, .resident_chunks = 9, .reduces_columns = true}));
}

TEST(Schedule, ALargeTransposeTakesSquares) {
  const auto schedule = [](int64_t rows, int64_t columns) {
    Kernel kernel = Negation(DType::kF16, rows);
    kernel.extents = {rows, columns};
    kernel.instructions[0].index = LoopVariable(0) + LoopVariable(1) * rows;
    kernel.instructions[2].index = LoopVariable(0) * columns + LoopVariable(1);
    const Schedule chosen = ScheduleOf(PlanOf(DType::kF16, {rows, columns}, {}), kernel);
    return std::vector{chosen.lanes, chosen.lines, chosen.line_threads};
  };
  EXPECT_THAT(schedule(512, 512), ElementsAre(8, 8, 4));
  EXPECT_THAT(schedule(513, 512), ElementsAre(8, 1, 8));
  EXPECT_THAT(schedule(128, 128), ElementsAre(4, 1, 1));
}

TEST(Schedule, FewPointsGetNarrowerVectorsAndSmallerBlocks) {
  const auto schedule = [](int64_t points) {
    return ScheduleOf(PlanOf(DType::kF16, {points}, {}), Negation(DType::kF16, points));
  };
  EXPECT_EQ(schedule((1 << 18) - 8), (Schedule{.lanes = 4, .block_threads = 128}));
  EXPECT_EQ(schedule(1 << 18), (Schedule{.lanes = 8, .block_threads = 256}));
}

TEST(Schedule, ARowThatIsReadAgainGetsAWarpOrABlockByItsTypicalLength) {
  const Dim length = Dim::Symbol("length");
  const auto schedule = [&](int64_t typical) {
    return ScheduleOf(PlanOf(DType::kF32, {kRows, length}, {{"rows", 4}, {"length", typical}}),
                      Sums(length, length));
  };
  EXPECT_EQ(schedule(1024), (Schedule{.block_threads = 128, .row_threads = 32}));
  EXPECT_EQ(schedule(1025), (Schedule{.block_threads = 256, .row_threads = 256}));
}

// A row of 768 f32 is 192 chunks. With few rows, only latency counts.
TEST(Schedule, AFewRowsAreSpreadThinAndManyRowsLeaveNoThreadIdle) {
  const auto schedule = [](int64_t rows, int64_t length) {
    return ScheduleOf(PlanOf(DType::kF32, {kRows, length}, {{"rows", rows}}), Sums(length, length));
  };
  EXPECT_EQ(schedule(8, 768), (Schedule{4, 192, 192, 1}));
  EXPECT_EQ(schedule(8, 64), (Schedule{4, 128, 16, 1}));
  EXPECT_EQ(schedule(65536, 32), (Schedule{4, 128, 8, 1}));
  EXPECT_EQ(schedule(65536, 28), (Schedule{4, 128, 8, 1}));
  EXPECT_EQ(schedule(65536, 4), (Schedule{4, 128, 1, 1}));
  EXPECT_EQ(schedule(4096, 768), (Schedule{4, 64, 64, 3}));
  EXPECT_EQ(schedule(4096, 384), (Schedule{4, 128, 32, 3}));
  EXPECT_EQ(schedule(4096, 8192), (Schedule{4, 256, 256, 8}));
  EXPECT_EQ(schedule(4096, 8196).resident_chunks, 0);
}

TEST(Schedule, AShortRowGetsFewerThreadsIfLittleIsWritten) {
  Plan plan = PlanOf(DType::kF32, {kRows, 64}, {{"rows", 65536}});
  EXPECT_EQ(ScheduleOf(plan, Sums(64, 64)), (Schedule{4, 128, 16, 1}));
  plan.buffers[1].shape = {kRows};
  EXPECT_EQ(ScheduleOf(plan, Sums(64, 64)), (Schedule{4, 128, 4, 4}));
}

TEST(Schedule, LongColumnsAreSharedUnlessThereAreEnoughToFillTheGpu) {
  const auto row_threads = [](int64_t length, int64_t columns) {
    const Plan plan = PlanOf(DType::kF32, {kRows, length}, {{"rows", columns}});
    return ScheduleOf(plan, Sums(length, 1, kRows)).row_threads;
  };
  EXPECT_EQ(row_threads(16, 10), 1);
  EXPECT_EQ(row_threads(64, 10), 32);
  EXPECT_EQ(row_threads(65, 65535), 2);
  EXPECT_EQ(row_threads(65, 65536), 1);
}

TEST(Schedule, TuningTriesOtherBlocksAndNarrowerVectorsAfterTheLikeliest) {
  EXPECT_THAT(SchedulesToTime(PlanOf(DType::kF32, {64}, {}), Negation(DType::kF32, 64)),
              ElementsAre(Schedule{4, 128}, Schedule{4, 64}, Schedule{4, 256}, Schedule{2, 128}));
  const Dim length = Dim::Symbol("length");
  const Plan plan = PlanOf(DType::kF32, {kRows, length}, {{"rows", 4}, {"length", 64}});
  EXPECT_THAT(SchedulesToTime(plan, Sums(length, length)),
              ElementsAre(Schedule{1, 128, 32}, Schedule{1, 128, 128}, Schedule{1, 256, 256},
                          Schedule{1, 1024, 1024}));
}

TEST(Printer, AnElementwiseKernelMovesVectors) {
  const KernelLaunch launch =
      LowerFusedKernel(Negation(DType::kF32, kRows * 2), {.lanes = 2, .block_threads = 128});
  EXPECT_EQ(launch.source.text, R"cuda(#include "engine/backends/cuda/kernels/fused.cuh"

extern "C" __global__ void __launch_bounds__(128) fused_elementwise(int p0, float* p1, float* p2) {
  using Index = int;
  using Unsigned = U32;
  AwaitPreviousKernel();
  const Index v0 = Index(blockIdx.x) * 128 + threadIdx.x;
  const Index v1 = p0;
  if (v0 >= v1) return;
  const Index v2 = v0 * 2;
  const Vector<float, 2> v3 = *(Vector<float, 2>*)(p1 + v2);
  const float v4 = v3.lane[0];
  const float v5 = v3.lane[1];
  const float v6 = Neg(v4);
  const float v7 = Neg(v5);
  const float v8 = v6;
  const float v9 = v7;
  *(Vector<float, 2>*)(p2 + v2) = {{v8, v9}};
}
)cuda");
  EXPECT_EQ(Evaluate(launch.blocks, {{"rows", 129}}), 2);
}

TEST(Printer, AnUnalignedLoadIsNotAVector) {
  const std::string text =
      LowerFusedKernel(Negation(DType::kF32, kRows * 2, 1), {.lanes = 2}).source.text;
  EXPECT_THAT(text, Not(HasSubstr("= *(Vector")));
  EXPECT_THAT(text, HasSubstr("*(Vector<float, 2>*)(p2"));
}

// Four threads share a row of six. The last two threads have no second chunk, so theirs must not
// count.
TEST(Printer, AResidentRowLeavesOutWhatSpareThreadsRepeat) {
  const KernelLaunch launch =
      LowerFusedKernel(Sums(6, 6), {.block_threads = 128, .row_threads = 4, .resident_chunks = 2});
  EXPECT_EQ(launch.source.text, R"cuda(#include "engine/backends/cuda/kernels/fused.cuh"

extern "C" __global__ void __launch_bounds__(128) fused_reduction(int p0, float* p1, float* p2) {
  using Index = int;
  using Unsigned = U32;
  AwaitPreviousKernel();
  const Index v0 = p0;
  const Index v1 = Min<Index>(Index(blockIdx.x) * 32 + threadIdx.x / 4, (v0 + -1));
  const Index v2 = threadIdx.x % 4;
  const Index v3 = Min<Index>(v2, 1);
  const float v4 = __uint_as_float(0x0U);
  float v5 = v4;
  const Index v6 = v1 * 6 + v2;
  const float v7 = *(float*)(p1 + v6);
  const float v8 = v7;
  const Index v9 = v1 * 6 + v3;
  const float v10 = *(float*)(p1 + (v9 + 4));
  const float v11 = v10;
  v5 = Add(v5, v8);
  if (v2 < 2) v5 = Add(v5, v11);
  const float v12 = ReduceAcross<4>(v5, [](float a, float b) { return Add(a, b); });
  if (v2 != 0) return;
  const float v13 = v12;
  const Index v14 = v1;
  *(p2 + v14) = v13;
}
)cuda");
  EXPECT_EQ(Evaluate(launch.blocks, {{"rows", 33}}), 2);
}

TEST(Printer, SizesAreArgumentsSoThatStepsShareASource) {
  const Schedule schedule;
  EXPECT_EQ(
      LowerFusedKernel(Negation(DType::kF16, kRows, 64), schedule).source.text,
      LowerFusedKernel(Negation(DType::kF16, Dim::Symbol("other") * 3, 128), schedule).source.text);
}

// Negations, up to that many instructions in all.
Kernel Lengthened(Kernel kernel, size_t instructions) {
  const Instruction store = kernel.instructions.back();
  kernel.instructions.pop_back();
  kernel.instructions.resize(instructions - 1,
                             {.kind = Kind::kMap, .fn = ScalarFn::kNeg, .operands = {0}});
  kernel.instructions.push_back(store);
  return kernel;
}

TEST(Schedule, ALongKernelGetsFewerLanesAndFewerResidentChunks) {
  const auto lanes = [](size_t instructions) {
    return ScheduleOf(PlanOf(DType::kF32, {64}, {}),
                      Lengthened(Negation(DType::kF32, 64), instructions))
        .lanes;
  };
  EXPECT_EQ(lanes(200), 4);
  EXPECT_EQ(lanes(201), 2);
  EXPECT_EQ(lanes(801), 1);
  const auto resident = [](int64_t rows, size_t instructions) {
    return ScheduleOf(PlanOf(DType::kF32, {kRows, 8192}, {{"rows", rows}}),
                      Lengthened(Sums(8192, 8192), instructions))
        .resident_chunks;
  };
  EXPECT_EQ(resident(32, 100), 8);
  EXPECT_EQ(resident(32, 101), 4);
  EXPECT_EQ(resident(31, 200), 2);
}

TEST(Schedule, OnlyArraysOfAQuarterOfThePointsNarrowTheVectors) {
  constexpr int64_t kPoints = 1 << 20;
  const auto lanes = [](int64_t wide_elements, DType narrow = DType::kF16) {
    Plan plan = PlanOf(narrow, {kPoints}, {});
    plan.buffers[0] = {.dtype = DType::kF64, .shape = {wide_elements}};
    Kernel kernel = Negation(narrow, kPoints);
    kernel.instructions[0].dtype = kernel.instructions[1].dtype = DType::kF64;
    return ScheduleOf(plan, kernel).lanes;
  };
  EXPECT_EQ(lanes(kPoints / 4), 2);
  EXPECT_EQ(lanes(kPoints / 4 - 1), 8);
  EXPECT_EQ(lanes(1, DType::kU8), 8);
}

// As "threads x chunks".
std::string ResidentShapes(int64_t rows, int64_t length, size_t instructions = 3) {
  std::string shapes;
  for (const Schedule& schedule :
       SchedulesToTime(PlanOf(DType::kF32, {kRows, length}, {{"rows", rows}}),
                       Lengthened(Sums(length, length), instructions))) {
    absl::StrAppend(&shapes, shapes.empty() ? "" : " ", schedule.row_threads, "x",
                    schedule.resident_chunks);
    EXPECT_EQ(schedule.block_threads, schedule.row_threads > 32 ? schedule.row_threads : 128);
  }
  return shapes;
}

TEST(Schedule, TuningTriesEachDepthOfAResidentRowThatFits) {
  EXPECT_EQ(ResidentShapes(8, 3072), "768x1 384x2 256x3 192x4 128x6 96x8");
  EXPECT_EQ(ResidentShapes(8, 3072, 134), "768x1 384x2 256x3 192x4");
  EXPECT_EQ(ResidentShapes(8, 3072, 200), "768x1 384x2 256x3 192x4");
  EXPECT_EQ(ResidentShapes(8, 4096), "1024x1 512x2 352x3 256x4 192x6 128x8");
  EXPECT_EQ(ResidentShapes(8, 4100), "544x2 352x3 288x4 192x6 160x7");
  EXPECT_EQ(ResidentShapes(8, 128), "32x1 16x2 8x4 4x8");
  EXPECT_EQ(ResidentShapes(8, 132), "64x1 32x2 16x3 8x5");
}

TEST(Schedule, TheLikeliestShapeWeighsIdleThreadsAgainstDepthAndWidth) {
  const auto likeliest = [](int64_t rows) {
    std::string shapes;
    for (const int64_t chunks : {2, 3, 6, 12, 24, 40, 48, 80, 100, 160, 320, 576, 1024, 1280}) {
      const std::string all = ResidentShapes(rows, 4 * chunks);
      absl::StrAppend(&shapes, all.substr(0, all.find(' ')), " ");
    }
    return shapes;
  };
  EXPECT_EQ(likeliest(2),
            "2x1 4x1 8x1 16x1 32x1 64x1 16x3 96x1 128x1 160x1 320x1 576x1 1024x1 640x2 ");
  EXPECT_EQ(likeliest(1 << 16),
            "2x1 4x1 8x1 4x3 8x3 16x3 16x3 16x5 32x4 32x5 160x2 192x3 256x4 256x5 ");
}

TEST(Schedule, AnUnrolledKernelTriesShorterSegmentsAndAColumnALoop) {
  Kernel unrolled = Negation(DType::kF32, 64);
  unrolled.is_unrolled = true;
  const auto storing = [](int bytes) {
    return Schedule{.block_threads = 64, .longest_store_bytes = bytes};
  };
  EXPECT_THAT(SchedulesToTime(PlanOf(DType::kF32, {64}, {}), unrolled),
              ElementsAre(storing(640), storing(128), storing(320)));
  EXPECT_THAT(SchedulesToTime(PlanOf(DType::kF32, {kRows, 32}, {{"rows", 8}}), Sums(32, 1, kRows)),
              ElementsAre(Schedule{1, 128, 16, 2, true}, Schedule{1, 128, 16, 0, true}));
  EXPECT_THAT(SchedulesToTime(PlanOf(DType::kF32, {63}, {}), Negation(DType::kF32, 63)),
              ElementsAre(Schedule{1, 128}, Schedule{1, 64}, Schedule{1, 256}));
  EXPECT_EQ(SchedulesToTime(PlanOf(DType::kF32, {62}, {}), Negation(DType::kF32, 62)).back(),
            (Schedule{1, 128}));
}

TEST(Printer, ARowOfOneChunkEachLoadsEverythingBeforeItsReduction) {
  Kernel scaled = Sums(8, 8);
  const Dim point = LoopVariable(0) * 8 + LoopVariable(1);
  scaled.instructions.back() = {
      .kind = Kind::kLoad, .dtype = DType::kF64, .buffer = 2, .index = point};
  scaled.instructions.push_back({.kind = Kind::kMap, .fn = ScalarFn::kMul, .operands = {1, 0}});
  scaled.instructions.push_back({.kind = Kind::kMap, .fn = ScalarFn::kMul, .operands = {3, 2}});
  scaled.instructions.push_back(
      {.kind = Kind::kStore, .operands = {4}, .buffer = 1, .index = point});
  const auto loads_early = [&](int threads, int chunks) {
    const KernelLaunch launch = LowerFusedKernel(scaled, {1, 128, threads, chunks});
    EXPECT_FALSE(launch.source.fuses_multiply_add);
    EXPECT_EQ(launch.shared_bytes, 0);
    return launch.source.text.find("*(double*)") < launch.source.text.find("ReduceAcross");
  };
  EXPECT_TRUE(loads_early(8, 1));
  EXPECT_FALSE(loads_early(4, 2));
}

}  // namespace
}  // namespace gauntlet::cuda
