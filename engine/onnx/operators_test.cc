// What ONNX's node tests leave out: older opsets, empty tensors, extremes and errors.

#include "engine/testing/shorthands.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using ::testing::HasSubstr;

// The inputs are called a, b, c and so on, and the output y.
std::string Apply(const std::string& lines, const std::vector<Tensor>& inputs, int opset = 24) {
  TextModelOptions options = {.opset = opset};
  for (char name = 'a'; const Tensor& input : inputs)
    options.initializers[std::string(1, name++)] = input;
  return Outputs("g () => (float[] y) { " + lines + " }", {}, options);
}

TEST(Operators, SoftmaxFlattensBeforeOpset13) {
  const Tensor zeros = Floats({1, 2, 2}, {0, 0, 0, 0});
  EXPECT_EQ(Apply("y = Softmax <axis = 1> (a)", {zeros}, 11), "f32[1,2,2] 0.25 0.25 0.25 0.25");
  EXPECT_EQ(Apply("y = Softmax <axis = 1> (a)", {zeros}, 13), "f32[1,2,2] 0.5 0.5 0.5 0.5");
}

TEST(Operators, OlderOpsetsHaveAttributesWhereNewerHaveInputs) {
  EXPECT_EQ(Apply("y = ReduceSum <axes = [0], keepdims = 0> (a)", {Counting({2, 2})}, 11),
            "f32[2] 4 6");
  EXPECT_EQ(Apply("z, y = Split <split = [1, 2]> (a)", {Counting({3})}, 11), "f32[2] 2 3");
  EXPECT_EQ(Apply("y = Unsqueeze <axes = [2, 0]> (a)", {Counting({2})}, 11), "f32[1,2,1] 1 2");
  EXPECT_EQ(Apply("y = ReduceL2 <axes = [0]> (a)", {Floats({2}, {3, 4})}, 11), "f32[1] 5");
  EXPECT_EQ(Apply("y = Selu <alpha = 1.0, gamma = 2.0> (a)", {Counting({1})}, 11), "f32[1] 2");
  EXPECT_EQ(Apply("y = Softsign(a)", {Counting({1})}, 11), "f32[1] 0.5");
}

TEST(Operators, BroadcastingAlongAnAxisIsRefusedRatherThanMisread) {
  for (const std::string op : {"Add", "Less", "Greater", "Pow"}) {
    EXPECT_THAT(Apply("y = " + op + " <broadcast = 1, axis = 0> (a, b)",
                      {Counting({2, 2}), Counting({2})}, 6),
                HasSubstr("broadcasting along an axis"))
        << op;
  }
}

// They are pooled an axis at a time. The windows hold rows 0-2 and 0-3 of columns 0-5 and 1-6.
TEST(Operators, LargeWindowsKeepThePaddingAndStrideOfEachAxis) {
  const std::string window =
      "<kernel_shape = [5, 7], strides = [1, 2], pads = [2, 1, 0, 0], ceil_mode = 1> (a)";
  EXPECT_EQ(Apply("y = MaxPool " + window, {Counting({1, 1, 4, 7})}), "f32[1,1,2,2] 20 21 27 28");
  EXPECT_EQ(Apply("y = AveragePool " + window, {Counting({1, 1, 4, 7})}),
            "f32[1,1,2,2] 10.5 11.5 14 15");
}

TEST(Operators, ABiasOfTheWrongLengthIsNamedWithBothShapes) {
  EXPECT_THAT(Apply("y = Conv(a, b, c)", {Counting({1, 1, 5}), Counting({4, 1, 2}), Counting({3})}),
              HasSubstr("of f32[3] does not have one value for each channel of f32[1,4,4]"));
}

TEST(Operators, NonZeroOfAScalarHasNoCoordinates) {
  EXPECT_EQ(Apply("y = NonZero(a)", {Floats({}, {3})}), "i64[0,1]");
  EXPECT_EQ(Apply("y = NonZero(a)", {Floats({}, {0})}), "i64[0,0]");
}

