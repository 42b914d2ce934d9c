// What each attention kernel does with scores that are far apart, infinite or NaN.

#include <cmath>

#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

struct AttentionKernel {
  std::string name;
  DType dtype;
  int64_t heads, queries, keys;
};

constexpr int64_t kKeySize = 16;
constexpr int64_t kValueSize = 40;

class AttentionExtremesTest : public KernelTest,
                              public ::testing::WithParamInterface<AttentionKernel> {
 protected:
  // The scores `s` of q and k, whose own axes are [1, heads, rows, size], go through `softmax` to
  // become the weights `w`.
  Subject LoadAttention(std::string_view more_inputs, std::string_view softmax) {
    const AttentionKernel& kernel = GetParam();
    const std::string text = absl::StrCat(
        "g (T[1,H,M,16] q, T[1,H,N,16] k, T[1,H,N,40] v", more_inputs, ") => (T[] y) {",
        " t = Transpose <perm = [0, 1, 3, 2]> (k)  s = MatMul(q, t) ", softmax,
        " y = MatMul(w, v) }");
    return Load(Typed(kernel.dtype,
                      absl::StrReplaceAll(text, {{"H", absl::StrCat(kernel.heads)},
                                                 {",M,", absl::StrCat(",", kernel.queries, ",")},
                                                 {",N", absl::StrCat(",", kernel.keys)}})),
                {.initializers = {{"fill", Filled({}, -3, kernel.dtype)},
                                  {"zero", Filled({}, 0, kernel.dtype)}}});
  }

  std::vector<int64_t> ShapeOf(int64_t rows, int64_t size) const {
    return {1, GetParam().heads, rows, size};
  }
  std::vector<double> RandomValues(int64_t rows, int64_t size) {
    return ToVector<double>(Random(ShapeOf(rows, size), 0.5));
  }
  Tensor Of(const std::vector<double>& values, int64_t rows) const {
    return FromVector(GetParam().dtype, ShapeOf(rows, std::ssize(values) / rows / GetParam().heads),
                      values);
  }

  void Check(Subject& subject, const std::vector<Tensor>& inputs) {
    ExpectReference(subject, inputs, GetParam().dtype == DType::kF32 ? 1e-5 : 3e-3);
    const bool falls_back = GetParam().name == "wgmma" && !architecture().warpgroup_mma;
    if (on_gpu()) ExpectPath(subject, "attention:" + (falls_back ? "mma" : GetParam().name));
  }
};

// Key j is the bits of j, as 1 and -1, and a query is 128 times some key. That key then scores 256
// more than any other, and the weights overflow unless the peak is found wherever it lies.
TEST_P(AttentionExtremesTest, OneKeyTowersAboveTheRest) {
  const auto& [name, dtype, heads, queries, keys] = GetParam();
  std::vector<double> q;
  std::vector<double> k;
  const auto append = [](std::vector<double>& rows, int64_t number, double size) {
    for (int bit = 0; bit < kKeySize; ++bit)
      rows.push_back((number >> bit & 1) != 0 ? size : -size);
  };
  for (int64_t row = 0; row < heads * keys; ++row) append(k, row % keys, 1);
  for (int64_t row = 0; row < heads * queries; ++row) append(q, RandomSize(0, keys - 1), 128);
  Subject subject = LoadAttention("", "w = Softmax(s)");
  Check(subject, {Of(q, queries), Of(k, keys), Of(RandomValues(keys, kValueSize), keys)});
}

// One key past the middle gains 0 to 15 for a few queries. Over the peak of the keys before it, a
// weight of e^11 still fits in f16, and e^12 does not.
TEST_P(AttentionExtremesTest, ALaterKeyOutgrowsThePeakByEachMargin) {
  const auto& [name, dtype, heads, queries, keys] = GetParam();
  std::vector<double> q = ToVector<double>(Random(ShapeOf(queries, kKeySize), 0.1));
  std::vector<double> k = RandomValues(keys, kKeySize);
  for (int64_t row = 0; row < heads * queries; ++row)
    q[row * kKeySize] = static_cast<double>(row % 17 == 0 ? row / 17 % 16 : 0);
  for (int64_t row = 0; row < heads * keys; ++row)
    k[row * kKeySize] = row % keys == keys / 2 + 3 ? 1 : 0;
  Subject subject = LoadAttention("", "w = Softmax(s)");
  Check(subject, {Of(q, queries), Of(k, keys), Of(RandomValues(keys, kValueSize), keys)});
}

// Those leave no peak to measure the later scores from, which are all far below 0.
TEST_P(AttentionExtremesTest, TheFirstHalfOfTheKeysScoreMinusInfinity) {
  const auto& [name, dtype, heads, queries, keys] = GetParam();
  std::vector<double> q = RandomValues(queries, kKeySize);
  std::vector<double> k = RandomValues(keys, kKeySize);
  for (int64_t row = 0; row < heads * queries; ++row) q[row * kKeySize] = 1;
  for (int64_t row = 0; row < heads * keys; ++row)
    k[row * kKeySize] = row % keys < keys / 2 ? -INFINITY : -16;
  Subject subject = LoadAttention("", "w = Softmax(s)");
  Check(subject, {Of(q, queries), Of(k, keys), Of(RandomValues(keys, kValueSize), keys)});
}

// In the last head, one key is NaN, and about half of the queries keep it. Their weights are
// cleared, so they give zeros, but NaN in the two columns where a value is infinite.
TEST_P(AttentionExtremesTest, FilledScoresAndClearedNans) {
  const auto& [name, dtype, heads, queries, keys] = GetParam();
  const int64_t first_key = (heads - 1) * keys;
  std::vector<double> k = RandomValues(keys, kKeySize);
  k[(first_key + 9) * kKeySize] = NAN;
  std::vector<double> v = RandomValues(keys, kValueSize);
  v[first_key * kValueSize + 1] = v.back() = INFINITY;
  std::vector<double> keep = ToVector<double>(Random({queries, keys}, 1, DType::kBool));
  keep[9] = 1;
  Subject subject = LoadAttention(
      ", bool[1,M,N] keep",
      "m = Where(keep, s, fill)  p = Softmax(m)  bad = IsNaN(p)  w = Where(bad, zero, p)");
  Check(subject, {Of(RandomValues(queries, kKeySize), queries), Of(k, keys), Of(v, keys),
                  FromVector(DType::kBool, {1, queries, keys}, keep)});
}

// Unlike the Attention operator, a plain softmax makes NaN of a row that keeps no key.
TEST_P(AttentionExtremesTest, ARowOfMinusInfinitiesIsNan) {
  const auto& [name, dtype, heads, queries, keys] = GetParam();
  std::vector<double> bias = ToVector<double>(Random({queries, keys}));
  std::fill_n(bias.begin(), 2 * keys - 1, -INFINITY);
  Subject subject = LoadAttention(", T[1,M,N] bias", "m = Add(s, bias)  w = Softmax(m)");
  Check(subject,
        {Of(RandomValues(queries, kKeySize), queries), Of(RandomValues(keys, kKeySize), keys),
         Of(RandomValues(keys, kValueSize), keys), FromVector(dtype, {1, queries, keys}, bias)});
}

INSTANTIATE_TEST_SUITE_P(Kernels, AttentionExtremesTest,
                         ::testing::Values(AttentionKernel{"f32", DType::kF32, 2, 37, 45},
                                           AttentionKernel{"decoding", DType::kF16, 24, 2, 141},
                                           AttentionKernel{"mma", DType::kF16, 2, 150, 75},
                                           AttentionKernel{"wgmma", DType::kF16, 1, 515, 530}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace gauntlet
