// What is stored and what is computed again. A wrong choice is only slow, so no value shows it.

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "engine/compiler/planned.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using Kind = Instruction::Kind;

int64_t CountOf(Kind kind, std::string_view text) {
  int64_t count = 0;
  for (const Step& step : Planned(text).steps) {
    if (const auto* kernel = std::get_if<Kernel>(&step.work))
      count += std::ranges::count(kernel->instructions, kind, &Instruction::kind);
  }
  return count;
}

// Each of `functions` applied in turn, from %x to %v.
std::string Chain(const std::vector<std::string>& functions) {
  std::string text;
  std::string last = "%x";
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string name = i + 1 == functions.size() ? "%v" : absl::StrCat("%c", i);
    absl::StrAppend(&text, name, " = ", absl::Substitute(functions[i], last), "\n");
    last = name;
  }
  return text;
}

std::vector<std::string> Cheap(int count, std::vector<std::string> functions = {}) {
  for (int i = 0; i < count; ++i) functions.push_back(absl::StrCat("max($0, ", i, ".5)"));
  return functions;
}

TEST(PlacementTest, AValueReadAtTwoPointsIsStoredIfItIsDearOrNeedsTwoLoads) {
  const auto is_stored = [](const std::vector<std::string>& functions) {
    return CountOf(Kind::kStore,
                   absl::StrCat("%x = input f32[8,8]\n%z = input f32[8,8]\n", Chain(functions),
                                "%t = transpose(%v) axes=[1,0]\n%y = add(%v, %t)\nreturn %y")) > 1;
  };
  EXPECT_FALSE(is_stored({"exp($0)"}));
  EXPECT_TRUE(is_stored({"exp($0)", "sin($0)"}));
  EXPECT_FALSE(is_stored(Cheap(4)));
  EXPECT_TRUE(is_stored(Cheap(13)));
  EXPECT_TRUE(is_stored({"mul($0, %z)"}));
}

TEST(PlacementTest, WhatIsBroadcastIsStoredUnlessItIsVeryCheap) {
  const auto is_stored = [](const std::vector<std::string>& functions) {
    return CountOf(Kind::kStore, absl::StrCat("%x = input f32[1,8]\n%z = input f32[64,8]\n",
                                              Chain(functions), "%y = add(%v, %z)\nreturn %y")) > 1;
  };
  EXPECT_FALSE(is_stored(Cheap(1)));
  EXPECT_TRUE(is_stored(Cheap(5)));
  EXPECT_TRUE(is_stored({"exp($0)"}));
}

TEST(PlacementTest, ALongChainIsCutIntoKernelsOfBoundedSize) {
  const auto plan_of = [](int length) {
    return Planned(absl::StrCat("%x = input f32[8]\n", Chain(Cheap(length)), "return %v"));
  };
  EXPECT_EQ(plan_of(20).steps.size(), 1);
  const Plan plan = plan_of(400);
  EXPECT_GT(plan.steps.size(), 1);
  EXPECT_LT(plan.steps.size(), 10);
}

TEST(PlacementTest, AGemmReadsInPlaceUnlessNeitherAxisIsDense) {
  const auto steps = [](std::string_view slice) {
    return Planned(
               absl::StrCat("%x = input f32[16,16]\n%w = input f32[4,8]\n%p = slice(%x) f32[8,8] ",
                            slice, "\n%y = linear(%p, %w) f32[8,4]\nreturn %y"))
        .steps.size();
  };
  EXPECT_EQ(steps("dims=[0,4] steps=[2,1]"), 1);
  EXPECT_EQ(steps("dims=[0,0] steps=[1,2]"), 2);
  EXPECT_EQ(steps("dims=[15,0] steps=[-1,1]"), 2);
}

// Rounding elsewhere would lose bits for nothing.
TEST(RoundingTest, A16BitValueIsRoundedOnlyBeforeAStep) {
  const auto roundings = [](std::string_view function) {
    return CountOf(Kind::kCast,
                   absl::StrCat("%x = input f16[8]\n",
                                Chain({"mul($0, $0)", std::string(function)}), "return %v"));
  };
  for (const char* step : {"floor($0)", "ceil($0)", "round($0)", "sign($0)", "mod($0, %x)",
                           "rem($0, %x)", "less($0, %x)"})
    EXPECT_EQ(roundings(step), 1) << step;
  EXPECT_EQ(roundings("add($0, %x)"), 0);
}

TEST(LoopsTest, AxesThatAreWalkedAsOneAreMerged) {
  const auto extents = [](std::string_view body) {
    const Plan plan = Planned(absl::StrCat("%x = input f32[2,1,3,5]\n", body, "\nreturn %y"));
    return std::get<Kernel>(plan.steps.at(0).work).extents;
  };
  EXPECT_EQ(extents("%y = exp(%x)"), Shape{30});
  EXPECT_EQ(extents("%y = transpose(%x) axes=[3,0,1,2]"), (Shape{5, 6}));
  EXPECT_EQ(extents("%y = reduce(%x) fn=add axes=[2,3]"), (Shape{2, 15}));
}

