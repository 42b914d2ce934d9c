// Calls and loads while something else holds the GPU's memory.

#include "gmock/gmock.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

constexpr char kLayers[] = R"(g (float[n,256] x) => (float[] y) {
  a = MatMul(x, w)  b = Softmax(a)  y = MatMul(b, w) })";
constexpr int64_t kMiB = 1 << 20;

class OutOfMemoryTest : public CellTest {
 protected:
  void SetUp() override {
    CellTest::SetUp();
    if (!IsSkipped() && (!on_gpu() || !can_run())) GTEST_SKIP() << "there is no GPU to fill";
  }

  Subject LoadLayers() { return Load(kLayers, {.initializers = {{"w", Random({256, 256}, 0.1)}}}); }

  static void ExpectOutOfMemory(const absl::Status& status) {
    EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
    EXPECT_THAT(status.message(), ::testing::HasSubstr("memory"));
  }

  // Takes all the memory there is, the smallest blocks last.
  static std::vector<DeviceTensor> Fill(Context& context) {
    std::vector<DeviceTensor> blocks;
    for (int64_t bytes = 1024 * kMiB; bytes >= 4 * kMiB;) {
      absl::StatusOr<DeviceTensor> block = context.Allocate(DType::kU8, {bytes});
      if (block.ok()) {
        blocks.push_back(*std::move(block));
      } else {
        ExpectOutOfMemory(block.status());
        bytes /= 4;
      }
    }
    return blocks;
  }
};

TEST_F(OutOfMemoryTest, ACallFailsByNameAndTheModelGoesOn) {
  Subject subject = LoadLayers();
  const std::vector small = {Random({8, 256})};
  const std::vector large = {Filled({256 * 1024, 256}, 1)};
  ExpectReference(subject, small);

  std::vector<DeviceTensor> blocks = Fill(subject.context);
  for (int call = 0; call < 3; ++call) ExpectOutOfMemory(Call(subject, large));
  blocks.clear();

  ExpectReference(subject, small);
  const Tensor row = ValueOrThrow(subject.context.Run({{Filled({1, 256}, 1)}}))[0];
  const Tensor rows = ValueOrThrow(subject.context.Run(large))[0];
  Tensor last = Filled({1, 256}, 0);
  std::ranges::copy(rows.values<float>().last(256), last.mutable_values<float>().begin());
  ExpectClose({&last, 1}, {&row, 1}, 1e-4);
}

// Weights, kernels, libraries' handles and graphs each run out at some point on the way.
TEST_F(OutOfMemoryTest, AFirstCallWorksAsSoonAsThereIsRoom) {
  Subject holder = LoadLayers();
  Subject subject = LoadLayers();
  const std::vector inputs = {Random({4096, 256})};
  std::vector<DeviceTensor> blocks = Fill(holder.context);
  int failures = 0;
  for (int in_a_row = 0; in_a_row < 3 && !blocks.empty();) {
    const absl::Status status = Call(subject, inputs);
    in_a_row = status.ok() ? in_a_row + 1 : 0;
    if (status.ok()) continue;
    ExpectOutOfMemory(status);
    ++failures;
    blocks.pop_back();
  }
  EXPECT_GT(failures, 0);
  ExpectReference(subject, inputs);
}

}  // namespace
}  // namespace gauntlet
