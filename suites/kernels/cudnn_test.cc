// What cuDNN runs together with a convolution, and how its engines are chosen.

#include <cmath>

#include "absl/strings/str_join.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

class CudnnTest : public KernelTest {
 protected:
  struct Form {
    DType dtype = DType::kF32;
    Layout layout = Layout::kChannelsFirst;
    std::vector<int64_t> places = {5, 7};
    int64_t channels = 13, filters = 7;
  };

  static std::vector<int64_t> ShapeOf(int64_t first, int64_t second, std::vector<int64_t> rest) {
    rest.insert(rest.begin(), {first, second});
    return rest;
  }

  // In `body`, Conv(x, w, b) has the shape of r.
  Subject LoadLayer(std::string_view body, const Form& form) {
    const std::string places = absl::StrJoin(form.places, ",");
    Options laid_out = options();
    laid_out.layout = form.layout;
    const std::vector<int64_t> filter =
        ShapeOf(form.filters, form.channels, std::vector<int64_t>(form.places.size(), 3));
    return Load(
        Typed(form.dtype,
              absl::StrCat("g (T[n,", form.channels, ",", places, "] x, T[n,", form.filters, ",",
                           places, "] r) => (T[] y) { ", body, " }")),
        {.initializers = {{"w", Integers(filter, 1, form.dtype)},
                          {"v", Integers({form.filters, form.filters, 3, 1}, 1, form.dtype)},
                          {"b", Integers({form.filters}, 9, form.dtype)}}},
        laid_out);
  }

  std::vector<Tensor> InputsOf(const Form& form, int64_t batch = 2) {
    return {Integers(ShapeOf(batch, form.channels, form.places), 1, form.dtype),
            Integers(ShapeOf(batch, form.filters, form.places), 9, form.dtype)};
  }

  Subject Checked(std::string_view body, const Form& form) {
    Subject subject = LoadLayer(body, form);
    ExpectExact(subject, InputsOf(form));
    return subject;
  }

  void ExpectOneCall(std::string_view body) {
    SCOPED_TRACE(body);
    const Subject subject = Checked(body, {});
    if (!on_gpu()) return;
    ExpectPath(subject, "cudnn:nchw+epilogue");
    EXPECT_FALSE(HasPath(subject, "kernel:"));
  }

  void ExpectNoEpilogue(std::string_view body, const Form& form) {
    SCOPED_TRACE(body);
    EXPECT_FALSE(HasPath(Checked(body, form), "cudnn:nchw+epilogue"));
  }
};

constexpr char kConv[] = R"(c = Conv <auto_pad = "SAME_UPPER"> (x, w, b) )";

std::string Then(std::string_view rest) { return absl::StrCat(kConv, rest); }

TEST_F(CudnnTest, ABiasAResidualAndAReluTakeOneCall) {
  for (const char* rest : {"y = Identity(c)", "y = Relu(c)", "y = Add(c, r)",
                           "s = Add(c, r)  y = Relu(s)", "s = Add(r, c)  y = Relu(s)"})
    ExpectOneCall(Then(rest));
}

// A residual block. The pool stands between it and y, whose channels are always first.
TEST_F(CudnnTest, AnEpilogueInEachTypeAndLayout) {
  const std::string body = Then(R"(a = Relu(c)  d = Conv <pads = [1, 0, 1, 0]> (a, v, b)
      s = Add(d, a)  t = Relu(s)  y = MaxPool <kernel_shape = [2, 2]> (t))");
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
      SCOPED_TRACE(DTypeName(dtype));
      const Subject subject = Checked(body, {dtype, layout, {5, 7}, 8, 8});
      if (!IsNative(dtype)) continue;
      ExpectPath(subject, layout == Layout::kChannelsLast ? "cudnn:channels-last+epilogue"
                                                          : "cudnn:nchw+epilogue");
    }
  }
}

// So a model in fp32 computes with dtype=fp16. cuDNN gains nothing from an epilogue of mixed types.
TEST_F(CudnnTest, AnF32BiasAfterAnF16ConvolutionStaysAKernel) {
  ExpectNoEpilogue(R"(h = Cast <to = 10> (x)  f = Cast <to = 10> (w)
      c = Conv <auto_pad = "SAME_UPPER"> (h, f)  d = Cast <to = 1> (c)
      axes = Constant <value_ints = [1, 2]> ()  e = Unsqueeze(b, axes)  y = Add(d, e))",
                   {});
}

