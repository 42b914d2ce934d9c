// How a graph is fitted to the steps that a back end has.

#include "absl/strings/substitute.h"
#include "engine/compiler/planned.h"
#include "gmock/gmock.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// f32 holds every whole number up to 2^24, which 1,024 products of int8 can reach.
TEST(LegalizeTest, IntegersAreMultipliedInTheNarrowestFloatThatIsExact) {
  Capabilities capabilities = WithF32Gemm();
  capabilities.gemm_types.emplace(DType::kF64, DType::kF64);
  const auto type_of_gemm = [&](std::string_view type, int depth, std::string_view operand) {
    return FirstStep<GemmStep>(Planned(absl::Substitute(R"(
      %a = input $0[4,$1]
      %x = cast(%a) i32[4,$1]
      %shifted = sub(%x, 128)
      %y = linear(%x, $2) i32[4,4]
      return %y)",
                                                        type, depth, operand),
                                       capabilities))
        .a.dtype;
  };
  EXPECT_EQ(type_of_gemm("i8", 1024, "%x"), DType::kF32);
  EXPECT_EQ(type_of_gemm("i8", 1025, "%x"), DType::kF64);
  EXPECT_EQ(type_of_gemm("u8", 256, "%x"), DType::kF32);
  EXPECT_EQ(type_of_gemm("u8", 257, "%x"), DType::kF64);
  EXPECT_EQ(type_of_gemm("i8", 512, "%shifted"), DType::kF32);
  EXPECT_EQ(type_of_gemm("i8", 513, "%shifted"), DType::kF64);
  EXPECT_THROW(type_of_gemm("i32", 2, "%x"), GraphError);
}

TEST(LegalizeTest, AGemmTakesTheEpiloguesThatItsTypeAllows) {
  Capabilities capabilities{.gemm_epilogues = true};
  for (const DType dtype : {DType::kF16, DType::kF32, DType::kF64})
    capabilities.gemm_types.emplace(dtype, dtype);
  const auto gemm = [&](std::string_view type, std::string_view activation) {
    return FirstStep<GemmStep>(Planned(absl::Substitute(R"(
      %x = input $0[8,8]
      %bias = input $0[8]
      %y = linear(%x, %x, %bias) $0[8,8] fn=$1
      return %y)",
                                                        type, activation),
                                       capabilities));
  };
  EXPECT_EQ(gemm("f32", "relu").activation, ScalarFn::kRelu);
  EXPECT_EQ(gemm("f16", "gelu_tanh").activation, ScalarFn::kGeluTanh);
  EXPECT_EQ(gemm("f32", "gelu_tanh").activation, ScalarFn::kIdentity);
  EXPECT_TRUE(gemm("f32", "gelu_tanh").bias.has_value());
  EXPECT_FALSE(gemm("f64", "relu").bias.has_value());
}

TEST(LegalizeTest, EachSlowerWayIsReportedIfTheBackEndAsks) {
  const auto fallbacks = [](std::string_view type, std::string_view step, bool asks = true) {
    Capabilities capabilities = WithF32Gemm();
    capabilities.reports_missing_steps = asks;
    ShapeEnv env;
    Reporter reporter;
    const std::string text = absl::Substitute(
        "%x = input $0[2,2,2,2]\n%w = input $0[2,2]\n%y = $1\nreturn %y", type, step);
    ValueOrThrow(PlanGraph(ValueOrThrow(ParseGraph(text, env)), env, {}, capabilities, reporter));
    return reporter.report().fallbacks;
  };
  constexpr char kAttention[] = "attention(%x, %x, %x) f32[2,2,2,2] scalar=1";
  EXPECT_THAT(fallbacks("f32", "linear(%x, %w) f32[2,2,2,2]"), IsEmpty());
  EXPECT_THAT(fallbacks("f16", "linear(%x, %w) f16[2,2,2,2]"),
              ElementsAre("f16 matmuls run in f32"));
  EXPECT_THAT(fallbacks("i64", "linear(%x, %w) i64[2,2,2,2]"),
              ElementsAre("i64 matmuls run as sums of products"));
  EXPECT_THAT(fallbacks("f32", kAttention), ElementsAre(HasSubstr("no attention kernel")));
  EXPECT_THAT(fallbacks("f32", kAttention, /*asks=*/false), IsEmpty());
}

