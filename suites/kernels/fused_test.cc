// What generated kernels are made of: vectors, predicates, each schedule of a reduction, and the
// device's own conversions and quick functions.

#include <cmath>
#include <numeric>

#include "absl/strings/substitute.h"
#include "engine/compare/compare.h"
#include "engine/reference/run_reference.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

using FusedTest = KernelTest;

TEST_F(FusedTest, MovementBecomesIndicesAndPredicates) {
  Subject subject = Load(R"(
    g (float16[n,24] x, int64[m] at) => (float16[] y, float16[] turned)
      <int64[4] pads = {1, 3, 2, 5}, int64[1] from = {-2}, int64[1] to = {0}, int64[1] axis = {1}, int64[1] step = {-3}> {
      rows = Gather(x, at)  padded = Pad(x, pads)  wide = Concat <axis = 1> (rows, rows)
      part = Slice(wide, from, to, axis, step)  twice = Concat <axis = 1> (part, part)
      all = Concat <axis = 0> (padded, twice)  y = Add(all, all)
      t = Transpose(x)  turned = Neg(t) })");
  ExpectExact(subject, {Integers({37, 24}, 500, DType::kF16), Integers({41}, 36, DType::kI64)});
  ExpectKernel(subject, "fused_elementwise");
}

// Each side has whole vectors or none, and the lines end within a warp's.
TEST_F(FusedTest, LargeTransposesGoByTiles) {
  for (const auto& [batch, rows, columns] :
       {std::tuple(3, 520, 168), {1, 197, 456}, {1, 392, 221}}) {
    Subject subject =
        Load(absl::Substitute(R"(g (float16[$0,$1,$2] x, float16[$0,$2,$1] r) => (float16[] y) {
      t = Transpose <perm = [0, 2, 1]> (x)  y = Sub(t, r) })",
                              batch, rows, columns));
    ExpectExact(subject, {Integers({batch, rows, columns}, 500, DType::kF16),
                          Integers({batch, columns, rows}, 500, DType::kF16)});
  }
}

TEST_F(FusedTest, RowsShareThePositionsOfAGather) {
  Subject subject =
      Load("g (float[3,100,9] x, int64[232] at) => (float[] y) { y = Gather <axis = 2> (x, at) }");
  ExpectExact(subject, {Integers({3, 100, 9}, 500), Integers({232}, 8, DType::kI64)});
}

// Before the padding, the position is negative, and its quotient must round down. Going backwards,
// a dividend has negative terms.
TEST_F(FusedTest, QuotientsOfIndicesThatMayBeNegative) {
  Subject subject = Load(R"(
    g (float[n,3] x) => (float[] padded, float[] reversed)
      <int64[1] flat = {-1}, int64[2] pads = {4, 2}, int64[1] last = {-1}, int64[1] end = {-1000}, int64[1] axis = {0}> {
      t = Transpose(x)  line = Reshape(t, flat)  padded = Pad(line, pads)
      reversed = Slice(line, last, end, axis, last) })");
  ExpectExact(subject, {Integers({7, 3}, 500)});
}

// Rows that a few threads hold, that several warps hold, and that are read again in a loop.
TEST_F(FusedTest, RowsOfEveryLength) {
  for (const int64_t length : {5, 100, 1100, 20'003}) {
    SCOPED_TRACE(length);
    Subject subject = Load(absl::StrCat("g (float[n,", length,
                                        R"(] x) => (float[] y, float[] peak) <int64[1] axis = {1}> {
      peak = ReduceMax(x, axis)  below = Sub(x, peak)  sum = ReduceSum(below, axis)  y = Add(below, sum) })"));
    // All are negative, so that a zero from beyond the row would be its peak.
    Tensor x = Integers({35, length}, 100);
    for (float& value : x.mutable_values<float>()) value -= 101;
    x.mutable_values<float>()[2 * length - 1] = NAN;
    ExpectExact(subject, {x});
    ExpectKernel(subject, "fused_reduction");
  }
}

TEST_F(FusedTest, Columns) {
  Subject subject =
      Load(R"(g (float[2,37,n] x) => (float[] sum, float[] least) <int64[1] axis = {1}> {
    sum = ReduceSum(x, axis)  least = ReduceMin(x, axis) })");
  Tensor x = Integers({2, 37, 301}, 100);
  x.mutable_values<float>()[777] = NAN;
  ExpectExact(subject, {x});
  ExpectKernel(subject, "fused_reduction");
}