TEST(Operators, GroupNormalizationScalesByGroupBeforeOpset21) {
  const std::vector<Tensor> inputs = {Floats({1, 4}, {0, 2, 0, 4}), Floats({2}, {1, 3}),
                                      Floats({2}, {0, 1})};
  EXPECT_EQ(Apply("y = GroupNormalization <num_groups = 2, epsilon = 0.0> (a, b, c)", inputs, 18),
            "f32[1,4] -1 1 -2 4");
}

TEST(Operators, ReductionsOverNothingGiveTheirIdentity) {
  EXPECT_EQ(Apply("y = ReduceSum <keepdims = 0> (a, b)", {Counting({0, 3}), Longs({1}, {0})}),
            "f32[3] 0 0 0");
  EXPECT_EQ(Apply("y = ReduceSum(a, b)", {Counting({0, 0}), Longs({1}, {0})}), "f32[1,0]");
  EXPECT_EQ(Apply("y = MatMul(a, b)", {Counting({1, 0}), Counting({0, 2})}), "f32[1,2] 0 0");
}

TEST(Operators, AMeanOfFp16DoesNotOverflow) {
  EXPECT_EQ(Apply("y = ReduceMean(a)", {Typed(DType::kF16, {2}, {60000, 60000})}), "f16[1] 60000");
}

TEST(Operators, AnIndexOutOfRangeOnAnyAxisIsAnError) {
  EXPECT_THAT(Apply("y = Gather(a, b)", {Counting({3}), Longs({}, {3})}),
              HasSubstr("(Gather): index 3 is out of range for a size of 3"));
  EXPECT_THAT(Apply("y = GatherND(a, b)", {Counting({3, 2}), Longs({2}, {0, 2})}),
              HasSubstr("out of range"));
  EXPECT_THAT(Apply("y = ScatterElements <axis = 1> (a, b, c)",
                    {Counting({2, 2}), Longs({1, 1}, {-3}), Counting({1, 1})}),
              HasSubstr("out of range"));
}

TEST(Operators, AFullyMaskedRowOfAttentionIsZero) {
  const Tensor ones = Floats({1, 1, 2, 1}, {1, 1});
  EXPECT_EQ(Apply("y = Attention(a, a, a, b)", {ones, Typed(DType::kBool, {2, 2}, {1, 0, 0, 0})}),
            "f32[1,1,2,1] 1 0");
  for (const std::string cap : {"0.0", "2.0"}) {
    EXPECT_EQ(Apply("y = Attention <is_causal = 1, softcap = " + cap + "> (a, a, a, b)",
                    {ones, Typed(DType::kBool, {1, 2}, {0, 1})}),
              "f32[1,1,2,1] 0 1");
  }
}

TEST(Operators, IntegerProductsAreExactAndRequantizationSaturates) {
  const auto bytes = [](std::vector<int64_t> shape, const std::vector<double>& values) {
    return Typed(DType::kU8, std::move(shape), values);
  };
  EXPECT_EQ(Apply("y = MatMulInteger(a, b, c, d)",
                  {bytes({2, 2}, {255, 0, 3, 4}), bytes({2, 2}, {255, 1, 0, 2}), bytes({2}, {1, 3}),
                   bytes({2}, {0, 200})}),
            "i32[2,2] 64770 -50348 0 -198");
  EXPECT_EQ(Apply("y = QLinearMatMul(a, c, d, b, c, d, c, d)",
                  {Typed(DType::kI8, {2, 1}, {100, -100}), Typed(DType::kI8, {1, 1}, {2}),
                   Floats({}, {1}), Typed(DType::kI8, {}, {0})}),
            "i8[2,1] 127 -128");
  EXPECT_EQ(Apply("q, y, z = DynamicQuantizeLinear(a)", {Floats({2}, {0, 0})}), "f32[] 1");
}

TEST(Operators, ResizeTakesAScaleAsTheFractionThatWasMeant) {
  EXPECT_EQ(
      Apply(
          R"(y = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (a, , b))",
          {Counting({10}), Floats({1}, {0.7})}),
      "f32[7] 1 2 3 5 6 8 9");
}

