#include <set>

#include "engine/onnx/test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Runs one program on the reference, and remembers what it was given.
class Runs : public PieceRunner {
 public:
  explicit Runs(std::string_view text) : program_(ValueOrThrow(ProgramFromText(text))) {}

  std::string On(const std::vector<Tensor>& inputs) {
    return Written(program_->Run(inputs, *this, breaks_));
  }

  std::vector<std::string> breaks() const {
    std::vector<std::string> lines;
    lines.reserve(breaks_.size());
    for (const GraphBreak& graph_break : breaks_)
      lines.push_back(graph_break.node + ": " + graph_break.reason);
    return lines;
  }
  size_t pieces() const { return pieces_.size(); }

 private:
  absl::StatusOr<std::optional<std::vector<Tensor>>> Run(const Piece& piece,
                                                         std::span<const Tensor> inputs) override {
    auto outputs = EvaluatePiece(piece, inputs);
    if (outputs.ok() && outputs->has_value()) pieces_.insert(&piece);
    return outputs;
  }

  std::shared_ptr<const Program> program_;
  std::vector<GraphBreak> breaks_;
  std::set<const Piece*> pieces_;
};

std::string IfOn(const std::string& measure) {
  return "g (float[n] x) => (float[] y) <float two = {2}> { " + measure + R"( c = Greater(m, two)
    y = If(c) <then_branch = t () => (float[] p) { p = Neg(x) }, else_branch = e () => (float[] q) { q = Concat <axis = 0> (x, x) }> })";
}

TEST(GraphBreaks, AnIfOnASizeFolds) {
  Runs runs(IfOn("n = Size(x) m = Cast <to = 1> (n)"));
  EXPECT_EQ(runs.On({Counting({3})}), "f32[3] -1 -2 -3");
  EXPECT_EQ(runs.On({Counting({1})}), "f32[2] 1 1");
  EXPECT_THAT(runs.breaks(), IsEmpty());
}

TEST(GraphBreaks, AnIfOnDataTakesEitherBranchAndIsListedOnce) {
  Runs runs(IfOn("m = ReduceSum <keepdims = 0> (x)"));
  EXPECT_EQ(runs.On({Floats({1}, {5})}), "f32[1] -5");
  EXPECT_EQ(runs.On({Floats({1}, {1})}), "f32[2] 1 1");
  EXPECT_THAT(runs.breaks(), ElementsAre("node 'y' (If): its condition is computed from data"));
  EXPECT_EQ(runs.pieces(), 3);
}

// Doubles x while its sum is below 20, at most `count` times, and collects each sum.
std::string Doubling(const std::string& count, const std::string& condition) {
  return R"(g (float[n] x) => (float[] y, float[] sums) <float limit = {20}, bool yes = {1}, int64 many = {300}> { size = Size(x)
    y, sums = Loop()" +
         count +
         R"(, yes, x) <body = b (int64 i, bool on, float[] v) => (bool more, float[] next, float sum) {
      next = Add(v, v) sum = ReduceSum <keepdims = 0> (next) more = )" +
         condition + " }> }";
}

TEST(GraphBreaks, ALoopOverASizeUnrolls) {
  Runs runs(Doubling("size", "Identity(on)"));
  EXPECT_EQ(runs.On({Counting({2})}), "f32[2] 4 8; f32[2] 6 12");
  EXPECT_EQ(runs.On({Counting({0})}), "f32[0]; f32[0]");
  EXPECT_THAT(runs.breaks(), IsEmpty());
}

TEST(GraphBreaks, ALoopOnDataRunsOneBodyManyTimes) {
  Runs runs(Doubling("many", "Less(sum, limit)"));
  EXPECT_EQ(runs.On({Counting({2})}), "f32[2] 8 16; f32[3] 6 12 24");
  EXPECT_EQ(runs.On({Floats({1}, {10})}), "f32[1] 20; f32[1] 20");
  EXPECT_THAT(runs.breaks(), ElementsAre(HasSubstr("(Loop): its condition")));
  EXPECT_EQ(runs.pieces(), 1);
}

