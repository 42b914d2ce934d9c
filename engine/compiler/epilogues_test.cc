#include "absl/strings/str_cat.h"
#include "engine/compiler/planned.h"
#include "gmock/gmock.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;

Capabilities WithEpilogues(bool takes = true) {
  return {.symbolic_shapes = true,
          .gemm_types = {{DType::kF16, DType::kF16}},
          .takes_epilogue = [takes](const Plan&, const Step&) { return takes; },
          .conv_types = {DType::kF16}};
}

// %p and %q are products of [n,16].
Plan PlanOf(std::string_view lines, const Capabilities& capabilities = WithEpilogues(),
            const Options& options = {}) {
  return Planned(absl::StrCat(R"(
    symbol n = 16
    %x = input f16[n,8]
    %w = input f16[16,8]
    %v = input f16[16,8]
    %r = input f16[n,16]
    %p = linear(%x, %w) f16[n,16]
    %q = linear(%x, %v) f16[n,16]
    )",
                              lines),
                 capabilities, options);
}

std::vector<std::string> StepsOf(const Plan& plan) {
  std::vector<std::string> steps;
  steps.reserve(plan.steps.size());
  for (const Step& step : plan.steps)
    steps.emplace_back(step.epilogue ? "both" : ProductOf(step) != nullptr ? "product" : "kernel");
  return steps;
}

constexpr char kResidual[] = "%s = add(%p, %r)\n%y = tanh(%s)\nreturn %y";

TEST(EpiloguesTest, TheResultGetsNoMemory) {
  const Plan plan = PlanOf(kResidual);
  ASSERT_THAT(StepsOf(plan), ElementsAre("both"));
  const Step& step = plan.steps[0];
  EXPECT_THAT(BuffersOf(step), testing::UnorderedElementsAre(plan.inputs[0], plan.inputs[1],
                                                             plan.inputs[3], plan.outputs[0]));
  EXPECT_THAT(BuffersWrittenBy(step), ElementsAre(plan.outputs[0]));
  EXPECT_EQ(CostOf(plan, step, {{"n", 4}}).bytes, 2 * (4 * 8 + 16 * 8 + 4 * 16 + 4 * 16));
}

TEST(EpiloguesTest, TheBackEndAndTheOptionsMayRefuse) {
  EXPECT_THAT(StepsOf(PlanOf(kResidual, WithEpilogues(false))), ElementsAre("product", "kernel"));
  Options options;
  options.fusion = false;
  EXPECT_THAT(StepsOf(PlanOf(kResidual, WithEpilogues(), options)),
              ElementsAre("product", "kernel", "kernel"));
}

TEST(EpiloguesTest, OfTwoProductsTheLaterGetsIt) {
  EXPECT_THAT(StepsOf(PlanOf("%y = mul(%p, %q)\nreturn %y")), ElementsAre("product", "both"));
}

TEST(EpiloguesTest, AKernelThatReadsOtherElementsOrMayFailStays) {
  for (const char* lines : {"%t = transpose(%p) axes=[1,0]\n%y = tanh(%t)",
                            "%t = slice(%p) f16[n,8] dims=[0,0] steps=[1,1]\n%y = tanh(%t)",
                            "%t = slice(%p) f16[n,16] dims=[0,15] steps=[1,-1]\n%y = add(%p, %t)",
                            "%y = reduce(%p) fn=max axes=[1]",
                            "%i = input i64[n]\n%t = gather(%r, %i) axis=0\n%y = add(%p, %t)"}) {
    EXPECT_THAT(StepsOf(PlanOf(absl::StrCat(lines, "\nreturn %y"))),
                ElementsAre("product", "kernel"))
        << lines;
  }
}

TEST(EpiloguesTest, AResultThatOthersNeedIsStored) {
  EXPECT_THAT(StepsOf(PlanOf("%y = tanh(%p)\nreturn %y, %p")), ElementsAre("product", "kernel"));
  EXPECT_THAT(StepsOf(PlanOf("%y = tanh(%p)\n%z = linear(%p, %r) f16[n,n]\nreturn %y, %z")),
              testing::Not(testing::Contains("both")));
}

TEST(EpiloguesTest, EachProductWritesItsPartOfAConcatenation) {
  EXPECT_THAT(StepsOf(PlanOf("%a = tanh(%p)\n%b = exp(%q)\n%y = concat(%a, %b) axis=1\nreturn %y")),
              ElementsAre("both", "both"));
}

TEST(EpiloguesTest, WhatOverlappingWindowsReadIsStoredByTheProduct) {
  const auto steps = [](std::string_view windows) {
    return StepsOf(
        PlanOf(absl::StrCat("%a = relu(%p)\n%b = windows(%a) ", windows,
                            " axis=1 dilations=[1]\n%y = reduce(%b) fn=max axes=[2]\nreturn %y")));
  };
  EXPECT_THAT(steps("f16[n,7,3] steps=[2]"), ElementsAre("both", "kernel"));
  EXPECT_THAT(steps("f16[n,8,2] steps=[2]"), ElementsAre("product", "kernel"));
}

}  // namespace
}  // namespace gauntlet
