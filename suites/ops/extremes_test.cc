// Values for which a rewrite, or a 16-bit value inside one operator, could change the result.

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "engine/base/elements.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

class ExtremesTest : public CellTest {
 protected:
  void SetUp() override {
    CellTest::SetUp();
    if (options().dtype != Precision::kModel)
      GTEST_SKIP() << "the values need the model's own types";
  }

  static Tensor Halves(std::vector<int64_t> shape, double value) {
    return Filled(std::move(shape), value, DType::kF16);
  }
  static Tensor Floats(const std::vector<double>& values) {
    return FromVector(DType::kF32, {std::ssize(values)}, values);
  }
  // Random, but for the last key, all of whose elements are `value`.
  Tensor EndingIn(double value) {
    std::vector<double> values = ToVector<double>(Random({1, 1, 4, 8}));
    std::fill(values.end() - 8, values.end(), value);
    return FromVector(DType::kF32, {1, 1, 4, 8}, values);
  }
  // `lines` make the weights p from the scores s.
  Subject LoadAttention(std::string_view lines, double fill) {
    return Load(absl::Substitute(R"(
      g (float[1,1,4,8] q, float[1,1,4,8] k, float[1,1,4,8] v, bool[4,4] keep) => (float[] y) <float zero = {0}> {
        t = Transpose <perm = [0, 1, 3, 2]> (k)  s = MatMul(q, t)  $0  y = MatMul(p, v) })",
                                 lines),
                {.initializers = {{"fill", Filled({}, fill)}}});
  }
  // Only the last query sees the last key.
  static Tensor Causal() {
    return FromVector<int64_t>(DType::kBool, {4, 4},
                               {1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1, 1});
  }
};

TEST_F(ExtremesTest, AKeyThatIsReplacedByAFillLeavesNoTrace) {
  for (const double fill : {-1e4, -1e9, -3.4e38, -HUGE_VAL}) {
    Subject subject = LoadAttention("m = Where(keep, s, fill) p = Softmax(m)", fill);
    for (const double key : {1e4, 1e10, HUGE_VAL, std::nan("")}) {
      SCOPED_TRACE(absl::StrCat(fill, " ", key));
      ExpectReference(subject,
                      {Filled({1, 1, 4, 8}, 1), EndingIn(key), Random({1, 1, 4, 8}), Causal()});
    }
    EXPECT_EQ(HasPath(subject, "pass:fuse-attention"), options().fusion);
  }
}

TEST_F(ExtremesTest, AFillOutweighsKeptScoresThatAreLower) {
  Subject subject = LoadAttention("m = Where(keep, s, fill) p = Softmax(m)", -1e4);
  ExpectReference(subject, {Filled({1, 1, 4, 8}, 100), Filled({1, 1, 4, 8}, -100),
                            Random({1, 1, 4, 8}), Causal()});
}

TEST_F(ExtremesTest, AMaskThatIsAddedHidesNoNan) {
  Subject subject =
      LoadAttention("b = Where(keep, zero, fill) m = Add(s, b) p = Softmax(m)", -HUGE_VAL);
  ExpectOutputs(subject,
                {Random({1, 1, 4, 8}), EndingIn(std::nan("")), Random({1, 1, 4, 8}), Causal()},
                {Filled({1, 1, 4, 8}, std::nan(""))});
}

TEST_F(ExtremesTest, WeightsClearedOfNanAreZerosWhateverMadeThemNan) {
  Subject subject = LoadAttention(
      "m = Where(keep, s, fill) w = Softmax(m) bad = IsNaN(w) p = Where(bad, zero, w)", -HUGE_VAL);
  for (const double key : {HUGE_VAL, std::nan("")}) {
    const Tensor queries = Filled({1, 1, 4, 8}, 1);
    ExpectReference(subject, {queries, EndingIn(key), EndingIn(1), Causal()});
    // A weight of zero times an infinite value is NaN.
    ExpectOutputs(subject, {queries, EndingIn(key), EndingIn(HUGE_VAL), Causal()},
                  {Filled({1, 1, 4, 8}, std::nan(""))});
  }
}