TEST(GraphBreaks, ALongLoopIsNotUnrolled) {
  Runs runs(Doubling("many", "Identity(on)"));
  EXPECT_THAT(runs.On({Floats({1}, {0})}), HasSubstr("f32[1] 0; f32[300] 0 0"));
  EXPECT_THAT(runs.breaks(), ElementsAre(HasSubstr("too many steps")));
}

TEST(GraphBreaks, NonZeroSplitsTheModel) {
  Runs runs(
      "g (float[2,2] x) => (float[] y) { r = Relu(x) at = NonZero(r) t = Transpose(at) g = "
      "GatherND(x, t) y = Neg(g) }");
  EXPECT_EQ(runs.On({Floats({2, 2}, {-1, 2, 3, 0})}), "f32[2] -2 -3");
  EXPECT_EQ(runs.On({Floats({2, 2}, {0, 0, 0, 0})}), "f32[0]");
  EXPECT_THAT(runs.breaks(),
              ElementsAre("node 'at' (NonZero): the size of its result depends on data"));
  EXPECT_EQ(runs.pieces(), 2);
}

TEST(GraphBreaks, ASizeFromDataIsNeverStale) {
  Runs runs(
      R"(g (float[4] x, int64[4] mask) => (float[] y) <int64[1] zero = {0}> { n = ReduceSum(mask) y = Slice(x, zero, n) })");
  EXPECT_EQ(runs.On({Counting({4}), Longs({4}, {1, 1, 0, 0})}), "f32[2] 1 2");
  EXPECT_EQ(runs.On({Counting({4}), Longs({4}, {1, 1, 1, 0})}), "f32[3] 1 2 3");
  EXPECT_THAT(runs.breaks(), ElementsAre("node 'y' (Slice): its sizes are computed from data"));
}

TEST(GraphBreaks, ASizeThatIsAnInputIsNoBreak) {
  Runs runs("g (float[4] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }");
  EXPECT_EQ(runs.On({Counting({4}), Longs({2}, {-1, 1})}), "f32[4,1] 1 2 3 4");
  EXPECT_THAT(runs.breaks(), IsEmpty());
}

TEST(GraphBreaks, SequencesFold) {
  Runs runs(
      R"(g (float[n,2] x) => (float[] y, int64 length) <int64 first = {0}, int64 last = {-1}> {
    rows = SplitToSequence <keepdims = 0> (x) bottom = SequenceAt(rows, last) rest = SequenceErase(rows)
    turned = SequenceInsert(rest, bottom, first) length = SequenceLength(turned)
    negated = SequenceMap(turned) <body = b (float[] row) => (float[] out) { out = Neg(row) }>
    y = ConcatFromSequence <axis = 0, new_axis = 1> (negated) })");
  EXPECT_EQ(runs.On({Counting({3, 2})}), "f32[3,2] -5 -6 -1 -2 -3 -4; i64[] 3");
  EXPECT_THAT(runs.breaks(), IsEmpty());
}

TEST(GraphBreaks, ASequenceLivesThroughALoopOnTheHost) {
  Runs runs(R"(g (float[1] x, int64 count) => (float[] y) { start = SequenceConstruct(x)
    all = Loop(count, , start) <body = b (int64 i, bool on, seq(float[]) list) => (bool more, seq(float[]) longer) {
      before = SequenceAt(list, i) next = Add(before, x) longer = SequenceInsert(list, next) more = Identity(on) }>
    joined = ConcatFromSequence <axis = 0> (all) y = Neg(joined) })");
  EXPECT_EQ(runs.On({Floats({1}, {2}), Longs({}, {3})}), "f32[4] -2 -4 -6 -8");
  EXPECT_EQ(runs.On({Floats({1}, {2}), Longs({}, {0})}), "f32[1] -2");
  EXPECT_THAT(runs.breaks(),
              testing::Contains(HasSubstr("(Loop): its trip count is computed from data")));
}

TEST(GraphBreaks, OutputsMayBeInputsConstantsOrRepeated) {
  Runs runs(
      "g (float[2] x) => (float[2] x, float w, int64[] y, int64[] y) <float w = {7}> { y = "
      "NonZero(x) }");
  EXPECT_EQ(runs.On({Floats({2}, {0, 5})}), "f32[2] 0 5; f32[] 7; i64[1,1] 1; i64[1,1] 1");
}

}  // namespace
}  // namespace gauntlet
