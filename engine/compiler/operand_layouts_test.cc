// Which operands a step reads where they lie. A needless copy is only slow, so no value shows it.

#include "absl/strings/substitute.h"
#include "engine/compiler/planned.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

Capabilities WithEveryStep() {
  return {.symbolic_shapes = true,
          .gemm_types = {{DType::kF32, DType::kF32},
                         {DType::kF16, DType::kF16},
                         {DType::kF16, DType::kF32},
                         {DType::kI8, DType::kI32}},
          .conv_types = {DType::kF32},
          .sparse_types = {DType::kF32},
          .has_attention = [](DType, int64_t, int64_t) { return true; },
          .writes_strided_rows = true};
}

// Of an input of the type `input`, from which `view` makes %p for `step`.
bool IsCopied(std::string_view input, std::string_view view, std::string_view step) {
  const Plan plan =
      Planned(absl::Substitute("%x = input $0\n%p = $1\n$2\nreturn %y", input, view, step),
              WithEveryStep());
  return std::holds_alternative<Kernel>(plan.steps.front().work);
}

TEST(OperandLayoutsTest, AMatrixMayHaveOneRowOrColumnAtAnyStride) {
  constexpr char kSquared[] = "%t = transpose(%p) axes=[1,0]\n%y = matmul(%p, %t)";
  EXPECT_FALSE(IsCopied("f32[8,8]", "slice(%x) f32[1,4] dims=[0,0] steps=[1,2]", kSquared));
  EXPECT_FALSE(IsCopied("f32[8,8]", "slice(%x) f32[4,1] dims=[0,1] steps=[2,1]", kSquared));
  EXPECT_TRUE(IsCopied("f32[1,8]", "broadcast(%x) f32[4,8]", kSquared));
  EXPECT_TRUE(IsCopied("f32[8]", "windows(%x) f32[5,4] axis=0 steps=[1] dilations=[1]", kSquared));
}

TEST(OperandLayoutsTest, ABatchMayRepeatOrSkipButNotGoBackOrNeedTwoStrides) {
  constexpr char kSquared[] = "%y = matmul(%p, %p)";
  EXPECT_FALSE(IsCopied("f32[1,4,4]", "broadcast(%x) f32[3,4,4]", kSquared));
  EXPECT_FALSE(IsCopied("f32[4,4,4]", "slice(%x) f32[2,4,4] dims=[0,0,0] steps=[2,1,1]", kSquared));
  EXPECT_TRUE(IsCopied("f32[4,4,4]", "slice(%x) f32[2,4,4] dims=[3,0,0] steps=[-1,1,1]", kSquared));
  EXPECT_FALSE(IsCopied("f32[2,3,4,4]", "transpose(%x) axes=[0,1,3,2]", kSquared));
  EXPECT_TRUE(IsCopied("f32[2,3,4,4]", "transpose(%x) axes=[1,0,2,3]", kSquared));
}

TEST(OperandLayoutsTest, BytesAndBiasesMustBeDenseAndAligned) {
  constexpr char kLinear[] = "%y = linear(%p, %p) i32[16,16]";
  EXPECT_TRUE(IsCopied("i8[16,16]", "transpose(%x) axes=[1,0]", kLinear));
  EXPECT_FALSE(IsCopied("i8[17,16]", "slice(%x) i8[16,16] dims=[1,0] steps=[1,1]", kLinear));
  EXPECT_FALSE(IsCopied("f16[16,16]", "transpose(%x) axes=[1,0]", "%y = linear(%p, %p)"));
  constexpr char kScan[] = "%y = scan(%p) fn=add axis=0";
  EXPECT_FALSE(IsCopied("f32[16]", "slice(%x) f32[8] dims=[4] steps=[1]", kScan));
  EXPECT_TRUE(IsCopied("f32[16]", "slice(%x) f32[8] dims=[2] steps=[1]", kScan));
  EXPECT_TRUE(IsCopied("f32[16]", "slice(%x) f32[8] dims=[0] steps=[2]", kScan));
}

TEST(OperandLayoutsTest, AttentionIn16BitsReadsWholeVectors) {
  const auto is_copied = [](std::string_view type, int row, int start, int step, int rows = 3) {
    return IsCopied(
        absl::Substitute("$0[1,2,$2,$1]", type, row, rows),
        absl::Substitute("slice(%x) $0[1,2,$3,8] dims=[0,0,0,$1] steps=[1,1,1,$2]", type, start,
                         step, rows),
        absl::Substitute("%y = attention(%p, %p, %p) $0[1,2,$1,8] scalar=1", type, rows));
  };
  EXPECT_FALSE(is_copied("f16", 16, 8, 1));
  EXPECT_TRUE(is_copied("f16", 16, 4, 1));
  EXPECT_TRUE(is_copied("f16", 16, 0, 2));
  EXPECT_TRUE(is_copied("f16", 12, 0, 1));
  EXPECT_TRUE(is_copied("f16", 12, 0, 1, /*rows=*/2));
  EXPECT_FALSE(is_copied("f32", 17, 1, 2));
}

