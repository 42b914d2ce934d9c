// The expressions that fused kernels are written in. A longer one is only slow.

#include "engine/backends/cuda/lower/kernel_body.h"

#include "engine/backends/cuda/lower/fused_kernel.h"
#include "engine/base/elements.h"
#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Kind = Instruction::Kind;

TEST(KernelBodyTest, AnExpressionIsWrittenOncePerScope) {
  KernelBody body(/*wide_indices=*/true);
  const std::string outer = body.Let("int", "a");
  body.Open("if (c)");
  EXPECT_EQ(body.Let("int", "a"), outer);
  const std::string inner = body.Let("int", "b");
  body.Close();
  EXPECT_NE(body.Let("int", "b"), inner);
  EXPECT_EQ(body.text(), R"(  using Index = I64;
  using Unsigned = U64;
  const int v0 = a;
  if (c) {
    const int v1 = b;
  }
  const int v2 = b;
)");
}

TEST(KernelBodyTest, AQuotientIsUnsignedOnlyIfNeitherSideCanBeNegative) {
  const auto text_of = [](const Dim& index) {
    KernelBody body(/*wide_indices=*/false);
    body.Index(index);
    return body.text();
  };
  const Dim i = KernelBody::Variable("i");
  const Dim j = KernelBody::Variable("j");
  EXPECT_THAT(text_of(FloorDiv(i, 3)), HasSubstr(") / Unsigned(3)"));
  EXPECT_THAT(text_of(FloorDiv(i - j, 3)), HasSubstr("FloorDivide<Index>("));
  EXPECT_THAT(text_of(FloorDiv(i, j - 5)), HasSubstr("FloorDivide<Index>("));
  EXPECT_THAT(text_of(Min(i, j)), HasSubstr("Min<Index>("));
  EXPECT_THAT(text_of(FloorDiv(Dim::Symbol("n"), 3)), Not(HasSubstr("/")));
}

TEST(KernelBodyTest, ConversionsTakeTheShortestExactWay) {
  const auto encoded = [](DType to, DType from) {
    KernelBody body(/*wide_indices=*/false);
    body.Encode(to, from, "x", /*saturate=*/false);
    return body.text();
  };
  EXPECT_THAT(encoded(DType::kF16, DType::kF32), HasSubstr("(float(x), false)"));
  EXPECT_THAT(encoded(DType::kF16, DType::kI16), HasSubstr("float(x)"));
  EXPECT_THAT(encoded(DType::kF16, DType::kI32), HasSubstr("double(x)"));
  EXPECT_THAT(encoded(DType::kI16, DType::kF32), HasSubstr("= int(x);"));
  EXPECT_THAT(encoded(DType::kI32, DType::kF32), HasSubstr("ToInteger<"));
  EXPECT_THAT(encoded(DType::kI8, DType::kI32), HasSubstr("= x;"));
  EXPECT_THAT(encoded(DType::kI4, DType::kI32), HasSubstr("Wrap(x, 4, true)"));
  EXPECT_THAT(encoded(DType::kBool, DType::kI32), HasSubstr("x != 0"));

  KernelBody body(/*wide_indices=*/false);
  const std::string value = body.Decode(DType::kF16, "code");
  EXPECT_EQ(body.Encode(DType::kF16, DType::kF16, value, /*saturate=*/false), "code");
  EXPECT_NE(body.Encode(DType::kBF16, DType::kF16, value, /*saturate=*/false), "code");
}

TEST(KernelBodyTest, AnIntegerPast2To20IsAParameter) {
  const auto is_literal = [](int64_t value) {
    KernelBody body(/*wide_indices=*/false);
    body.Literal(ScalarTensor(DType::kI64, static_cast<double>(value)));
    return body.text().find(absl::StrCat("= ", value, ";")) != std::string::npos;
  };
  for (const int64_t sign : {1, -1}) {
    EXPECT_TRUE(is_literal(sign * (1 << 20)));
    EXPECT_FALSE(is_literal(sign * ((1 << 20) + 1)));
  }
}

// Of a kernel over 64 points in pairs, which stores the last of `instructions`.
std::string SourceOf(std::vector<Instruction> instructions,
                     const Dim& stored_at = LoopVariable(0)) {
  instructions.push_back({.kind = Kind::kStore,
                          .dtype = instructions.back().dtype,
                          .operands = {static_cast<Register>(instructions.size()) - 1},
                          .buffer = 1,
                          .index = stored_at});
  return LowerFusedKernel({.extents = {64}, .instructions = instructions}, {.lanes = 2})
      .source.text;
}

