// Decoding, control flow, limits, the budget, and the lines that ran.

#include "absl/strings/match.h"
#include "engine/ptx/coverage.h"
#include "engine/ptx/tests/small_kernel.h"

namespace gauntlet::ptx {
namespace {

testing::AssertionResult FailsWith(const SmallKernel& kernel, std::string_view fault) {
  const std::string found = FaultOf(kernel);
  return testing::AssertionResult(absl::StrContains(found, fault)) << found;
}

TEST(DecodeTest, WhatIsUnknownIsNamedEvenIfItWouldNotRun) {
  EXPECT_TRUE(FailsWith({.body = "ret; .loc 1 5 1 tex.1d.v4.s32.s32 {%x}, [%in, {%t}];"},
                        "at small.cu:5: the instruction tex.1d.v4.s32.s32 is unknown"));
  EXPECT_TRUE(FailsWith({.body = "add.strange.u32 %x, %t, %t;"}, "add.strange.u32 is unknown"));
  EXPECT_TRUE(FailsWith({.body = "add.u32 %x, %t, %t, %t;"}, "add.u32 is unknown"));
  EXPECT_TRUE(FailsWith({.body = "mov.u32 %x, %clock;"}, "%clock"));
}

TEST(DecodeTest, ATargetHasOnlyItsOwnInstructions) {
  EXPECT_TRUE(FailsWith({.body = "cp.async.wait_all;", .target = "sm_75", .gpu = 75},
                        "cp.async.wait_all needs sm_80, and the code is for sm_75"));
  EXPECT_EQ(FaultOf({.body = "cp.async.wait_all;", .target = "sm_80"}), "");
  for (const char* target : {"sm_90", "sm_100a"})
    EXPECT_TRUE(FailsWith({.body = "wgmma.fence.sync.aligned;",
                           .target = target,
                           .gpu = target == std::string("sm_90") ? 90 : 100},
                          "needs sm_90a"));
}

TEST(DecodeTest, AGpuRunsOnlyCodeThatIsMeantForIt) {
  EXPECT_TRUE(FailsWith({.target = "sm_90a", .gpu = 100}, "which sm_100 cannot run"));
  EXPECT_TRUE(FailsWith({.target = "sm_80", .gpu = 75}, "which sm_75 cannot run"));
}

// Each side adds where the example moves, so that a lane which ran both sides would show.
TEST(ControlTest, TheExampleOfTheScheduler) {
  SmallKernel kernel{.body = R"(
      mov.u32 %x, 0;
      setp.lt.u32 %p, %t, 8;
      @%p bra LOW;
      add.u32 %x, %x, 200;
      bra JOIN;
      LOW: add.u32 %x, %x, 100;
      JOIN:)",
                     .threads = 32};
  std::vector<uint32_t> expected(8, 100);
  expected.resize(32, 200);
  EXPECT_EQ(ResultsOf(kernel).value(), expected);
  kernel.body += " shfl.sync.idx.b32 %x, %x, 0, 31, -1;";
  EXPECT_EQ(ResultsOf(kernel).value(), std::vector<uint32_t>(32, 100));
}

TEST(ControlTest, LanesLoopEachTheirOwnNumberOfTimesAndMeetAgain) {
  const std::vector<uint32_t> sums = ResultsOf({.body = R"(
      mov.u32 %y, %t;
      again: setp.eq.u32 %p, %y, 0;
      @%p bra end;
      add.u32 %x, %x, %y;
      sub.u32 %y, %y, 1;
      bra again;
      end: shfl.sync.bfly.b32 %x, %x, 1, 31, -1;)"})
                                         .value();
  for (uint32_t t = 0; t < 64; ++t) EXPECT_EQ(sums[t ^ 1], t * (t + 1) / 2);
}

TEST(ControlTest, ACallReturnsFromWhereEachLaneDoes) {
  const std::vector<uint32_t> results = ResultsOf({.body = R"({
      .param .b32 argument;
      .param .b32 answer;
      st.param.b32 [argument], %t;
      call.uni (answer), at_most_nine, (argument);
      ld.param.b32 %x, [answer]; })",
                                                   .functions = R"(
      .func (.param .b32 result) at_most_nine(.param .b32 value) {
        .reg .b32 %x;
        .reg .pred %p;
        ld.param.b32 %x, [value];
        st.param.b32 [result], 9;
        setp.gt.u32 %p, %x, 9;
        @%p ret;
        st.param.b32 [result], %x;
        ret;
      })"})
                                            .value();
  for (uint32_t t = 0; t < 64; ++t) EXPECT_EQ(results[t], std::min(t, 9U));
}

TEST(LimitsTest, ALaunchIsHeldToItsGpus) {
  const auto with_shared = [](int gpu, int64_t kibibytes) {
    return SmallKernel{.target = "sm_75", .gpu = gpu, .dynamic_shared_bytes = kibibytes << 10};
  };
  EXPECT_EQ(FaultOf(with_shared(75, 59)), "");
  EXPECT_TRUE(FailsWith(with_shared(75, 60), "this GPU gives a block 65536"));
  EXPECT_EQ(FaultOf(with_shared(80, 100)), "");
  EXPECT_TRUE(FailsWith(with_shared(89, 100), "bytes of shared memory"));
  EXPECT_TRUE(FailsWith({.threads = 288}, "its launch bound of 256"));
  EXPECT_TRUE(FailsWith({.threads = 1056}, "no GPU takes a block"));
  EXPECT_TRUE(FailsWith({.blocks = 0}, "no GPU takes a grid"));
}

TEST(BudgetTest, TooMuchWorkIsRefusedWithAnEstimate) {
  const absl::Status many = ResultsOf({.blocks = 1000, .options = {.budget = 5000}}).status();
  EXPECT_TRUE(absl::IsUnimplemented(many));
  EXPECT_TRUE(absl::StrContains(many.message(), "would take about")) << many;
  EXPECT_TRUE(FailsWith({.body = "again: bra again;", .options = {.budget = 5000}},
                        "would take more than"));
}

TEST(ThreadsTest, ResultsAndFaultsDoNotDependOnTheHosts) {
  SmallKernel tickets{.body = R"(setp.eq.u32 %p, %b, 0;
                                 @%p st.global.u32 [%out], 0;
                                 bar.sync 0;
                                 atom.global.add.u32 %x, [%out], 1;)",
                      .blocks = 2000};
  const std::vector<uint32_t> alone = ResultsOf(tickets).value();
  tickets.options.threads = 4;
  EXPECT_EQ(ResultsOf(tickets).value(), alone);
  EXPECT_TRUE(FailsWith(
      {.body = "setp.ge.u32 %p, %b, 990; @%p trap;", .blocks = 2000, .options = {.threads = 4}},
      "thread 0 of block 990, in trap"));
}

