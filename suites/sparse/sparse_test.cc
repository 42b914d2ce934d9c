// Sparse operands inside one graph.

#include "suites/sparse/sparse_test.h"

#include "absl/strings/str_replace.h"

namespace gauntlet {
namespace {

TEST_F(SparseTest, TimesAFlattenedOuterProduct) {
  Subject subject = LoadWhole(R"(
    g (float[3,1] x, float[1,3] y) => (float[3] out) <int64[1] flat = {-1}> { o = Mul(x, y)  v = Reshape(o, flat)  out = MatMul(z, v) })",
                              {.sparse_initializers = {{"z", RandomPattern(3, 9, 3)}}});
  ExpectReference(subject, {Random({3, 1}), Random({1, 3})});
  ExpectChosenPath(subject);
}

TEST_F(SparseTest, OnEitherSideAndTransposed) {
  for (const auto& [text, is_on_left] :
       {std::pair("g (float[13,n] x) => (float[7,n] y) { y = MatMul(s, x) }", true),
        {"g (float[n,13] x) => (float[n,7] y) { y = Gemm<transB=1>(x, s) }", false}}) {
    Subject subject = LoadWhole(text, {.sparse_initializers = {{"s", RandomPattern(7, 13, 4)}}});
    for (const int64_t n : {5, 1, 0, 300}) {
      if (can_run() || n == 5)
        ExpectReference(subject, {is_on_left ? Random({13, n}) : Random({n, 13})});
    }
    ExpectChosenPath(subject);
  }
}

TEST_F(SparseTest, ADenseWeightThatIsMostlyZero) {
  Tensor weight = Random({24, 10});
  for (float& value : weight.mutable_values<float>()) value = RandomSize(0, 9) == 0 ? value : 0;
  Subject subject = LoadWhole(
      "g (float[b,3,24] x) => (float[b,3,10] y) { p = MatMul(x, w)  s = Add(p, bias)  y = Relu(s) "
      "}",
      {.initializers = {{"w", weight}, {"bias", Random({10})}}});
  ExpectReference(subject, {Random({4, 3, 24})});
  ExpectChosenPath(subject);
}

TEST_F(SparseTest, AHugeOperandIsNeverMadeDense) {
  constexpr int64_t kSide = 200'000;
  Subject subject =
      LoadWhole("g (float[200000,n] x) => (float[200000,n] y) { y = MatMul(s, x) }",
                {.sparse_initializers = {{"s", RandomPattern(kSide, kSide, kSide / 5)}}});
  ExpectReference(subject, {Random({kSide, 2})});
  ExpectPath(subject, "sparse:csr");
  EXPECT_LT(subject.model.counters().peak_memory_bytes, int64_t{1} << 26);
}

TEST_F(SparseTest, RandomPatterns) {
  constexpr std::pair<std::string_view, bool> kForms[] = {
      {"g (float[K,n] x) => (float[] y) { y = MatMul(s, x) }", true},
      {"g (float[n,K] x) => (float[] y) { y = Gemm <transB = 1, alpha = 0.5> (x, s) }", false},
      {"g (float[R,n] x) => (float[] y) { y = Gemm <transA = 1> (s, x) }", true},
      {R"(g (float[n,R] x) => (float[] y) { p = Einsum <equation = "nr,rk->kn"> (x, s)  y = Tanh(p) })",
       false}};
  for (int trial = 0; trial < (can_run() ? 12 : 4); ++trial) {
    const auto& [form, is_on_left] = kForms[trial % 4];
    const int64_t rows = RandomSize(2, 70);
    const int64_t columns = RandomSize(1, 70);
    const std::string text =
        absl::StrReplaceAll(form, {{"K", absl::StrCat(columns)}, {"R", absl::StrCat(rows)}});
    SCOPED_TRACE(text);
    Subject subject = LoadWhole(
        text, {.sparse_initializers = {{"s", RandomPattern(rows, columns, RandomSize(4, 60))}}});
    const int64_t depth = trial % 4 < 2 ? columns : rows;
    const int64_t n = RandomSize(1, 200);
    ExpectReference(subject, {is_on_left ? Random({depth, n}, 0.3) : Random({n, depth}, 0.3)});
    ExpectChosenPath(subject);
  }
}

}  // namespace
}  // namespace gauntlet
