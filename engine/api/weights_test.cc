// Weights in the caller's memory, outputs that it allocates late, and interrupts.

#include <vector>

#include "engine/api/model.h"
#include "engine/base/interrupt.h"
#include "engine/testing/onnx_text.h"
#include "gmock/gmock.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The weight is read both as it is and through a product that is derived from it.
constexpr char kScaling[] = R"(
    g (float[2] x, float[2] w, float[2] b) => (float[2] y) {
      squares = Mul(w, w)  scaled = Mul(x, squares)  y = Add(scaled, b) })";

class WeightsTest : public ::testing::TestWithParam<const char*> {
 protected:
  static CompiledModel Compile(const char* text, std::vector<WeightInput> weights) {
    Options options;
    options.gpu = GetParam();
    options.interpret = options.gpu != "cpu";
    return *Model::Parse(*ModelBytesFromText(text), "model", {.weight_inputs = std::move(weights)})
                ->Compile(options);
  }

  static TensorRef Ref(std::vector<float>& values) {
    return {DType::kF32, {std::ssize(values)}, values.data()};
  }

  absl::StatusOr<std::vector<float>> Run(Context& context, const Weights& weights) {
    std::vector<float> y;
    const auto allocate = [&](std::span<TensorRef> outputs) {
      y.resize(outputs[0].shape[0]);
      outputs[0].data = y.data();
      return absl::OkStatus();
    };
    absl::Status status = context.SetWeights(weights);
    status.Update(context.RunAllocating({{Ref(x_)}}, allocate));
    if (!status.ok()) return status;
    return y;
  }

  std::vector<float> x_ = {1, 10};
  std::vector<float> w_ = {1, 1};
  std::vector<float> b_ = {0, 0};
};

TEST_P(WeightsTest, OnePlanServesAnyValues) {
  const CompiledModel model = Compile(kScaling, {{"w", {2}}, {"b", {2}}});
  Context context = model.NewContext();
  // A pass that looked at these would drop both the product and the sum.
  const Weights neutral = *model.Share({{Ref(w_)}, {Ref(b_)}});
  EXPECT_THAT(*Run(context, neutral), ElementsAre(1, 10));

  std::vector<float> w = {2, 3};
  std::vector<float> b = {5, 7};
  const Weights first = *model.Share({{Ref(w)}, {Ref(b)}});
  EXPECT_THAT(*Run(context, first), ElementsAre(9, 97));
  w[1] = 4;
  EXPECT_THAT(*Run(context, *model.Share({{Ref(w), 1}, {Ref(b)}})), ElementsAre(9, 167));
  EXPECT_THAT(*Run(context, neutral), ElementsAre(1, 10));
  EXPECT_EQ(model.counters().compiles, 1);
}

TEST_P(WeightsTest, APlanThatUsedTheValuesIsMadeAgain) {
  const CompiledModel model =
      Compile("g (float[2] x, int64[1] n) => (float[m] y) { y = Tile(x, n) }", {{"n", {1}}});
  Context context = model.NewContext();
  for (int64_t repeats : {1, 3}) {
    const SharedWeight n = {{DType::kI64, {1}, &repeats}, static_cast<uint64_t>(repeats)};
    EXPECT_EQ(Run(context, *model.Share({n}))->size(), 2 * repeats);
  }
}

TEST_P(WeightsTest, WrongWeightsAreNamed) {
  const CompiledModel model = Compile(kScaling, {{"w", {2}}, {"b", {2}}});
  Context context = model.NewContext();
  std::vector<float> three(3);
  EXPECT_THAT(model.Share({{Ref(w_)}, {Ref(three)}}).status().message(),
              HasSubstr("weight 'b': it is f32[3], and the model takes f32[2]"));
  EXPECT_THAT(Run(context, {}).status().message(), HasSubstr("was given none"));
  const Weights foreign = *Compile(kScaling, {{"w", {2}}}).Share({{Ref(w_)}});
  EXPECT_THAT(context.SetWeights(foreign).message(), HasSubstr("another compiled model"));
  EXPECT_THAT(Model::Parse(*ModelBytesFromText(kScaling), "model", {.weight_inputs = {{"w", {3}}}})
                  .status()
                  .message(),
              HasSubstr("weight 'w': f32[3] is not the shape"));
}

TEST_P(WeightsTest, AnInterruptAtAnyPointLeavesTheModelUsable) {
  const CompiledModel model = Compile(kScaling, {{"w", {2}}, {"b", {2}}});
  Context context = model.NewContext();
  const Weights weights = *model.Share({{Ref(w_)}, {Ref(b_)}});
  int interrupts = 0;
  for (;; ++interrupts) {
    int polls = 0;
    const auto poll = [&] {
      return polls++ == interrupts ? absl::CancelledError("stop") : absl::OkStatus();
    };
    const InterruptScope scope(poll);
    const absl::StatusOr<std::vector<float>> y = Run(context, weights);
    if (absl::IsCancelled(y.status())) continue;
    ASSERT_TRUE(y.ok()) << y.status();
    EXPECT_THAT(*y, ElementsAre(1, 10));
    break;
  }
  EXPECT_GT(interrupts, 10);
}

INSTANTIATE_TEST_SUITE_P(Devices, WeightsTest, ::testing::Values("cpu", "t4"));

}  // namespace
}  // namespace gauntlet