// As blocks do when they report a bad index. ThreadSanitizer sees whether the host's threads race.
TEST(ThreadsTest, BlocksMayStoreOneValueInOnePlace) {
  EXPECT_EQ(FaultOf({.body = R"(st.global.u8 [%out], %x;
                                st.global.u32 [%out+4], %x;
                                st.global.v4.u32 [%out+16], {%x, %x, %x, %x};)",
                     .blocks = 2000,
                     .options = {.threads = 4}}),
            "");
}

TEST(CoverageTest, ALineRanIfAnyThreadRanItOrWhatItCalls) {
  TakeLinesRun();
  ASSERT_EQ(FaultOf({.body = R"(.loc 1 2 1
                                .loc 2 8 1, function_name helper, inlined_at 1 2 1
                                setp.ne.u32 %p, %t, 63;
                                @%p bra end;
                                .loc 1 3 1
                                bra end;
                                .loc 1 4 1
                                mov.u32 %x, 1;
                                end:)"}),
            "");
  LinesRun lines = TakeLinesRun();
  EXPECT_EQ(lines["kernels/small.cu"],
            (std::map<int, bool>{{1, true}, {2, true}, {3, true}, {4, false}, {99, true}}));
  EXPECT_EQ(lines["kernels/helper.cuh"], (std::map<int, bool>{{8, true}}));
  EXPECT_TRUE(TakeLinesRun().empty());
}

}  // namespace
}  // namespace gauntlet::ptx
