// Sparse operands inside one graph.

#include "engine/base/dtype.h"
#include "engine/base/elements.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

class SparseTest : public CellTest {
 protected:
  // About one element in `spacing`, and none in the first row.
  SparseInitializer RandomPattern(int64_t rows, int64_t columns, int64_t spacing) {
    std::vector<int64_t> positions;
    for (int64_t at = columns; at < rows * columns; at += RandomSize(1, 2 * spacing - 1))
      positions.push_back(at);
    return {{rows, columns},
            FromVector(DType::kI64, {std::ssize(positions)}, positions),
            Random({std::ssize(positions)})};
  }

  Subject LoadWhole(std::string_view text, const TextModelOptions& parts) {
    Options whole = options();
    whole.fullgraph = true;
    return Load(text, parts, whole);
  }

  void ExpectChosenPath(const Subject& subject) {
    if (options().sparse == SparseMode::kCsr) ExpectPath(subject, "sparse:csr");
    if (options().sparse == SparseMode::kCodegen) ExpectPath(subject, "sparse:codegen");
    if (options().sparse == SparseMode::kDense) {
      EXPECT_FALSE(HasPath(subject, "sparse:"));
    }
  }
};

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
  Subject subject = LoadWhole("g (float[200000,n] x) => (float[200000,n] y) { y = MatMul(s, x) }",
                              {.sparse_initializers = {{"s", RandomPattern(kSide, kSide, kSide)}}});
  ExpectReference(subject, {Random({kSide, 2})});
  ExpectPath(subject, "sparse:csr");
}

}  // namespace
}  // namespace gauntlet
