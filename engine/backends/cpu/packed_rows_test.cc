#include "engine/backends/cpu/packed_rows.h"

#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace gauntlet::cpu {
namespace {

// Small integers have exact sums, in any order.
TEST(PackedRows, EveryInstructionSetReadsEveryWidth) {
  constexpr int64_t kCount = 7;
  constexpr int64_t kDepth = 96;
  std::mt19937 random(1);
  const auto integers = [&](int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 9) - 4;
    return values;
  };
  for (const int bits : {2, 4, 8}) {
    for (const int64_t group_size : {16, 32}) {
      const std::vector<float> scales = integers(kCount * kDepth / group_size);
      const std::vector<float> offsets = integers(kCount * kDepth / group_size);
      std::vector<uint8_t> codes(kCount * kDepth * bits / 8);
      std::vector<float> weights;
      for (int64_t i = 0; i < kCount * kDepth; ++i) {
        const uint32_t code = random() % (1 << bits);
        codes[i * bits / 8] |= code << i * bits % 8;
        weights.push_back(static_cast<float>(code) * scales[i / group_size] +
                          offsets[i / group_size]);
      }
      for (const int lanes : {4, 8, 16}) {
        SCOPED_TRACE(testing::Message() << bits << " bits in " << lanes << " lanes");
        const PackedRows packed{codes.data(), scales.data(), offsets.data(), kCount,
                                kDepth,       group_size,    bits,           lanes};
        std::vector<float> decoded(weights.size());
        DecodeRows(packed, decoded.data());
        EXPECT_EQ(decoded, weights);
        for (const int64_t rows : {1, 6}) {
          const std::vector<float> x = integers(rows * kDepth);
          std::vector<float> expected(rows * (kCount + 1));
          std::vector<float> out = expected;
          for (int64_t i = 0; i < rows * kCount * kDepth; ++i) {
            const int64_t row = i / kDepth / kCount;
            expected[row * (kCount + 1) + i / kDepth % kCount] +=
                x[row * kDepth + i % kDepth] * weights[i % (kCount * kDepth)];
          }
          MultiplyByRows(x.data(), rows, packed, out.data(), kCount + 1);
          EXPECT_EQ(out, expected);
        }
      }
    }
  }
}

}  // namespace
}  // namespace gauntlet::cpu