TEST(PlacementTest, TwelveOperationsAreRepeatedAndFourAreBroadcast) {
  const auto stores = [](std::string_view shape, const std::vector<std::string>& functions,
                         std::string_view reader) {
    return CountOf(Kind::kStore, absl::StrCat("%x = input f32", shape,
                                              "\n%z = input f32[8,8]\n%i = input i64[8]\n",
                                              Chain(functions), reader, "\nreturn %y"));
  };
  const auto signs = [](int count, std::vector<std::string> functions = {}) {
    for (int i = 0; i < count; ++i) functions.emplace_back(i % 2 == 0 ? "abs($0)" : "neg($0)");
    return functions;
  };
  constexpr char kTwice[] = "%t = transpose(%v) axes=[1,0]\n%y = add(%v, %t)";
  EXPECT_EQ(stores("[8,8]", signs(12), kTwice), 1);
  EXPECT_EQ(stores("[8,8]", signs(13), kTwice), 2);
  EXPECT_EQ(stores("[8,8]", signs(4, {"exp($0)"}), kTwice), 1);
  EXPECT_EQ(stores("[8,8]", signs(5, {"exp($0)"}), kTwice), 2);
  EXPECT_EQ(
      stores("[8,8]",
             signs(10, {"cast($0) f64[8,8]", "transpose($0) axes=[1,0]", "cast($0) f32[8,8]"}),
             kTwice),
      1);
  EXPECT_EQ(stores("[8,8]", signs(10, {"is_nan($0)", "cast($0) f32[8,8]"}), kTwice), 1);
  constexpr char kSpread[] = "%y = add(%v, %z)";
  EXPECT_EQ(stores("[1,8]", signs(4), kSpread), 1);
  EXPECT_EQ(stores("[1,8]", signs(5), kSpread), 2);
  EXPECT_EQ(stores("[1,8]", {"pow($0, $0)"}, kSpread), 2);
  EXPECT_EQ(stores("[1,8]", {"gather($0, %i) axis=1"}, kSpread), 2);
  constexpr char kWindows[] = "%y = windows(%v) f32[6,3] axis=0 steps=[1] dilations=[1]";
  EXPECT_EQ(stores("[8]", signs(4), kWindows), 1);
  EXPECT_EQ(stores("[8]", signs(5), kWindows), 2);
}

TEST(PlacementTest, ABroadcastIsNoSecondLoad) {
  EXPECT_EQ(CountOf(Kind::kStore, R"(
    %x = input f32[8,8]
    %row = input f32[1,8]
    %v = add(%x, %row)
    %t = transpose(%v) axes=[1,0]
    %y = add(%v, %t)
    return %y)"),
            1);
}

TEST(PlacementTest, ATableWithNineReadersIsStoredThoughCheap) {
  const auto stores = [](int readers) {
    std::string text = "%x = input f32[1,8]\n%y0 = input f32[4,8]\n%table = neg(%x)\n";
    for (int i = 1; i <= readers; ++i)
      text += absl::Substitute("%y$0 = max(%y$1, %table)\n", i, i - 1);
    return CountOf(Kind::kStore, absl::StrCat(text, "return %y", readers));
  };
  EXPECT_EQ(stores(8), 1);
  EXPECT_EQ(stores(9), 2);
}

TEST(PlacementTest, ASparseProductIsWrittenOutAlongItsRowsThroughWhatKeepsThem) {
  const auto unrolled = [](std::string_view lines) {
    std::vector<bool> flags;
    for (const Step& step : Planned(absl::Substitute(R"(
      %x = input f32[6,3]
      %offsets = constant i32[3] values=[0,1,3]
      %columns = constant i32[3] values=[0,1,2]
      %values = constant f32[3] values=[2,3,4]
      %s = unrolled_linear(%x, %offsets, %columns, %values) f32[6,2]
      $0
      return %y)",
                                                     lines))
                                .steps)
      flags.push_back(std::get<Kernel>(step.work).is_unrolled);
    return flags;
  };
  for (const char* lines :
       {"%y = exp(%s)", "%y = cast(%s) f16[6,2]", "%y = bitcast(%s) i32[6,2]",
        "%y = transpose(%s) axes=[1,0]", "%r = reshape(%s) f32[2,3,2]\n%y = exp(%r)"})
    EXPECT_EQ(unrolled(lines), std::vector{true}) << lines;
  for (const char* lines : {"%r = reshape(%s) f32[2,6]\n%y = exp(%r)", "%y = add(%s, %s)",
                            "%y = reduce(%s) fn=add axes=[1]"})
    EXPECT_EQ(unrolled(lines), (std::vector{true, false})) << lines;
}

TEST(PlacementTest, ALargeWeightThatSpreadsSmallOnesIsComputedWhereItIsRead) {
  const auto largest_weight = [](int rows) {
    const Plan plan = Planned(absl::Substitute(R"(
      %x = input i64[$0,2048]
      %down = iota i64[$0,1]
      %across = iota i64[1,2048] axis=1
      %a = mul(%down, 3)
      %b = mul(%across, 5)
      %table = add(%a, %b)
      %y = mul(%x, %table)
      return %y)",
                                               rows));
    int64_t largest = 0;
    for (const Buffer& buffer : plan.buffers) {
      if (buffer.kind == Buffer::Kind::kWeight)
        largest = std::max(largest, Product(buffer.shape).constant());
    }
    return largest;
  };
  EXPECT_EQ(largest_weight(2048), 2048);
  EXPECT_EQ(largest_weight(2047), 2047 * 2048);
}

TEST(PlacementTest, AGpuResizesBothAxesInOneKernelIfTheChannelsAreLast) {
  const auto steps = [](int channels, int parallel_rows) {
    return Planned(absl::Substitute(R"(
      %x = input f32[4,4,$0]
      %i = input i64[8]
      %j = input i64[8]
      %up = gather(%x, %i) axis=0
      %down = gather(%x, %j) axis=0
      %tall = add(%up, %down)
      %left = gather(%tall, %i) axis=1
      %right = gather(%tall, %j) axis=1
      %y = add(%left, %right)
      return %y)",
                                    channels),
                   {.parallel_rows = parallel_rows})
        .steps.size();
  };
  EXPECT_EQ(steps(8, 64), 1);
  EXPECT_EQ(steps(3, 64), 2);
  EXPECT_EQ(steps(8, 1), 2);
}

}  // namespace
}  // namespace gauntlet
