// Max pools of dequantized bytes: when the CPU takes them over the bytes, and when it must not.

#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "engine/backends/cpu/cpu_test_util.h"
#include "engine/base/elements.h"

namespace gauntlet::cpu {
namespace {

// Checks the results to the last bit, and returns whether the pool was over bytes.
bool PoolsCodes(DType dtype, const std::vector<float>& scales, std::string_view attributes) {
  const std::vector<int64_t> shape = {2, 3, 9, 10};
  // Mostly the lowest code, so that any other padding would win.
  const int64_t lowest = dtype == DType::kU8 ? 0 : -128;
  std::mt19937 random(1);
  std::vector<int64_t> codes(ElementCount(shape));
  for (int64_t& code : codes)
    code = lowest + static_cast<int64_t>(random() % 5 == 0 ? random() % 256 : 0);
  const std::vector<Tensor> inputs = {FromVector(dtype, shape, codes)};

  const std::vector<int64_t> channels(scales.size() > 1 ? 1 : 0, std::ssize(scales));
  const std::string text = absl::StrFormat(
      "g (%s[2,3,9,10] x) => (float[] y) { t = DequantizeLinear(x, s, z)  y = MaxPool<%s>(t) }",
      dtype == DType::kU8 ? "uint8" : "int8", attributes);
  const auto program =
      ProgramFromText(text,
                      {.initializers = {{"s", FromVector(DType::kF32, channels, scales)},
                                        {"z", FromVector(dtype, channels,
                                                         std::vector<int64_t>(scales.size(), 7))}}})
          .value();
  const CompiledModel model = Compile(program, 1);
  EXPECT_EQ(FirstDifference(model.NewContext().Run(inputs).value(),
                            RunReference(*program, inputs).value()),
            std::nullopt)
      << text;
  return std::ranges::count(model.report().paths, "pass:pool-codes") > 0;
}

TEST(PoolCodes, TakesAnyWindowsThatMeetTheImage) {
  for (const DType dtype : {DType::kU8, DType::kI8}) {
    for (const char* attributes : {
             "kernel_shape = [3,3], pads = [1,1,1,1], strides = [2,2]",
             "kernel_shape = [2,3], pads = [1,0,1,2]",
             "kernel_shape = [2,3], strides = [2,3], ceil_mode = 1",
             "kernel_shape = [2,2], dilations = [2,3]",
         })
      EXPECT_TRUE(PoolsCodes(dtype, {0.3F}, attributes)) << attributes;
  }
}

TEST(PoolCodes, LeavesWindowsThatMayLieInThePadding) {
  for (const char* attributes : {
           "kernel_shape = [2,2], pads = [2,0,0,0]",
           "kernel_shape = [2,2], pads = [0,0,0,2]",
           "kernel_shape = [2,2], pads = [1,0,1,0], dilations = [10,1]",
       })
    EXPECT_FALSE(PoolsCodes(DType::kU8, {0.3F}, attributes)) << attributes;
}

TEST(PoolCodes, LeavesScalesThatDoNotKeepTheOrderOfCodes) {
  for (const std::vector<float>& scales :
       {std::vector{-0.3F}, std::vector{INFINITY}, std::vector{0.3F, -0.2F, 0.1F}})
    EXPECT_FALSE(PoolsCodes(DType::kI8, scales, "kernel_shape = [2,2]")) << scales.front();
}

}  // namespace
}  // namespace gauntlet::cpu