// Columns that one thread holds, that a block holds, that are read in a loop, and that are cut.
TEST_F(FusedTest, ColumnsOfEveryLength) {
  for (const int64_t length : {5, 100, 1100, 14'001}) {
    SCOPED_TRACE(length);
    Subject subject = Load(absl::StrCat(
        "g (float[2,", length, R"(,40] x) => (float[] y, float[] peak) <int64[1] axis = {1}> {
      peak = ReduceMax(x, axis)  below = Sub(x, peak)  y = ReduceSum(below, axis) })"));
    Tensor x = Integers({2, length, 40}, 100);
    for (float& value : x.mutable_values<float>()) value -= 101;
    x.mutable_values<float>()[40 * length - 1] = NAN;
    ExpectExact(subject, {x});
    ExpectKernel(subject, "fused_reduction");
  }
}

TEST_F(FusedTest, PoolsWithTheChannelsFirstOrLast) {
  Subject subject = Load(R"(
    g (float16[2,24,9,12] x, float16[2,9,12,24] last) => (float16[] y, float16[] z) {
      y = MaxPool <kernel_shape = [3, 2], strides = [1, 2], pads = [1, 0, 1, 1]> (x)
      first = Transpose <perm = [0, 3, 1, 2]> (last)
      p = MaxPool <kernel_shape = [2, 3], pads = [0, 1, 1, 1]> (first)  z = Transpose <perm = [0, 2, 3, 1]> (p) })");
  ExpectExact(subject, {Integers({2, 24, 9, 12}, 500, DType::kF16),
                        Integers({2, 9, 12, 24}, 500, DType::kF16)});
}

// The mean drifts along the row, so the parts' own variances add up to a fraction of the whole.
TEST_F(FusedTest, ALongNormIsCutIntoParts) {
  for (const int64_t length : {40'960, 33'001}) {
    Subject subject = Load(absl::StrCat("g (float[2,", length,
                                        "] x) => (float[] y) { y = LayerNormalization(x, scale) }"),
                           {.initializers = {{"scale", Filled({length}, 1)}}});
    Tensor x = Random({2, length});
    for (int position = 0; float& value : x.mutable_values<float>())
      value += static_cast<float>(position++) / 4000;
    ExpectReference(subject, {x}, 1e-5);
  }
}

// Every multiple of 1/64 up to 8, at three magnitudes: each format's ties, subnormals and overflow.
TEST_F(FusedTest, NarrowFloatsRoundTiesToEven) {
  std::vector<float> values = {NAN,         INFINITY,    -INFINITY,      65519,         65520,
                               1.00390625F, 1.01171875F, 1.00048828125F, 1.00146484375F};
  for (const float scale : {0x1p-9F, 1.0F, 64.0F}) {
    for (int i = -512; i <= 512; ++i) values.push_back(static_cast<float>(i) / 64 * scale);
  }
  Subject subject = Load(R"(
    g (float[n] x) => (float16[] f16, bfloat16[] bf16, float8e4m3fn[] e4m3, float8e4m3fn[] unsaturated, float8e5m2[] e5m2,
                       float[] back, float[] e2m1) {
      f16 = Cast <to = 10> (x)  bf16 = Cast <to = 16> (x)  e4m3 = Cast <to = 17> (x)
      unsaturated = Cast <to = 17, saturate = 0> (x)  e5m2 = Cast <to = 19> (x)  back = Cast <to = 1> (e4m3)
      four = Cast <to = 23> (x)  e2m1 = Cast <to = 1> (four) })");
  ExpectExact(subject, {FromVector(DType::kF32, {std::ssize(values)}, values)});
}

// Going through f32 would round twice: the first value would become a tie, and then fall.
TEST_F(FusedTest, DoublesAreRoundedOnce) {
  Subject subject = Load(R"(
    g (double[n] x) => (float16[] f16, bfloat16[] bf16, float8e4m3fn[] e4m3, float8e5m2[] e5m2) {
      f16 = Cast <to = 10> (x)  bf16 = Cast <to = 16> (x)  e4m3 = Cast <to = 17> (x)
      e5m2 = Cast <to = 19, saturate = 0> (x) })");
  const std::vector<double> values = {
      1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 1e5, -1e300, NAN, 1e-7};
  ExpectExact(subject, {FromVector(DType::kF64, {std::ssize(values)}, values)});
}

TEST_F(FusedTest, EveryFp8CodeIsDecoded) {
  Subject subject = Load("g (float8e4m3fn[256] x) => (float[] y) { y = Cast <to = 1> (x) }");
  Tensor codes = ZerosOrThrow(DType::kF8E4M3, {256});
  std::iota(static_cast<uint8_t*>(codes.mutable_data()),
            static_cast<uint8_t*>(codes.mutable_data()) + 256, 0);
  ExpectExact(subject, {codes});
}

// Element by element, since a norm would not see the small results.
TEST_F(FusedTest, QuickFunctionsOf16BitsAreWithinARounding) {
  Subject subject = Load(R"(g (float16[n] x) => (float16[] e, float16[] s, float16[] g) {
    e = Exp(x)  s = Sigmoid(x)  g = Gelu <approximate = "tanh"> (x) })");
  std::vector<float> values = {NAN, INFINITY, 60000, -60000};
  for (int i = -320; i < 320; ++i) values.push_back(static_cast<float>(i) / 32);
  const std::vector inputs = {FromVector(DType::kF16, {std::ssize(values)}, values)};
  ExpectReference(subject, inputs, 1e-3);
  if (!can_run()) return;
  EXPECT_EQ(FirstDifference(ValueOrThrow(subject.context.Run(inputs)),
                            ValueOrThrow(RunReference(*subject.program, inputs)),
                            {.absolute = 0x1p-23, .relative = 0x1p-10}),
            std::nullopt);
}

