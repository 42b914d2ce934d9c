// Scatters, scans, sorts and the copies of small buffers.

#include <cmath>
#include <cstring>

#include "gmock/gmock.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

using IndexedTest = KernelTest;

// 300 updates meet in 7 rows, some counted from the end.
TEST_F(IndexedTest, ScatterCombinesUpdatesThatMeet) {
  Subject subject = Load(R"(
    g (float[7,3] x, int64[n,1] at, float[n,3] updates) => (float[] sums, float[] peaks, int64[] integers) {
      sums = ScatterND <reduction = "add"> (x, at, updates)  peaks = ScatterND <reduction = "max"> (x, at, updates)
      xi = Cast <to = 7> (x)  ui = Cast <to = 7> (updates)  integers = ScatterND <reduction = "add"> (xi, at, ui) })");
  ExpectExact(subject, {Integers({7, 3}, 1000), Integers({300, 1}, 6, DType::kI64),
                        Integers({300, 3}, 1000)});
  ExpectKernel(subject, "scatter");
}

TEST_F(IndexedTest, ScatterReachesBothEndsAndNoFurther) {
  Subject subject = Load(
      "g (float[7,3] x, int64[2,1] at, float[2,3] updates) => (float[] y) { [put] y = ScatterND(x, "
      "at, updates) }");
  const auto inputs = [&](int64_t first, int64_t second) {
    return std::vector{Integers({7, 3}, 99),
                       FromVector<int64_t>(DType::kI64, {2, 1}, {first, second}),
                       Integers({2, 3}, 99)};
  };
  ExpectExact(subject, inputs(-7, 6));
  if (!can_run()) return;
  EXPECT_THAT(Call(subject, inputs(0, 7)).message(), ::testing::HasSubstr("put"));
  EXPECT_THAT(Call(subject, inputs(-8, 1)).message(), ::testing::HasSubstr("put"));
}

// The read that follows a bad index must stay inside even the smallest table.
TEST_F(IndexedTest, AGatherFromOneRowReportsABadIndex) {
  Subject subject =
      Load("g (float[n,8] x, int64[2] at) => (float[] y) { [take] y = Gather(x, at) }");
  const auto inputs = [&](int64_t rows, int64_t index) {
    return std::vector{Integers({rows, 8}, 99), FromVector<int64_t>(DType::kI64, {2}, {0, index})};
  };
  // A plan that is made for one row needs no index.
  ExpectExact(subject, inputs(5, -1));
  if (!can_run()) return;
  EXPECT_THAT(Call(subject, inputs(1, 1)).message(),
              ::testing::AllOf(::testing::HasSubstr("take"), ::testing::HasSubstr("out of range")));
}

// A warp takes 32 elements at a time, and carries its sum over. There are more lines than a block
// has warps.
TEST_F(IndexedTest, ScanAlongAMiddleAxis) {
  Subject subject =
      Load("g (float[4,n,3] x) => (float[] y) <int64 axis = {1}> { y = CumSum(x, axis) }");
  for (const int64_t length : {75, 64, 33}) ExpectExact(subject, {Integers({4, length, 3}, 99)});
  ExpectKernel(subject, "scan");
}

TEST_F(IndexedTest, ScanDownManyColumns) {
  Subject subject =
      Load("g (float[3,n,700] x) => (float[] y) <int64 axis = {1}> { y = CumSum(x, axis) }");
  for (const int64_t length : {37, 16}) ExpectExact(subject, {Integers({3, length, 700}, 99)});
  ExpectKernel(subject, "scan");
}

class SortKernelTest : public KernelTest {
 protected:
  void Check(int64_t length, std::string_view kernel) {
    Subject subject = Load(R"(g (float[2,n,3] x) => (int64[] up, int64[] down) {
      k = Shape <start = 1, end = 2> (x)
      low, up = TopK <axis = 1, largest = 0> (x, k)  high, down = TopK <axis = 1> (x, k) })");
    // Most values are tied, and ties keep their order.
    Tensor x = Integers({2, length, 3}, 20);
    for (const float special : {NAN, NAN, NAN, INFINITY, -INFINITY, -0.0F})
      x.mutable_values<float>()[3 * RandomSize(0, length - 1)] = special;
    ExpectExact(subject, {x});
    ExpectKernel(subject, kernel);
  }
};

TEST_F(SortKernelTest, ShortLinesAreCounted) { Check(101, "sort_by_counting"); }

// Five tiles of 1024, the last ragged, take layers of the network in and out of shared memory.
TEST_F(SortKernelTest, LongLinesGoThroughANetwork) { Check(4200, "sort_pass"); }

TEST_F(SortKernelTest, LinesEndAtATileOrJustPastOne) {
  Check(2048, "sort_pass");
  Check(1025, "sort_pass");
}

// Buffers on the device that are small or unaligned are copied by a kernel, 16 bytes at a time
// where their addresses allow.
TEST_F(IndexedTest, BuffersOfOddSizesAndAddressesAreCopiedWhole) {
  constexpr int64_t kSize = 9003;
  Subject subject = Load("g (int8[n] x) => (int8[n] y) { y = Neg(x) }");
  const Tensor x = Integers({kSize + 1}, 100, DType::kI8);
  ExpectExact(subject, {x});
  if (!can_run()) return;
  const std::vector<int64_t> values = ToVector<int64_t>(x);
  const DeviceTensor from = ValueOrThrow(subject.context.Upload(x));
  for (const int offset : {0, 1}) {
    const DeviceTensor to =
        ValueOrThrow(subject.context.Upload(Filled({kSize + 2}, 111, DType::kI8)));
    TensorRef input = from;
    TensorRef output = to;
    for (TensorRef* part : {&input, &output}) {
      part->shape = {kSize};
      part->data = static_cast<char*>(part->data) + offset;
    }
    ASSERT_EQ(subject.context.Run({&input, 1}, {&output, 1}), absl::OkStatus());
    std::vector<int64_t> expected(kSize + 2, 111);
    for (int64_t i = offset; i < offset + kSize; ++i) expected[i] = -values[i];
    ExpectClose({{ValueOrThrow(subject.context.Download(to))}},
                {{FromVector(DType::kI8, {kSize + 2}, expected)}}, 0);
  }
}

}  // namespace
}  // namespace gauntlet