TEST_F(ExtremesTest, ABatchNormIsFoldedOnlyIfTheFilterCanHoldIt) {
  // The weight times the scale is above the range of f16, and then below it.
  for (const auto& [x, weight, variance, scale] :
       {std::tuple(1e-4, 300.0, 0.0, 1.0), {6e4, 1e-3, 1.0, 1e-5}}) {
    Subject subject = Load(
        R"(g (float16[1,1,2,2] x) => (float16[] y) { c = Conv(x, w) y = BatchNormalization(c, scale, zero, zero, variance) })",
        {.initializers = {{"w", Halves({1, 1, 1, 1}, weight)},
                          {"scale", Halves({1}, scale)},
                          {"zero", Halves({1}, 0)},
                          {"variance", Halves({1}, variance)}}});
    ExpectOutputs(subject, {Halves({1, 1, 2, 2}, x)},
                  {Halves({1, 1, 2, 2}, x * weight * scale / std::sqrt(variance + 1e-5))});
  }
}

TEST_F(ExtremesTest, NoValueInsideOneOperatorIsRoundedTo16Bits) {
  // x is 2 by 2, and all 200. So x @ x is 80,000, and f16 ends at 65,504.
  const TextModelOptions parts = {.initializers = {{"low", Halves({2}, -60000)},
                                                   {"high", Halves({2}, 60000)},
                                                   {"small", Halves({2, 2}, 0x1p-10)},
                                                   {"one", Halves({2}, 1)}}};
  for (const auto& [lines, expected] : std::vector<std::pair<std::string, double>>{
           {"y = Gemm <alpha = 0.01> (x, x)", 800},
           {"y = Gemm(x, x, low)", 20000},
           {"y = Gemm <beta = 2.0> (x, x, low)", -40000},
           {"y = com.microsoft.FusedMatMul <alpha = 0.01> (x, x)", 800},
           {R"(y = Einsum <equation = "ij,jk,kl->il"> (x, x, small))", 156.25},
           {"y = Sum(high, high, low, low, x)", 200},
           {"y = Mean(high, high, x, x)", 30100},
           {"y = Celu <alpha = 100000.0> (x)", 200},
           {"n = Neg(x) y = LeakyRelu <alpha = 0.00000001> (n)", -2e-6},
           {"a = Add(low, x) y = com.microsoft.BiasGelu(a, low)", 0},
           {"a = Add(high, x) y = com.microsoft.SkipSimplifiedLayerNormalization(a, a, one)", 1},
           {"a = Mul(x, x) y = MeanVarianceNormalization <axes = [0]> (a)", 0}}) {
    SCOPED_TRACE(lines);
    Subject subject = Load("g (float16[2,2] x) => (float16[] y) { " + lines + " }", parts);
    ExpectOutputs(subject, {Halves({2, 2}, 200)}, {Halves({2, 2}, expected)});
  }
}

TEST_F(ExtremesTest, APowerOfOneHalfIsNotASquareRoot) {
  Subject subject =
      Load(R"(g (float[3] x) => (float[] y, float[] z) <float up = {0.5}, float down = {-0.5}> {
    y = Pow(x, up) z = Pow(x, down) })");
  ExpectOutputs(subject, {Floats({-HUGE_VAL, -0.0, 4})},
                {Floats({HUGE_VAL, 0, 2}), Floats({0, HUGE_VAL, 0.5})});
}

TEST_F(ExtremesTest, TheMeanOfNothingIsZero) {
  Subject subject = Load(
      "g (float[n,2] x) => (float[] y) <int64[1] axis = {0}> { y = ReduceMean <keepdims = 0> (x, "
      "axis) }");
  for (const int64_t rows : {3, 0})
    ExpectOutputs(subject, {Filled({rows, 2}, 5)}, {Filled({2}, rows == 0 ? 0 : 5)});
}

TEST_F(ExtremesTest, ArithmeticOnSizesWrapsAsThatOnTensorsDoes) {
  Subject subject = Load(
      R"(g (float[n] x) => (int64[] y, float[] z) <int64[1] c = {6364136223846793005}, int64[1] m = {1000}> {
    n = Shape(x) a = Mul(n, c) y = Mod(a, m) z = ConstantOfShape(y) })");
  for (const auto& [size, rest] : {std::pair<int64_t, int64_t>(0, 0), {1, 5}, {3, 399}}) {
    ExpectOutputs(subject, {Filled({size}, 0)},
                  {Filled({1}, static_cast<double>(rest), DType::kI64), Filled({rest}, 0)});
  }
}

}  // namespace
}  // namespace gauntlet