// The form with tanh is 5e-4 away near 2.7, which is a hundred roundings on the negative side.
TEST_F(FusedTest, GeluOf16BitsIsTheExactOneWithinARounding) {
  Subject subject = Load("g (float16[n] x) => (float16[] y) { y = Gelu(x) }");
  std::vector<float> values = {NAN, INFINITY, 60000, -60000};
  for (int i = -640; i < 640; ++i) values.push_back(static_cast<float>(i) / 64);
  std::vector<double> expected;
  expected.reserve(values.size());
  for (const double x : values) expected.push_back(x * std::erfc(-x / std::sqrt(2.0)) / 2);
  const std::vector inputs = {FromVector(DType::kF16, {std::ssize(values)}, values)};
  const std::vector outputs = {FromVector(DType::kF16, {std::ssize(values)}, expected)};
  ExpectOutputs(subject, inputs, outputs, 1e-3);
  if (!can_run()) return;
  EXPECT_EQ(FirstDifference(ValueOrThrow(subject.context.Run(inputs)), outputs,
                            {.absolute = 0x1p-21, .relative = 0x1p-10}),
            std::nullopt);
}

// Each quotient is at, or one step of f32 beside, a tie between two fp8 codes. A division that is
// not the IEEE one gives the other code.
TEST_F(FusedTest, ARowsSharedDivisorRoundsAsDivisionDoes) {
  constexpr int64_t kRows = 96;
  constexpr int64_t kColumns = 24;
  std::vector<float> divisors;
  std::vector<float> dividends;
  for (int row = 0; row < kRows; ++row) {
    divisors.push_back(
        std::ldexp(static_cast<float>(RandomSize(1 << 16, 1 << 17)), (row % 3 - 1) * 90 - 16));
    for (int column = 0; column < kColumns; ++column) {
      const int odd = 17 + column / 3 * 2;
      const float tie = divisors.back() * static_cast<float>(odd);
      dividends.push_back(column % 3 == 0 ? tie
                                          : std::nextafter(tie, column % 3 == 1 ? 0.0F : INFINITY));
    }
  }
  Subject subject = Load(
      "g (float[n,24] x, float[n,1] by) => (float8e4m3fn[] y) { q = Div(x, by)  y = Cast <to = 17> "
      "(q) }");
  std::vector<float> quotients;
  for (int64_t i = 0; i < std::ssize(dividends); ++i)
    quotients.push_back(dividends[i] / divisors[i / kColumns]);
  ExpectOutputs(subject,
                {FromVector(DType::kF32, {kRows, kColumns}, dividends),
                 FromVector(DType::kF32, {kRows, 1}, divisors)},
                {FromVector(DType::kF8E4M3, {kRows, kColumns}, quotients)}, 0);
}

}  // namespace
}  // namespace gauntlet