// The interpreted library has no engine for the second, so a kernel follows it.
TEST_F(CudnnTest, AnEpilogueInOneAxisAndInThree) {
  for (const std::vector<int64_t>& places : {std::vector<int64_t>{11}, {3, 4, 5}}) {
    const Subject subject = Checked(Then("s = Add(c, r)  y = Relu(s)"), {.places = places});
    if (on_gpu()) ExpectPath(subject, "cudnn:nchw+epilogue");
    if (is_interpreted()) {
      EXPECT_EQ(HasPath(subject, "kernel:"), places.size() == 3);
    }
  }
}

// There are as many columns as channels, so the sizes alone do not tell a bias.
TEST_F(CudnnTest, OtherWorkStaysAKernel) {
  ExpectNoEpilogue(R"(c = Conv <auto_pad = "SAME_UPPER"> (x, w)  y = Add(c, b))", {});
  for (const char* rest :
       {"y = Abs(c)", "y = Sub(c, r)", "y = Add(c, c)", "a = Relu(c)  y = Add(a, r)",
        "s = Add(c, r)  y = Add(s, r)", "s = Add(c, b)  y = Relu(s)"})
    ExpectNoEpilogue(Then(rest), {});
  ExpectNoEpilogue(Then("t = Transpose <perm = [0, 1, 3, 2]> (r)  y = Add(c, t)"),
                   {.places = {7, 7}});
}

TEST_F(CudnnTest, TheReluKeepsANan) {
  Subject subject = LoadLayer(Then("s = Add(c, r)  y = Relu(s)"), {});
  const Tensor nans = Filled({2, 7, 5, 7}, NAN);
  ExpectOutputs(subject, {InputsOf({})[0], nans}, {nans});
  ExpectOutputs(subject, {Filled({2, 13, 5, 7}, NAN), InputsOf({})[1]}, {nans});
}

// Each image has an odd number of elements, so the second starts off a vector's boundary.
TEST_F(CudnnTest, OperandsThatStartWithinABuffer) {
  for (const DType dtype : {DType::kF32, DType::kF16}) {
    Subject subject = LoadLayer(R"(from = Constant <value_ints = [1]> ()
        to = Constant <value_ints = [99]> ()  p = Slice(x, from, to)  q = Slice(r, from, to)
        c = Conv <auto_pad = "SAME_UPPER"> (p, w, b)  y = Add(c, q))",
                                {dtype});
    ExpectExact(subject, InputsOf({dtype}, 3));
    if (on_gpu()) ExpectPath(subject, "cudnn:nchw+epilogue");
  }
}

TEST_F(CudnnTest, AnEmptyBatch) {
  Subject subject = LoadLayer(Then("y = Relu(c)"), {});
  ExpectExact(subject, InputsOf({}));
  ExpectExact(subject, InputsOf({}, 0));
}

// The sizes fall, so the ninth can borrow the engine of the eighth.
TEST_F(CudnnTest, ALayerWithManySizesStopsAskingTheHeuristic) {
  const Form form{.places = {2, 3}};
  Subject subject = LoadLayer(Then("y = Relu(c)"), form);
  for (int64_t batch = 20; batch > 12; --batch) ExpectExact(subject, InputsOf(form, batch));
  EXPECT_FALSE(HasPath(subject, "cudnn:borrowed"));
  ExpectExact(subject, InputsOf(form, 12));
  EXPECT_EQ(HasPath(subject, "cudnn:borrowed"), on_gpu() && can_run());
}

// 2^24 + 1 tells f64 from f32.
TEST_F(CudnnTest, DoublesInBothDirections) {
  for (const char* node : {"Conv", "ConvTranspose <strides = [2, 2]>"}) {
    Subject subject =
        Load(absl::StrCat("g (double[n,3,6,5] x) => (double[] y) { y = ", node, "(x, w) }"),
             {.initializers = {{"w", Integers({3, 3, 3, 3}, 1, DType::kF64)}}});
    ExpectExact(subject, {Filled({2, 3, 6, 5}, (1 << 24) + 1, DType::kF64)});
    if (on_gpu()) ExpectPath(subject, "cudnn:");
  }
}

}  // namespace
}  // namespace gauntlet