TEST(LegalizeTest, ByteOperandsArePaddedTo16) {
  const GemmStep gemm = FirstStep<GemmStep>(Planned(R"(
    %x = input i8[3,17]
    %w = input i8[5,17]
    %y = linear(%x, %w) i32[3,5]
    return %y)",
                                                    {.gemm_types = {{DType::kI8, DType::kI32}}}));
  EXPECT_EQ(gemm.a.shape, (Shape{3, 32}));
  EXPECT_EQ(gemm.b.shape, (Shape{32, 16}));
}

TEST(LegalizeTest, HeadsArePaddedTo8OnlyIn16Bits) {
  Capabilities capabilities;
  capabilities.has_attention = [](DType dtype, int64_t, int64_t) { return dtype != DType::kBF16; };
  const auto queries = [&](std::string_view type) {
    return FirstStep<AttentionStep>(Planned(absl::Substitute(R"(
      %x = input $0[1,2,5,11]
      %y = attention(%x, %x, %x) $0[1,2,5,11] scalar=1
      return %y)",
                                                             type),
                                            capabilities))
        .q;
  };
  EXPECT_EQ(queries("f16").shape[3], 16);
  EXPECT_EQ(queries("bf16").shape[3], 11);
  EXPECT_EQ(queries("bf16").dtype, DType::kF32);
}

TEST(LegalizeTest, AConvolutionPadsByItselfIfBothEndsAreAlike) {
  const auto conv = [](int before, int length) {
    return FirstStep<ConvStep>(Planned(absl::Substitute(R"(
      %x = input f32[1,1,9]
      %w = input f32[1,1,3]
      %y = conv(%x, %w) f32[1,1,$1] dims=[$0] steps=[2] dilations=[2]
      return %y)",
                                                        before, length),
                                       {.conv_types = {DType::kF32}}));
  };
  EXPECT_EQ(conv(2, 5).padding, Shape{2});
  EXPECT_EQ(conv(0, 3).x.buffer, 0);
  EXPECT_EQ(conv(2, 4).padding, Shape{0});
  EXPECT_EQ(conv(2, 4).x.shape[2], 11);
}

TEST(LegalizeTest, AFewLongRowsAreReducedInChunksOf4096) {
  const auto loops = [](std::string_view shape, std::string_view axes) {
    return FirstStep<Kernel>(
               Planned(
                   absl::Substitute("%x = input f32$0\n%y = reduce(%x) fn=add axes=$1\nreturn %y",
                                    shape, axes),
                   {.parallel_rows = 100}))
        .extents;
  };
  EXPECT_EQ(loops("[3,32768]", "[1]"), (Shape{3, 32768}));
  EXPECT_EQ(loops("[100,40960]", "[1]"), (Shape{100, 40960}));
  EXPECT_EQ(loops("[99,40960]", "[1]"), (Shape{990, 4096}));
  EXPECT_EQ(loops("[3,160,256]", "[1,2]"), (Shape{30, 4096}));
  // Each part has 2,048 positions of the long axis, and both of the short one.
  EXPECT_EQ(loops("[2,3,20480]", "[0,2]"), (Shape{30, 2, 2048}));
  EXPECT_EQ(loops("[20480,3,2]", "[0,2]"), (Shape{10, 3, 2048, 2}));
}

TEST(LegalizeTest, AFunctionOfBroadcastValuesIsComputedBeforeTheBroadcast) {
  const Plan plan = Planned(R"(
    %x = input f32[1,8]
    %wide = broadcast(%x) f32[64,8]
    %y = exp(%wide)
    return %y)");
  EXPECT_EQ(FirstStep<Kernel>(plan).extents, Shape{8});
}

