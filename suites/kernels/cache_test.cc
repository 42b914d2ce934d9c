// Caches that are written in place, and the selection of the best few of many.

#include <cmath>

#include "engine/reference/run_reference.h"
#include "gmock/gmock.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

class CacheTest : public KernelTest {
 protected:
  // Runs with the first input, on the device, as the output too. Gives what it then holds.
  static Tensor RunInPlace(Subject& subject, const std::vector<Tensor>& inputs,
                           absl::Status& status) {
    const DeviceTensor cache = ValueOrThrow(subject.context.Upload(inputs[0]));
    std::vector<TensorRef> refs = {cache};
    for (const Tensor& input : std::span(inputs).subspan(1)) refs.push_back(TensorRef::Of(input));
    status = subject.context.Run(refs, {{cache}});
    return ValueOrThrow(subject.context.Download(cache));
  }

  void ExpectNoCopy(Subject& subject, const std::vector<Tensor>& inputs) {
    absl::Status status;
    ExpectClose({{RunInPlace(subject, inputs, status)}},
                ValueOrThrow(RunReference(*subject.program, inputs)), 0);
    EXPECT_EQ(status, absl::OkStatus());
    // Nothing as large as the cache was ever in the arena.
    EXPECT_LT(subject.model.counters().memory_bytes, inputs[0].bytes());
    for (const StepProfile& step : ValueOrThrow(subject.context.Profile(inputs))) {
      if (step.path != "scatter") {
        EXPECT_LT(step.bytes, inputs[0].bytes() / 2) << step.origin;
      }
    }
  }
};

TEST_F(CacheTest, TensorScatterWritesAnAliasedCacheAndNothingElse) {
  Subject subject = Load(R"(g (float[2,3,n,8] cache, float[2,3,2,8] x, int64[2] at) => (float[] y) {
    twice = Add(x, x)  [write] y = TensorScatter(cache, twice, at) })",
                         {.opset = 24});
  const auto inputs = [&](int64_t first, int64_t second) {
    return std::vector{Integers({2, 3, 50, 8}, 99), Integers({2, 3, 2, 8}, 99),
                       FromVector<int64_t>(DType::kI64, {2}, {first, second})};
  };
  if (can_run()) ExpectNoCopy(subject, inputs(48, 0));
  ExpectExact(subject, inputs(7, 48));
  if (!can_run()) return;
  const std::vector<Tensor> outside = inputs(49, -1);
  absl::Status status;
  ExpectClose({{RunInPlace(subject, outside, status)}}, {{outside[0]}}, 0);
  EXPECT_THAT(status.message(), ::testing::HasSubstr("write"));
}

// As PyTorch exports index_copy, which transformers' StaticCache writes with.
TEST_F(CacheTest, AScatterBetweenTransposesIsInPlaceToo) {
  Subject subject =
      Load(R"(g (float[2,3,50,8] cache, float[n,3,2,8] x, int64[n,1] at) => (float[] y) {
    a = Transpose <perm = [2, 1, 0, 3]> (cache)  b = ScatterND(a, at, x)
    y = Transpose <perm = [2, 1, 0, 3]> (b) })");
  const auto inputs = [&](const std::vector<int64_t>& at) {
    return std::vector{Integers({2, 3, 50, 8}, 99), Integers({std::ssize(at), 3, 2, 8}, 99),
                       FromVector(DType::kI64, {std::ssize(at), 1}, at)};
  };
  if (can_run()) ExpectNoCopy(subject, inputs({49, -50, 3}));
  ExpectExact(subject, inputs({-1}));
  if (!can_run()) return;
  EXPECT_FALSE(Call(subject, inputs({0, 50, 1})).ok());
  // An index just past either end is refused, and writes to no other row.
  const std::vector<Tensor> outside = inputs({50, -51, 50});
  absl::Status status;
  ExpectClose({{RunInPlace(subject, outside, status)}}, {{outside[0]}}, 0);
  EXPECT_FALSE(status.ok());
}

// Most values have equals, the best ones crowd one chunk and the ragged end, and a whole chunk is
// NaN.
TEST_F(CacheTest, TopKSelectsFromALongLine) {
  Subject subject = Load(R"(g (float[2,n] x) => (int64[] best, int64[] worst, int64[] first)
    <int64[1] k = {19}, int64[1] one = {1}> {
      a, best = TopK(x, k)  wide = Cast <to = 11> (x)  b, worst = TopK <largest = 0> (wide, k)
      c, first = TopK(x, one) })");
  constexpr int64_t kLength = 2051;
  Tensor x = Integers({2, kLength}, 200);
  const std::span<float> values = x.mutable_values<float>();
  std::ranges::fill(values.subspan(512, 16), NAN);
  std::ranges::fill(values.subspan(kLength + 100, 9), 300);
  for (float& value : values.subspan(kLength)) value = std::max(value, value < -198 ? -0.0F : 0.0F);
  values[kLength - 1] = values.back() = INFINITY;
  values[kLength - 2] = -INFINITY;
  // Of two equals, the later lies in the better chunk.
  values[1000] = -300;
  values[40] = values[1001] = -250;
  ExpectExact(subject, {x});
  if (on_gpu() && can_run()) {
    // Sorting a line would move twelve bytes for each element.
    for (const StepProfile& step : ValueOrThrow(subject.context.Profile({{x}})))
      EXPECT_TRUE(step.path != "sort" || step.bytes < 2 * kLength * 4) << step.bytes;
  } else if (!on_gpu()) {
    ExpectPath(subject, "select");
  }
}

}  // namespace
}  // namespace gauntlet
