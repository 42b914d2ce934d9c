// Sizes here are large enough to be cut into tiles and shared among threads, with uneven ends.

#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "absl/strings/str_format.h"
#include "engine/backends/cpu/cpu_test_util.h"
#include "engine/backends/cpu/index_program.h"
#include "engine/backends/cpu/vector_math.h"
#include "engine/base/elements.h"
#include "engine/compare/compare.h"
#include "engine/testing/onnx_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet::cpu {
namespace {

TEST(Cpu, MultipliesTilesOfEveryLayout) {
  for (const char* flags : {"transA = 0", "transA = 1", "transB = 1", "transA = 1, transB = 1"}) {
    const bool a = std::strstr(flags, "A = 1") != nullptr;
    const bool b = std::strstr(flags, "B = 1") != nullptr;
    ExpectRight(
        std::string("g (float[?,?] a, float[?,?] b) => (float[] y) { y = Gemm<") + flags +
            ">(a, b) }",
        {a ? Random({531, 131}) : Random({131, 531}), b ? Random({173, 531}) : Random({531, 173})},
        "blas:f32");
  }
  ExpectRight("g (double[3,1,150,190] a, double[2,190,140] b) => (double[] y) { y = MatMul(a, b) }",
              {Random({3, 1, 150, 190}, DType::kF64), Random({2, 190, 140}, DType::kF64)},
              "gemm:f64");
  ExpectRight("g (float[1,300] a, float[300,2001] b) => (float[] y) { y = MatMul(a, b) }",
              {Random({1, 300}), Random({300, 2001})}, "blas:f32");
}

TEST(Cpu, InterpretsTilesOfRowsAndOfLines) {
  for (const std::vector<int64_t>& shape : {std::vector<int64_t>{701, 67}, {11, 5003}}) {
    ExpectRight(R"(g (float[r,c] x, float[c] w) => (float[] y, float[] z) {
        n = LayerNormalization(x, w, w)  y = Softmax(n)  t = Transpose(x)  z = Gelu(t) })",
                {Random(shape), Random({shape[1]})}, "fused:reduction");
  }
}

TEST(Cpu, ReducesDownColumnsAndOverWindows) {
  for (const char* reduce : {"ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"}) {
    for (const DType dtype : {DType::kF32, DType::kF64, DType::kI32, DType::kI64}) {
      const char* type = dtype == DType::kF32   ? "float"
                         : dtype == DType::kF64 ? "double"
                         : dtype == DType::kI32 ? "int32"
                                                : "int64";
      ExpectRight(
          absl::StrFormat("g (%s[3,29,701] x) => (%s[] y) <int64[1] a = {1}> { y = %s(x, a) }",
                          type, type, reduce),
          {RandomTensor(dtype, {3, 29, 701}, 1, 2)}, "fused:reduction");
    }
  }
  ExpectRight(R"(g (float[2,23,19,40] x) => (float[] y, float[] z) {
      t = Transpose<perm = [0,3,1,2]>(x)
      y = MaxPool<kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]>(t)
      z = AveragePool<kernel_shape = [2,5], pads = [1,2,0,2]>(t) })",
              {Random({2, 23, 19, 40})}, "fused:reduction");
}

TEST(Cpu, WritesOutShortReductionsOfGatheredRows) {
  ExpectRight(R"(g (float[50,5] table, int64[900] at) => (float[] y) {
      rows = Gather(table, at)  y = Softmax(rows) })",
              {Random({50, 5}), RandomTensor(DType::kI64, {900}, 1, 49)}, "fused:reduction");
}

TEST(Cpu, GathersAlongLines) {
  ExpectRight(
      R"(g (float[3,700,9] x, int64[3,800,9] at, float[5,600] table, int64[2100] which) => (float[] y, float[] z) {
      y = GatherElements<axis = 1>(x, at)  z = Gather<axis = 1>(table, which) })",
      {Random({3, 700, 9}), RandomTensor(DType::kI64, {3, 800, 9}, 1, 699), Random({5, 600}),
       RandomTensor(DType::kI64, {2100}, 1, 599)},
      "fused:elementwise");
}