Instruction Load(DType dtype, const Dim& index = LoopVariable(0)) {
  return {.kind = Kind::kLoad, .dtype = dtype, .buffer = 0, .index = index};
}

TEST(ChunkWriterTest, Only16BitValuesTakeTheQuickFunctions) {
  for (const auto& [fn, name] : {std::pair(ScalarFn::kExp, "ExpOf16Bits"),
                                 {ScalarFn::kSigmoid, "SigmoidOf16Bits"},
                                 {ScalarFn::kGeluTanh, "GeluTanhOf16Bits"}}) {
    const auto of = [&](DType dtype) {
      return SourceOf(
          {Load(dtype), {.kind = Kind::kMap, .dtype = dtype, .fn = fn, .operands = {0}}});
    };
    EXPECT_THAT(of(DType::kBF16), HasSubstr(name));
    EXPECT_THAT(of(DType::kF32), Not(HasSubstr(name)));
  }
}

TEST(ChunkWriterTest, ASharedDivisorIsInvertedOnlyOnTheWayToFp8) {
  const auto inverts = [](const Dim& divisor_at, DType result, bool saturate = true,
                          ScalarFn fn = ScalarFn::kDiv, DType dtype = DType::kF32) {
    return SourceOf({Load(dtype),
                     Load(dtype, divisor_at),
                     {.kind = Kind::kMap, .dtype = dtype, .fn = fn, .operands = {0, 1}},
                     {.kind = Kind::kCast, .dtype = result, .saturate = saturate, .operands = {2}}})
               .find("Divisor(") != std::string::npos;
  };
  EXPECT_TRUE(inverts(7, DType::kF8E4M3));
  EXPECT_FALSE(inverts(LoopVariable(0), DType::kF8E4M3));
  EXPECT_FALSE(inverts(7, DType::kF16));
  EXPECT_FALSE(inverts(7, DType::kF8E4M3, /*saturate=*/false));
  EXPECT_FALSE(inverts(7, DType::kF8E4M3, /*saturate=*/true, ScalarFn::kMul));
  EXPECT_FALSE(inverts(7, DType::kF8E4M3, /*saturate=*/true, ScalarFn::kDiv, DType::kF64));
}

TEST(ChunkWriterTest, OnlyNeighboursMoveAsAVector) {
  const Dim i = LoopVariable(0);
  EXPECT_THAT(SourceOf({Load(DType::kF32, 4)}), Not(HasSubstr("= *(Vector")));
  EXPECT_THAT(SourceOf({Load(DType::kF32, i * 2)}), Not(HasSubstr("= *(Vector")));
  EXPECT_THAT(SourceOf({Load(DType::kF32, 63 - i)}), HasSubstr("= *(Vector"));
  EXPECT_THAT(SourceOf({Load(DType::kF32, 4)}, i * 2), Not(HasSubstr("Vector")));
  EXPECT_THAT(SourceOf({Load(DType::kF32, 4)}, i + 1), Not(HasSubstr("Vector")));
}

TEST(ChunkWriterTest, AVectorIsCheckedOnceAgainstARangeOfWholeVectors) {
  const auto checks = [](int extent) {
    const std::string text = SourceOf({{.kind = Kind::kInRange,
                                        .dtype = DType::kBool,
                                        .index = LoopVariable(0),
                                        .extent = extent}});
    return text.find(") < Unsigned(") == text.rfind(") < Unsigned(") ? 1 : 2;
  };
  EXPECT_EQ(checks(10), 1);
  EXPECT_EQ(checks(11), 2);
}

TEST(ChunkWriterTest, ASizeIsAParameterAndAConstantIsNot) {
  const auto index = [](const Dim& value) {
    return SourceOf({{.kind = Kind::kIndex, .dtype = DType::kI64, .index = value}});
  };
  EXPECT_EQ(index(Dim::Symbol("n") + 1), index(Dim::Symbol("n") + 2));
  EXPECT_THAT(index(12345), HasSubstr("= 12345;"));
}

TEST(ChunkWriterTest, OnlyANarrowIntegerIsWrappedAfterEachOperation) {
  const auto lines = [](DType dtype) {
    const Instruction negation{.kind = Kind::kMap, .dtype = dtype, .fn = ScalarFn::kNeg};
    std::vector<Instruction> twice = {Load(dtype), negation, negation};
    twice[1].operands = {0};
    twice[2].operands = {1};
    return std::ranges::count(SourceOf(twice), '\n');
  };
  EXPECT_EQ(lines(DType::kI64), lines(DType::kF32));
  EXPECT_GT(lines(DType::kI32), lines(DType::kI64));
}

}  // namespace
}  // namespace gauntlet::cuda
