// Tensors of more than 2^31 elements.

#include <algorithm>
#include <cstring>

#include "engine/base/elements.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

constexpr int64_t kRows = (int64_t{1} << 21) + 1;
constexpr int64_t kColumns = 1024;

using LargeTest = CellTest;

TEST_F(LargeTest, GatherReadsTheLastRows) {
  const std::vector<int64_t> rows = {0, kRows - 2, kRows - 1};
  Tensor table = ZerosOrThrow(DType::kI8, {kRows, kColumns});
  std::vector<int64_t> expected;
  for (int64_t row : rows) {
    std::ranges::fill(table.mutable_values<int8_t>().subspan(row * kColumns, kColumns),
                      row % 101 + 1);
    expected.insert(expected.end(), kColumns, row % 101 + 1);
  }
  Subject subject =
      Load("g (int8[m,1024] table, int64[3] rows) => (int8[] y) { y = Gather(table, rows) }");
  ExpectOutputs(subject, {table, FromVector(DType::kI64, {3}, rows)},
                {FromVector(DType::kI8, {3, kColumns}, expected)});
}

TEST_F(LargeTest, SoftmaxWritesItsLastRow) {
  // The last row differs, so that reading another in its place shows too.
  Tensor x = ZerosOrThrow(DType::kF16, {kRows, kColumns});
  x.mutable_values<uint16_t>().back() = ScalarTensor(DType::kF16, 100.0).values<uint16_t>()[0];
  Subject subject = Load("g (float16[m,1024] x) => (float16[] y) { y = Softmax(x) }");
  if (!can_run()) {
    EXPECT_EQ(Call(subject, {x}), absl::OkStatus());
    return;
  }
  const Tensor y = ValueOrThrow(subject.context.Run({{x}}))[0];
  ASSERT_EQ(y.shape(), x.shape());
  const auto row = [&](int64_t index) {
    return y.values<uint16_t>().subspan(index * kColumns, kColumns).data();
  };
  const Tensor even = Filled({kColumns}, 1.0 / kColumns, DType::kF16);
  int64_t right = 0;
  while (right < kRows && std::memcmp(row(right), even.data(), even.bytes()) == 0) ++right;
  EXPECT_EQ(right, kRows - 1);
  std::vector<double> last(kColumns);
  ReadElements(DType::kF16, row(kRows - 1), 1, kColumns, last.data());
  EXPECT_EQ(std::ranges::count(last, 0), kColumns - 1);
  EXPECT_EQ(last.back(), 1);
}

}  // namespace
}  // namespace gauntlet
