// The instructions of fused kernels. One too many is only slow, so no value shows it.

#include "absl/strings/substitute.h"
#include "engine/compiler/planned.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using Kind = Instruction::Kind;

// Such as "load load add store", for each step, with " | " between them.
std::string Listing(std::string_view text) {
  std::string listing;
  for (const Step& step : Planned(text).steps) {
    if (!listing.empty()) listing += "| ";
    const auto* kernel = std::get_if<Kernel>(&step.work);
    if (kernel == nullptr) {
      listing += "step ";
      continue;
    }
    for (const Instruction& instruction : kernel->instructions) {
      static const std::map<Kind, std::string> kNames = {
          {Kind::kImmediate, "number"},  {Kind::kIndex, "index"},   {Kind::kInRange, "within"},
          {Kind::kPosition, "position"}, {Kind::kLoad, "load"},     {Kind::kCast, "cast"},
          {Kind::kBitcast, "bitcast"},   {Kind::kReduce, "reduce"}, {Kind::kStore, "store"}};
      absl::StrAppend(&listing,
                      instruction.kind == Kind::kMap ? FactsOf(instruction.fn).name
                                                     : kNames.at(instruction.kind),
                      instruction.predicate == kAlways ? " " : "? ");
    }
  }
  return listing.substr(0, listing.size() - 1);
}

std::string Of(const std::string& lines) {
  return Listing("symbol n = 3\n%x = input f32[4,6]\n%zero = constant f32[] values=[0]\n" + lines +
                 "\nreturn %y");
}

TEST(KernelBuilderTest, AnElementIsLoadedOnceAndANumberNever) {
  EXPECT_EQ(Of("%e = exp(%x)\n%y = add(%e, %x)"), "load exp add store");
  EXPECT_EQ(Of("%two = exp(%zero)\n%y = add(%x, %two)"), "load number add store");
  EXPECT_EQ(Of("%r = reshape(%x) f32[6,4]\n%y = exp(%r)"), "load exp store");
}

TEST(KernelBuilderTest, OnlyPaddedAxesAreChecked) {
  EXPECT_EQ(Of("%y = pad(%x, %zero) f32[4,8] dims=[0,1]"), "within load? number select store");
  EXPECT_EQ(Of("%y = pad(%x, %zero) f32[5,8] dims=[0,1]"),
            "within within and load? number select store");
}

TEST(KernelBuilderTest, AFixedPositionOfAConcatenationReadsOnePart) {
  const auto row = [](int index) {
    return Of(absl::Substitute(
        "%e = neg(%x)\n%c = concat(%x, %e) axis=0\n%y = slice(%c) f32[1,6] dims=[$0,0] steps=[1,1]",
        index));
  };
  EXPECT_EQ(row(0), "load store");
  EXPECT_EQ(row(3), "load store");
  EXPECT_EQ(row(4), "load neg store");
  EXPECT_EQ(Of("%e = input f32[4,6]\n%y = concat(%x, %e) axis=0"),
            "within load? within load? select store");
}

TEST(KernelBuilderTest, AConcatenationOfFivePartsStoresEachByItself) {
  EXPECT_EQ(Of("%y = concat(%x, %x, %x, %x, %x) axis=0").find("select"), std::string::npos);
  EXPECT_NE(Of("%y = concat(%x, %x, %x, %x) axis=0").find("select"), std::string::npos);
}

TEST(KernelBuilderTest, OnlyAGatherFromWhatMayBeEmptyHasAPredicate) {
  EXPECT_EQ(Of("%i = input i64[2]\n%y = gather(%x, %i) axis=0"), "load position load store");
  EXPECT_EQ(Of("%i = input i64[2]\n%z = input f32[n]\n%y = gather(%z, %i) axis=0"),
            "load position within load? store");
}

TEST(KernelBuilderTest, AKernelIsNamedForItsFirstGather) {
  EXPECT_EQ(Planned(R"(
    %x = input f32[4]
    %i = input i64[4]
    %inner = gather(%x, %i) axis=0
    %y = exp(%inner)
    return %y)")
                .steps.at(0)
                .origin,
            "%inner");
}

TEST(KernelBuilderTest, AFixedSizeIsNotSelected) {
  EXPECT_EQ(Of("%s = sizes i64[2] dims=[n,2*n]\n%y = slice(%s) i64[1] dims=[1] steps=[1]"),
            "index store");
}