TEST(LegalizeTest, AnIntegersBoundIsFollowedThroughSumsPadsAndViews) {
  Capabilities capabilities = WithF32Gemm();
  capabilities.gemm_types.emplace(DType::kF64, DType::kF64);
  // %a is at most 128, so %v may reach 2^24 / 128 / 64 = 2,048.
  const auto is_f32 = [&](std::string_view lines) {
    return FirstStep<GemmStep>(Planned(absl::Substitute(R"(
      %bytes = input i8[64,64]
      %a = cast(%bytes) i32[64,64]
      $0
      %y = linear(%v, %a) i32[64,64]
      return %y)",
                                                        lines),
                                       capabilities))
               .a.dtype == DType::kF32;
  };
  EXPECT_TRUE(is_f32("%v = add(%a, -1920)"));
  EXPECT_FALSE(is_f32("%v = add(-1921, %a)"));
  EXPECT_FALSE(is_f32("%v = mul(%a, 2)"));
  EXPECT_TRUE(is_f32("%v = transpose(%a) axes=[1,0]"));
  const std::string padded =
      "%fill = constant i32[] values=[$0]\n%s = slice(%a) i32[60,64] dims=[0,0] steps=[1,1]\n"
      "%v = pad(%s, %fill) i32[64,64] dims=[0,0]";
  EXPECT_TRUE(is_f32(absl::Substitute(padded, 2048)));
  EXPECT_FALSE(is_f32(absl::Substitute(padded, 2049)));
  EXPECT_FALSE(is_f32("%u = cast(%bytes) u32[64,64]\n%v = cast(%u) i32[64,64]"));
  EXPECT_FALSE(is_f32("%f = cast(%bytes) f16[64,64]\n%v = cast(%f) i32[64,64]"));
  const auto after_sums = [&](int count) {
    std::string lines = "%s0 = identity(%a)\n";
    for (int i = 1; i < count; ++i) lines += absl::Substitute("%s$0 = add(%s$1, 1)\n", i, i - 1);
    return is_f32(lines + absl::Substitute("%v = add(%s$0, 1)", count - 1));
  };
  EXPECT_TRUE(after_sums(5));
  EXPECT_FALSE(after_sums(6));
}

TEST(LegalizeTest, AnEightBitFloatTakesTheNarrowestGemmThatHoldsIt) {
  const auto gemm = [](std::string_view type, bool has_fp8) {
    Capabilities capabilities = WithF32Gemm();
    capabilities.gemm_types.emplace(DType::kF16, DType::kF32);
    if (has_fp8) capabilities.gemm_scalings = {Scaling::kTensor};
    return FirstStep<GemmStep>(Planned(
        absl::Substitute("%x = input $0[4,4]\n%y = linear(%x, %x) f32[4,4]\nreturn %y", type),
        capabilities));
  };
  EXPECT_EQ(gemm("f8e4m3", true).a.dtype, DType::kF8E4M3);
  EXPECT_EQ(gemm("f8e4m3", true).scaling, Scaling::kTensor);
  EXPECT_EQ(gemm("f8e4m3", false).a.dtype, DType::kF16);
  EXPECT_EQ(gemm("f8e5m2", true).a.dtype, DType::kF16);
  EXPECT_EQ(gemm("f8e8m0", true).a.dtype, DType::kF32);
  EXPECT_EQ(gemm("bf16", true).a.dtype, DType::kF32);
}

TEST(LegalizeTest, SparseTensorCoresGetWholeTilesAndABiasOnlyIn16Bits) {
  Capabilities capabilities = WithF32Gemm();
  capabilities.why_no_compressed_gemm = [](DType) { return std::nullopt; };
  const auto gemm = [&](std::string_view operand, std::string_view result) {
    return FirstStep<CompressedGemmStep>(Planned(absl::Substitute(R"(
      %x = input $0[3,257]
      %w = input $0[129,257]
      %bias = input $1[129]
      %y = linear(%x, %w, %bias) $1[3,129] two_of_four
      return %y)",
                                                                  operand, result),
                                                 capabilities));
  };
  const CompressedGemmStep halves = gemm("f16", "f16");
  EXPECT_EQ(halves.x.shape, (Shape{3, 288}));
  EXPECT_EQ(halves.out.shape, (Shape{3, 160}));
  EXPECT_EQ(halves.w.shape, Shape{256 * 512 + 256 * 512 / 8});
  EXPECT_TRUE(halves.bias.has_value());
  EXPECT_FALSE(gemm("i8", "i32").bias.has_value());
}