// Such indices are linear only in pieces.
TEST(Cpu, FollowsIndicesThatDivideAndClamp) {
  ExpectRight(R"(g (float[35,66] x, float[66] w) => (float[] y, float[] z)
      <int64[2] s = {30, 77}, int64[4] p = {3, 9, 2, 11}, int64[1] last = {-1}, int64[1] end = {-9999}> {
      a = Mul(x, w)  t = Transpose(a)  r = Reshape(t, s)  y = Slice(r, last, end, last, last)
      z = Pad<mode = "edge">(a, p) })",
              {Random({35, 66}), Random({66})}, "fused:elementwise");
}

TEST(IndexProgram, PiecesAgreeWithEachPoint) {
  const Dim i = LoopVariable(0);
  for (const Dim& index : {FloorDiv(3 * i + 1, 7) * 5 + i, FloorDiv(40 - i, 6), FloorDiv(8 * i, 4),
                           Min(2 * i, 30 - i), Max(i - 9, 0), Mod(i, 5) * FloorDiv(i, 3), i * i}) {
    const IndexProgram program(index, {}, 1);
    for (int64_t first = 0; first < 40; ++first) {
      const IndexProgram::Piece piece = program.PieceAlong(0, &first);
      ASSERT_GE(piece.length, 1);
      for (int64_t k = 0, at = first; k < std::min<int64_t>(piece.length, 40); ++k, ++at)
        ASSERT_EQ(piece.first + k * piece.stride, program.Evaluate(&at));
    }
  }
  const int64_t five = 5;
  EXPECT_EQ(IndexProgram(FloorDiv(i, 8) + i, {}, 1).PieceAlong(0, &five).length, 3);
}

TEST(Cpu, CastsAnyFloatToBytes) {
  const std::vector<float> values = {-0.9F,          127.9F,    128,   -129,    300,
                                     0x1.fffffep30F, 3e9F,      -3e9F, 0x1p63F, -0x1p63F,
                                     INFINITY,       -INFINITY, NAN};
  ExpectRight("g (float[n] x) => (int8[] y, uint8[] z) { y = Cast<to = 3>(x) z = Cast<to = 2>(x) }",
              {FromVector(DType::kF32, {std::ssize(values)}, values)}, "fused:elementwise");
}

TEST(VectorMath, ErfAndTanhAreWithinAFewPlaces) {
  std::vector<float> x = {0, INFINITY, -INFINITY, 1e-30F, 3e38F};
  for (int i = -4000; i < 4000; ++i) x.push_back(static_cast<float>(i) / 701);
  std::vector<float> y(x.size());
  for (const ScalarFn fn : {ScalarFn::kErf, ScalarFn::kTanh}) {
    ApplyToFloats(fn, x.data(), nullptr, y.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const double exact = fn == ScalarFn::kErf ? std::erf(double{x[i]}) : std::tanh(double{x[i]});
      ASSERT_NEAR(y[i], exact, 4e-7 * std::abs(exact)) << x[i];
    }
    y[0] = NAN;
    ApplyToFloats(fn, y.data(), nullptr, y.data(), 1);
    EXPECT_TRUE(std::isnan(y[0]));
  }
}

TEST(VectorMath, ExtremesPassOnNanOfEitherSign) {
  for (const ScalarFn fn : {ScalarFn::kMin, ScalarFn::kMax}) {
    std::vector<float> values(70, -2);
    values[33] = -3;
    EXPECT_EQ(CombineFloats(fn, values.data(), 70), fn == ScalarFn::kMin ? -3 : -2);
    EXPECT_EQ(CombineFloats(fn, values.data(), 0), fn == ScalarFn::kMin ? INFINITY : -INFINITY);
    for (const float nan : {NAN, -NAN}) {
      values[20] = nan;
      EXPECT_TRUE(std::isnan(CombineFloats(fn, values.data(), 70)));
    }
  }
}