TEST(KernelBuilderTest, AnExtremeOf16BitValuesIsTakenAfterRounding) {
  const auto reduced = [](std::string_view type, std::string_view fn) {
    return Listing(absl::Substitute(
        "%x = input $0[8]\n%s = mul(%x, %x)\n%y = reduce(%s) fn=$1 axes=[0]\nreturn %y", type, fn));
  };
  EXPECT_EQ(reduced("f16", "max"), "load mul cast reduce store");
  EXPECT_EQ(reduced("f16", "min"), "load mul cast reduce store");
  EXPECT_EQ(reduced("f16", "add"), "load mul reduce store");
  EXPECT_EQ(reduced("f32", "max"), "load mul reduce store");
  EXPECT_EQ(reduced("i16", "max"), "load mul reduce store");
}

TEST(KernelBuilderTest, AReductionJoinsItsProducerAlongItsLastLoopsUpTo32768) {
  const auto steps = [](int length, std::string_view reductions) {
    return Planned(absl::Substitute("%x = input f32[2,$0]\n%e = exp(%x)\n$1\nreturn %e, %y", length,
                                    reductions))
        .steps.size();
  };
  EXPECT_EQ(steps(32768, "%y = reduce(%e) fn=add axes=[1]"), 1);
  EXPECT_EQ(steps(32769, "%y = reduce(%e) fn=add axes=[1]"), 2);
  EXPECT_EQ(steps(8, "%y = reduce(%e) fn=add axes=[0]"), 2);
  EXPECT_EQ(steps(8, "%y = reduce(%e) fn=add axes=[0,1]"), 1);
  const std::string peak = "%m = reduce(%e) fn=max axes=[1]\n%d = sub(%e, %m)\n";
  EXPECT_EQ(steps(8, peak + "%y = reduce(%d) fn=add axes=[1]"), 1);
  EXPECT_EQ(steps(8, peak + "%y = reduce(%d) fn=add axes=[0,1]"), 2);
}

TEST(KernelBuilderTest, AKernelHasAtMost25Stores) {
  const auto steps = [](int count) {
    std::string text = "%x = input f32[8]\n";
    std::string outputs;
    for (int i = 0; i < count; ++i) {
      text += absl::Substitute("%y$0 = max(%x, $0.5)\n", i);
      outputs += absl::Substitute("$0%y$1", i == 0 ? "" : ", ", i);
    }
    return Planned(text + "return " + outputs).steps.size();
  };
  EXPECT_EQ(steps(25), 1);
  EXPECT_EQ(steps(26), 2);
}

TEST(KernelBuilderTest, UnrelatedWorkNeverJoinsAReduction) {
  EXPECT_EQ(Listing(R"(
    %x = input f32[4,6]
    %z = input f32[4,6]
    %sum = reduce(%x) fn=add axes=[1]
    %e = exp(%z)
    return %sum, %e)"),
            "load reduce store | load exp store");
}

TEST(KernelBuilderTest, NothingIsLaunchedForAnEmptyResultOrToCopyAStepsResult) {
  EXPECT_EQ(Listing("%x = input f32[0,4]\n%y = exp(%x)\nreturn %y"), "");
  EXPECT_EQ(Of("%l = linear(%x, %x)\n%y = reshape(%l) f32[16]"), "step");
  EXPECT_EQ(Of("%y = reshape(%x) f32[24]"), "load store");
}

TEST(KernelBuilderTest, AReductionKeepsALoopForRowsAndOneWithinThem) {
  const auto kernel = [](std::string_view shape, std::string_view axes) {
    return FirstStep<Kernel>(Planned(absl::Substitute(
        "%x = input f32$0\n%y = reduce(%x) fn=add axes=$1\nreturn %y", shape, axes)));
  };
  EXPECT_EQ(kernel("[3,5]", "[0,1]").extents, (Shape{1, 15}));
  EXPECT_EQ(kernel("[3,1,5]", "[1,2]").extents, (Shape{3, 5}));
  EXPECT_EQ(kernel("[3,1,5]", "[1,2]").reduced_axes, 1);
  EXPECT_EQ(kernel("[1,3,1,5]", "[3]").reduced_axes, 1);
}

}  // namespace
}  // namespace gauntlet