TEST(LegalizeTest, ScansAndCombiningScattersAreWidenedButOverwritesAreNot) {
  const auto scanned = [](std::string_view type) {
    return FirstStep<ScanStep>(
               Planned(absl::Substitute("%x = input $0[4]\n%y = scan(%x) fn=add axis=0\nreturn %y",
                                        type)))
        .x.dtype;
  };
  EXPECT_EQ(scanned("f16"), DType::kF32);
  EXPECT_EQ(scanned("u8"), DType::kI64);
  EXPECT_EQ(scanned("u64"), DType::kU64);
  const auto scatter = [](std::string_view fn) {
    return FirstStep<ScatterStep>(Planned(absl::Substitute(
        "%x = input f16[4,2]\n%i = input i32[4]\n%y = scatter(%x, %i, %x) $0\nreturn %y", fn)));
  };
  EXPECT_EQ(scatter("").out.dtype, DType::kF16);
  EXPECT_EQ(scatter("").indices.dtype, DType::kI64);
  EXPECT_EQ(scatter("fn=add").out.dtype, DType::kF32);
}

TEST(LegalizeTest, AConvolutionStepHasUpToThreeAxesAndSomeElements) {
  const auto has_step = [](int axes, int batch = 1) {
    std::string ones = "1";
    std::string zeros = "0";
    for (int i = 1; i < axes; ++i) {
      ones += ",1";
      zeros += ",0";
    }
    Capabilities capabilities = WithF32Gemm();
    capabilities.conv_types = {DType::kF32};
    const Plan plan = Planned(absl::Substitute(R"(
      %x = input f16[$2,2,$0]
      %w = input f16[2,2,$0]
      %y = conv(%x, %w) f16[$2,2,$0] dims=[$1] steps=[$0] dilations=[$0]
      return %y)",
                                               ones, zeros, batch),
                              capabilities);
    return std::ranges::any_of(
        plan.steps, [](const Step& step) { return std::holds_alternative<ConvStep>(step.work); });
  };
  EXPECT_TRUE(has_step(3));
  EXPECT_FALSE(has_step(4));
  EXPECT_FALSE(has_step(1, /*batch=*/0));
}

TEST(LegalizeTest, ATransposedConvolutionIsCroppedOnlyIfItsEndsDiffer) {
  const auto conv = [](int before, int length) {
    return FirstStep<ConvStep>(Planned(absl::Substitute(R"(
      %x = input f32[1,4,1]
      %w = input f32[1,3,1]
      %y = conv(%x, %w) f32[1,$1,1] dims=[$0] steps=[2] dilations=[1] transposed channels_last
      return %y)",
                                                        before, length),
                                       {.conv_types = {DType::kF32}}));
  };
  EXPECT_EQ(conv(1, 7).padding, Shape{1});
  EXPECT_EQ(conv(0, 7).out.shape[1], 9);
  EXPECT_EQ(conv(2, 7).padding, Shape{0});
}

TEST(LegalizeTest, NoReductionIsSplitForABackEndWithoutParallelRows) {
  const auto steps = [](int parallel_rows, int length) {
    return Planned(absl::Substitute(
                       "%x = input f16[$0]\n%y = reduce(%x) fn=max axes=[0]\nreturn %y", length),
                   {.parallel_rows = parallel_rows})
        .steps.size();
  };
  EXPECT_EQ(steps(1, 40000), 1);
  EXPECT_EQ(steps(2, 32768), 1);
  EXPECT_EQ(steps(2, 32769), 2);
}

}  // namespace
}  // namespace gauntlet