TEST(OperandLayoutsTest, AMaskIsReadInPlaceIfItsKeysAreDense) {
  constexpr char kMasked[] =
      "%q = input f32[1,2,3,8]\n%y = attention(%q, %q, %q, %p) f32[1,2,3,8] scalar=1";
  EXPECT_FALSE(IsCopied("f32[1,1,1,3]", "broadcast(%x) f32[1,2,3,3]", kMasked));
  EXPECT_TRUE(IsCopied("f32[1,2,3,3]", "transpose(%x) axes=[0,1,3,2]", kMasked));
}

TEST(OperandLayoutsTest, OnlyTheSliceOfAValueIsComputedIfItIsUnderAnEighth) {
  const auto computed = [](int rows) {
    return Product(FirstStep<Kernel>(Planned(absl::Substitute(R"(
      %x = input f32[$0,4]
      %e = exp(%x)
      %p = slice(%e) f32[4,4] dims=[0,0] steps=[1,1]
      %y = linear(%p, %p)
      return %y)",
                                                              rows)))
                       .extents);
  };
  EXPECT_EQ(computed(32), 128);
  EXPECT_EQ(computed(33), 16);
}

// `lines` make %part [1,3,16] from %x [1,2,3,8] and %m [1,3,16].
bool IsWrittenInPlace(std::string_view lines, std::string_view rest = "axis=2\nreturn %y") {
  const Plan plan = Planned(absl::Substitute(R"(
    %x = input f32[1,2,3,8]
    %m = input f32[1,3,16]
    %w = input f32[16,16]
    $0
    %y = concat(%m, %part) $1)",
                                             lines, rest),
                            WithEveryStep());
  return std::ranges::any_of(plan.steps, [&](const Step& step) {
    return !std::holds_alternative<Kernel>(step.work) &&
           BuffersWrittenBy(step).front() == plan.outputs[0];
  });
}

TEST(ConcatInPlaceTest, APartMustBeAStepsWholeRowsInOrder) {
  const std::string attention = "%a = attention(%x, %x, %x) f32[1,2,3,8] scalar=1\n";
  const std::string heads_last =
      "%t = transpose(%a) axes=[0,2,1,3]\n%part = reshape(%t) f32[1,3,16]";
  EXPECT_TRUE(IsWrittenInPlace(attention + heads_last));
  EXPECT_FALSE(IsWrittenInPlace(attention + heads_last, "axis=2\nreturn %y, %t"));
  EXPECT_FALSE(IsWrittenInPlace(attention + "%part = reshape(%a) f32[1,3,16]"));
  EXPECT_TRUE(IsWrittenInPlace("%part = linear(%m, %w)"));
  EXPECT_FALSE(IsWrittenInPlace("%part = linear(%m, %w)", "axis=1\nreturn %y"));
  EXPECT_FALSE(IsWrittenInPlace("%part = scan(%m) fn=add axis=2"));
  EXPECT_FALSE(IsWrittenInPlace(
      "%v = input f32[8,8]\n%l = linear(%x, %v)\n%part = reshape(%l) f32[1,3,16]"));
  EXPECT_FALSE(IsWrittenInPlace(
      "%h = input f16[1,3,16]\n%v = input f16[16,16]\n%part = linear(%h, %v) f32[1,3,16]"));
  EXPECT_FALSE(IsWrittenInPlace(
      "symbol k = 4\n%h = input f32[1,3,k]\n%v = input f32[16,k]\n%part = linear(%h, %v)"));
}

TEST(ConcatInPlaceTest, AttentionWritesItsHeadsSideBySide) {
  const View out = FirstStep<AttentionStep>(Planned(R"(
    %x = input f32[2,2,3,8]
    %m = input f32[2,3,8]
    %a = attention(%x, %x, %x) f32[2,2,3,8] scalar=1
    %t = transpose(%a) axes=[0,2,1,3]
    %part = reshape(%t) f32[2,3,16]
    %y = concat(%m, %part) axis=2
    return %y)",
                                                    WithEveryStep()))
                       .out;
  EXPECT_EQ(out.offset, 8);
  EXPECT_EQ(out.strides, (Shape{72, 8, 24, 1}));
}

}  // namespace
}  // namespace gauntlet