TEST(Cpu, AttendsWithAnyMaskAndLayout) {
  const Tensor q = Random({2, 4, 70, 8});
  for (const char* mask : {"float", "bool"}) {
    for (int64_t keys : {1, 3, 45}) {
      ExpectRight(std::string("g (float[2,4,70,8] q, float[2,2,n,8] k, float[2,2,n,5] v, ") + mask +
                      "[70,n] m) => (float[] y) { y = Attention(q, k, v, m) }",
                  {q, Random({2, 2, keys, 8}), Random({2, 2, keys, 5}),
                   Random({70, keys}, mask[0] == 'f' ? DType::kF32 : DType::kBool)},
                  "attention:blas");
    }
  }
  // Keys by columns, and values that no matrix layout describes.
  ExpectRight(R"(g (float[2,4,70,8] q, float[2,4,8,33] a, float[2,33,6,4] b) => (float[] y) {
      k = Transpose<perm = [0,1,3,2]>(a)  v = Transpose<perm = [0,3,1,2]>(b)
      y = Attention<is_causal = 1>(q, k, v) })",
              {q, Random({2, 4, 8, 33}), Random({2, 33, 6, 4})}, "attention:blas");
}

TEST(Cpu, CallersShareTheThreads) {
  const auto program = ProgramFromText(R"(g (float[r,96] x, float[96,200] w) => (float[] y) {
      t = MatMul(x, w)  y = Softmax(t) })")
                           .value();
  const CompiledModel model = Compile(program, 4);
  std::vector<std::jthread> callers(12);
  for (int64_t rows = 200; std::jthread& caller : callers) {
    caller = std::jthread([&, inputs = std::vector{Random({rows++, 96}), Random({96, 200})}] {
      const std::vector<Tensor> alone = Compile(program, 1).NewContext().Run(inputs).value();
      Context context = model.NewContext();
      for (int i = 0; i < 5; ++i)
        EXPECT_EQ(FirstDifference(context.Run(inputs).value(), alone), std::nullopt);
    });
  }
}

TEST(Cpu, AnyThreadReportsAnIndexOutOfRange) {
  const auto program =
      ProgramFromText("g (float[9,64] x, int64[n] i) => (float[] y) { y = Gather(x, i) }").value();
  std::vector<int64_t> indices(5000);
  indices[4321] = 9;
  const std::vector inputs = {Random({9, 64}), FromVector(DType::kI64, {5000}, indices)};
  EXPECT_TRUE(absl::IsInvalidArgument(Compile(program, 4).NewContext().Run(inputs).status()));
}

TEST(Cpu, GoesOnAfterACallThatIsTooLarge) {
  const auto program =
      ProgramFromText("g (float[1] x, int64[1] n) => (float[] y) { y = Expand(x, n) }").value();
  const auto call = [](Context& context, int64_t count) {
    return context.Run({{Random({1}), FromVector<int64_t>(DType::kI64, {1}, {count})}});
  };
  Context context = Compile(program, 2).NewContext();
  for (int round = 0; round < 2; ++round) {
    const absl::Status status = call(context, int64_t{1} << 40).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_NE(status.message().find("the limit is 512 GiB"), std::string::npos) << status;
    for (int64_t count : {3, 5}) EXPECT_EQ(call(context, count).value()[0].size(), count);
  }
}

TEST(VectorMath, HalvesConvertAsSingleElementsDo) {
  std::vector<uint16_t> codes(65536 + 3);
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<float> values(codes.size());
  std::vector<float> expected(codes.size());
  ReadFloats(DType::kF16, codes.data(), 1, std::ssize(codes), values.data());
  ReadElements(DType::kF16, codes.data(), 1, std::ssize(codes), expected.data());
  std::mt19937 random(1);
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_TRUE(values[i] == expected[i] || (values[i] != values[i] && expected[i] != expected[i]));
    // Half of them lie midway between two codes.
    values[i] = std::bit_cast<float>(
        std::bit_cast<uint32_t>(values[i]) +
        (random() % 2 == 0 ? 0x1000U : uint32_t{0x1FFF} & static_cast<uint32_t>(random())));
  }
  std::vector<uint16_t> expected_codes(codes.size());
  WriteFloats(DType::kF16, values.data(), std::ssize(codes), codes.data(), 1);
  WriteElements(DType::kF16, values.data(), std::ssize(codes), expected_codes.data(), 1);
  EXPECT_EQ(codes, expected_codes);
}

}  // namespace
}  // namespace gauntlet::cpu