TEST(Operators, EinsumBroadcastsItsEllipsisAndTakesTraces) {
  EXPECT_EQ(Apply(R"(y = Einsum <equation = "...i,...i"> (a, b))",
                  {Counting({2, 1, 2}), Counting({2, 2})}),
            "f32[2,2] 5 11 11 25");
  EXPECT_EQ(Apply(R"(y = Einsum <equation = "ii"> (a))", {Counting({2, 2})}), "f32[] 5");
  EXPECT_THAT(Apply(R"(y = Einsum <equation = "ij->k"> (a))", {Counting({2, 2})}),
              HasSubstr("one that no input has"));
}

TEST(Operators, ARecurrenceStopsAtEachRowsLength) {
  EXPECT_EQ(
      Apply(
          R"(y = RNN <hidden_size = 1, direction = "reverse", activations = ["Relu"]> (a, b, b, , c))",
          {Counting({2, 2, 1}), Floats({1, 1, 1}, {1}), Typed(DType::kI32, {2}, {2, 1})}),
      "f32[2,1,2,1] 4 2 3 0");
}

TEST(Operators, ScanFollowsItsAxesAndDirections) {
  EXPECT_EQ(
      Apply(
          R"(last, y = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
      scan_output_directions = [1], body = s (float[] sum, float[] x) => (float[] next, float[] out) { next = Add(sum, x) out = Identity(next) }> (a, b))",
          {Floats({2}, {0, 0}), Counting({2, 2})}),
      "f32[2,2] 3 2 7 4");
}

TEST(Operators, QueriesAreTheNewestEntriesOfACacheThatIsOutside) {
  // All scores are equal, so the one query gives the mean of the three values that are filled.
  EXPECT_EQ(Apply("y = Attention <is_causal = 1> (a, b, c, , , , d)",
                  {Floats({1, 1, 1, 1}, {0}), Counting({1, 1, 4, 1}), Counting({1, 1, 4, 1}),
                   Longs({1}, {3})}),
            "f32[1,1,1,1] 2");
}

TEST(Operators, AttentionCapsItsScoresBeforeItMasksThem) {
  const std::vector<Tensor> inputs = {Floats({1, 1, 1, 1}, {100}), Floats({1, 1}, {-50})};
  const std::string start = "z, , , y = Attention <softcap = 2.0, qk_matmul_output_mode = ";
  EXPECT_EQ(Apply(start + "1> (a, a, a, b)", inputs), "f32[1,1,1,1] 2");
  EXPECT_EQ(Apply(start + "2> (a, a, a, b)", inputs), "f32[1,1,1,1] -48");
}

TEST(Operators, AlignedCornersAreThoseOfTheRoundedLength) {
  EXPECT_EQ(
      Apply(
          R"(y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (a, , b))",
          {Counting({4}), Floats({1}, {0.6})}),
      "f32[2] 1 4");
}

TEST(Operators, MaxUnpoolCountsWithinItsOutputShape) {
  EXPECT_EQ(Apply("y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (a, b, c)",
                  {Floats({1, 1, 1, 1}, {7}), Longs({1, 1, 1, 1}, {4}), Longs({4}, {1, 1, 3, 3})}),
            "f32[1,1,3,3] 0 0 0 0 7 0 0 0 0");
}

TEST(Operators, ACutAtOneEndMayReachIntoThePaddingAtTheOther) {
  EXPECT_EQ(Apply("y = Pad(a, b)", {Counting({2}), Longs({2}, {-3, 4})}), "f32[3] 0 0 0");
  EXPECT_EQ(Apply("y = Pad(a, b)", {Counting({2}), Longs({2}, {2, -1})}), "f32[3] 0 0 1");
  EXPECT_THAT(Apply("y = Pad(a, b)", {Counting({2}), Longs({2}, {-3, 0})}),
              HasSubstr("is negative"));
}

