// Tensor products: a fixed sparse matrix times an outer product, in one generated kernel.

#include "absl/strings/str_replace.h"
#include "suites/sparse/sparse_test.h"

namespace gauntlet {
namespace {

class CodegenTest : public SparseTest {
 protected:
  bool is_generated() const { return options().sparse == SparseMode::kCodegen; }

  // The product, with all before and after it, is one kernel.
  void ExpectOneStep(Subject& subject, const std::vector<Tensor>& inputs) {
    ExpectReference(subject, inputs);
    ExpectChosenPath(subject);
    if (is_generated() && can_run()) {
      EXPECT_EQ(ValueOrThrow(subject.context.Profile(inputs)).size(), 1);
    }
  }
};

TEST_F(CodegenTest, TheOuterProductNeverExists) {
  constexpr int64_t kBatch = 4099;
  Subject subject = LoadWhole(R"(
    g (float[b,16,1] x, float[b,1,16] y) => (float[b,44] out) {
      o = Mul(x, y)  v = Flatten(o)  out = Gemm <transB = 1> (v, z) })",
                              {.sparse_initializers = {{"z", RandomPattern(44, 256, 60)}}});
  ExpectOneStep(subject, {Random({kBatch, 16, 1}), Random({kBatch, 1, 16})});
  if (is_generated()) {
    EXPECT_LT(subject.model.counters().peak_memory_bytes, kBatch * 256 * 4);
  }
}

TEST_F(CodegenTest, WithChannelsAndTheirWeights) {
  for (const auto& [type, dtype] : {std::pair("float", DType::kF32), {"double", DType::kF64}}) {
    SCOPED_TRACE(type);
    Subject subject = LoadWhole(absl::StrReplaceAll(R"(
      g (T[b,5,9,1] x, T[b,1,1,4] y) => (T[b,5,37] out) <int64[3] flat = {0, 0, -1}> {
        o = Mul(x, y)  v = Reshape(o, flat)  p = Einsum <equation = "kj,bcj->bck"> (z, v)  out = Mul(p, w) })",
                                                    {{"T[", absl::StrCat(type, "[")}}),
                                {.initializers = {{"w", Random({5, 37}, 1, dtype)}},
                                 .sparse_initializers = {{"z", RandomPattern(37, 36, 14, dtype)}}});
    for (const int64_t batch : {29, 2}) {
      if (!can_run() && batch == 2) continue;
      const std::vector inputs = {Random({batch, 5, 9, 1}, 1, dtype),
                                  Random({batch, 1, 1, 4}, 1, dtype)};
      ExpectOneStep(subject, inputs);
      if (dtype == DType::kF64) ExpectReference(subject, inputs, 1e-13);
    }
  }
}

TEST_F(CodegenTest, WithChannelsLast) {
  Subject subject = LoadWhole(R"(
    g (float[b,4,1,c] x, float[b,1,3,1] y, float[b,7,c] w) => (float[b,7,c] out) <int64[3] flat = {0, 12, -1}> {
      o = Mul(x, y)  v = Reshape(o, flat)  p = MatMul(z, v)  out = Mul(p, w) })",
                              {.sparse_initializers = {{"z", RandomPattern(7, 12, 4)}}});
  ExpectOneStep(subject, {Random({3, 4, 1, 50}), Random({3, 1, 3, 1}), Random({3, 7, 50})});
}

TEST_F(CodegenTest, BetweenAGatherAndAReduction) {
  Subject subject = LoadWhole(R"(
    g (float[n,6] nodes, int64[e] sources, float[e,1,4] edges) => (float[1,11] out)
        <int64[1] last = {2}, int64[1] first = {0}> {
      x = Gather(nodes, sources)  column = Unsqueeze(x, last)  o = Mul(column, edges)  v = Flatten(o)
      p = Gemm <transB = 1> (v, z)  q = Gemm <transB = 1> (p, again)  s = Add(p, q)  out = ReduceSum(s, first) })",
                              {.sparse_initializers = {{"z", RandomPattern(11, 24, 5)},
                                                       {"again", RandomPattern(11, 11, 5)}}});
  ExpectReference(subject, {Random({20, 6}), Random({70}, 19, DType::kI64), Random({70, 1, 4})});
  ExpectChosenPath(subject);
}

TEST_F(CodegenTest, ALargePatternIsSplitAndALargerOneGoesToCsr) {
  for (const int64_t spacing : {18, 4}) {
    Subject subject =
        LoadWhole("g (float[b,100] x) => (float[b,300] y) { y = Gemm <transB = 1> (x, z) }",
                  {.sparse_initializers = {{"z", RandomPattern(300, 100, spacing)}}});
    const std::vector inputs = {Random({33, 100})};
    ExpectReference(subject, inputs);
    if (!is_generated()) continue;
    ExpectPath(subject, spacing == 4 ? "sparse:csr" : "sparse:codegen");
    if (spacing != 4 && can_run()) {
      EXPECT_GT(ValueOrThrow(subject.context.Profile(inputs)).size(), 1);
    }
  }
}

}  // namespace
}  // namespace gauntlet
