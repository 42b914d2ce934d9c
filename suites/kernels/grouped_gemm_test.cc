// Products with weights that a model has packed in groups, as MatMulNBits does.

#include <cmath>

#include "absl/strings/substitute.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

enum class Zeros : uint8_t { kNone, kPacked, kFloats };

struct Format {
  int bits = 4;
  int64_t group = 32;
  Zeros zeros = Zeros::kNone;
  int64_t depth = 0;
  int64_t columns = 21;
};

class GroupedGemmTest : public KernelTest {
 protected:
  // Scales are powers of two, so every weight and every sum is exact, and one wrong term shows.
  TextModelOptions Weights(DType dtype, const Format& format, const std::string& name = "") {
    const int64_t groups = (format.depth + format.group - 1) / format.group;
    std::vector<double> scales(format.columns * groups);
    for (double& scale : scales) scale = std::ldexp(1.0, static_cast<int>(RandomSize(-6, -4)));
    const int64_t zero_bytes = (groups * format.bits + 7) / 8;
    return {.initializers = {
                {"codes" + name,
                 Random({format.columns, groups, format.group * format.bits / 8}, 255, DType::kU8)},
                {"scales" + name, FromVector(dtype, {format.columns, groups}, scales)},
                {"zeros" + name, format.zeros == Zeros::kPacked
                                     ? Random({format.columns, zero_bytes}, 255, DType::kU8)
                                     : Integers({format.columns, groups}, 7, dtype)},
                {"bias" + name, Integers({format.columns}, 9, dtype)}}};
  }

  static std::string Node(const Format& format, const std::string& name = "",
                          bool has_bias = true) {
    return absl::Substitute(
        "y$0 = com.microsoft.MatMulNBits <K = $1, N = $2, bits = $3, block_size = $4> "
        "(x, codes$0, scales$0, $5, , $6)\n",
        name, format.depth, format.columns, format.bits, format.group,
        format.zeros == Zeros::kNone ? "\"\"" : "zeros" + name, has_bias ? "bias" + name : "\"\"");
  }

  // Of the kernels for few rows and for many.
  void Check(DType dtype, const Format& format) {
    SCOPED_TRACE(testing::Message() << DTypeName(dtype) << ", " << format.bits
                                    << " bits in groups of " << format.group);
    const auto run = [&](int64_t rows, bool has_bias) {
      Subject subject =
          Load(Typed(dtype, absl::StrCat("g (T[", rows, ",", format.depth, "] x) => (T[] y) {",
                                         Node(format, "", has_bias), "}")),
               Weights(dtype, format));
      ExpectExact(subject, {Integers({rows, format.depth}, 3, dtype)});
      return subject;
    };
    const bool has_mma = IsNative(dtype) && dtype != DType::kF32;
    ExpectPath(run(11, /*has_bias=*/true), has_mma ? "packed-gemm:mma" : "packed-gemm:f32");
    // cuBLASLt may round a sum to 16 bits before it adds the bias, and so round twice.
    ExpectKernel(run(33, /*has_bias=*/!has_mma), "decode_weights");
  }
};

// 17.25 times 128, so that a warp goes round its ring of loads, and the last threads have no
// weights.
TEST_F(GroupedGemmTest, FourBitsWithPackedZeros) {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32})
    Check(dtype, {.zeros = Zeros::kPacked, .depth = 2208});
}

// The 11 groups are padded to 12.
TEST_F(GroupedGemmTest, TwoGroupsToAThreadAndARaggedLastOne) {
  Check(DType::kF16, {.group = 16, .zeros = Zeros::kPacked, .depth = 170});
}

TEST_F(GroupedGemmTest, AGroupThatSpansWarpsWithTheMiddleZero) {
  Check(DType::kF16, {.group = 256, .depth = 512});
}

TEST_F(GroupedGemmTest, FloatZeros) {
  Check(DType::kF16, {.group = 64, .zeros = Zeros::kFloats, .depth = 192});
}

TEST_F(GroupedGemmTest, EightBits) {
  Check(DType::kBF16, {.bits = 8, .group = 16, .zeros = Zeros::kPacked, .depth = 176});
  Check(DType::kF32, {.bits = 8, .depth = 288});
}

TEST_F(GroupedGemmTest, TwoBits) {
  Check(DType::kF16, {.bits = 2, .zeros = Zeros::kPacked, .depth = 160});
}

// The last has another format, and stays apart. A CPU reads each where the file has it.
TEST_F(GroupedGemmTest, LayersOfOneInputAndFormatAreOneProduct) {
  const Format formats[] = {{.zeros = Zeros::kPacked, .depth = 96, .columns = 70},
                            {.zeros = Zeros::kPacked, .depth = 96, .columns = 5},
                            {.depth = 96, .columns = 9}};
  std::string nodes;
  TextModelOptions weights;
  for (int i = 0; i < 3; ++i) {
    nodes += Node(formats[i], absl::StrCat(i), /*has_bias=*/i == 1);
    weights.initializers.merge(Weights(DType::kF32, formats[i], absl::StrCat(i)).initializers);
  }
  Subject subject =
      Load("g (float[1,1,96] x) => (float[] y0, float[] y1, float[] y2) {" + nodes + "}", weights);
  ExpectExact(subject, {Integers({1, 1, 96}, 3)});
  EXPECT_EQ(HasPath(subject, "pass:merge-linears"), on_gpu());
}

}  // namespace
}  // namespace gauntlet