TEST(Operators, WhatMatMulNBitsCannotReadIsRefused) {
  const auto with = [](const std::string& attribute, int64_t rows = 1) {
    return Apply(absl::StrCat("y = com.microsoft.MatMulNBits <K = 16, N = ", rows,
                              ", block_size = 16, ", attribute, "> (a, b, c)"),
                 {Floats({16}, std::vector<double>(16, 1)),
                  Typed(DType::kU8, {rows, 1, 8}, std::vector<double>(8 * rows, 0x99)),
                  Floats({rows}, std::vector<double>(rows, 2))});
  };
  EXPECT_EQ(with("weight_prepacked = 0"), "f32[1] 32");
  EXPECT_EQ(with("bits = 4", 0), "f32[0]");
  EXPECT_EQ(Apply("y = com.microsoft.MatMulNBits <K = 0, N = 2, block_size = 16> (a, b, a)",
                  {Counting({0}), Typed(DType::kU8, {2, 0, 8}, {})}),
            "f32[2] 0 0");
  EXPECT_THAT(with("weight_prepacked = 1"),
              HasSubstr("packed for one of ONNX Runtime's CUDA kernels"));
  EXPECT_THAT(with("novel = 1"), HasSubstr("the attribute 'novel' is not supported"));
}

TEST(Operators, WhatIsNewerThanLibonnxIsRefusedByNameAndNeverMalformed) {
  for (const auto& [lines, reason] : std::vector<std::pair<std::string, std::string>>{
           {R"(y = DequantizePacked <format = "gguf:q8_0", shape = [0]> (a))", "DequantizePacked"},
           {"y = Cast <to = 27> (a)", "float6e2m3"},
           {"y = Cast <to = 29> (a)", "the element type 29"}}) {
    const auto program =
        ProgramFromText("g () => (float[] y) <float a = {1}> {" + lines + "}", {.opset = 29});
    const absl::Status status =
        program.ok() ? RunReference(**program, {}).status() : program.status();
    EXPECT_TRUE(absl::IsUnimplemented(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr(reason));
  }
}

TEST(Operators, AWindowOfAttentionCameWithOpset25) {
  const std::vector<Tensor> inputs = {Floats({1, 1, 3, 1}, {0, 0, 0}), Counting({1, 1, 3, 1})};
  constexpr char kWindowed[] =
      "y = Attention <left_window_size = 1, right_window_size = 0> (a, a, b)";
  EXPECT_EQ(Apply(kWindowed, inputs, 25), "f32[1,1,3,1] 1 1.5 2.5");
  EXPECT_THAT(Apply(kWindowed, inputs, 24), HasSubstr("left_window_size"));
}

TEST(Operators, AScatteredMeanDoesNotOverflow) {
  const Tensor large = Longs({1}, {0x1p62});
  EXPECT_EQ(Apply(R"(m = ScatterElements <reduction = "mean"> (a, b, a) y = Sub(m, a))",
                  {large, Longs({1}, {0})}, 29),
            "i64[1] 0");
}

TEST(Operators, WhatGroupQueryAttentionCannotDoIsNamed) {
  const auto with = [](const std::string& attributes, int64_t lengths = 1) {
    return Apply("y = com.microsoft.GroupQueryAttention <kv_num_heads = 1, " + attributes +
                     "> (a, , , , , b, b)",
                 {Counting({1, 1, 6}), Tensor::Zeros(DType::kI32, {lengths}).value()});
  };
  EXPECT_EQ(with("num_heads = 1"), "f32[1,1,2] 5 6");
  EXPECT_THAT(with("num_heads = 1", 2), HasSubstr("one length for each of 1 sequences"));
  EXPECT_THAT(with("num_heads = 2"), HasSubstr("4 heads do not divide 6"));
  for (const char* attribute : {"novel = 1", "sliding_window_cache = 1",
                                "k_quant_type = \"PER_TENSOR\"", "local_window_size = 0"}) {
    const std::string text = attribute;
    EXPECT_THAT(with("num_heads = 1, " + text), HasSubstr(text.substr(0, text.find(' '))));
  }
}

}  // namespace
}  // namespace gauntlet
