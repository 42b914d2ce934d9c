// What each attention kernel does with causality, windows, lengths, caps and the tiles of a mask.

#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/reference/run_reference.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

struct StructuredKernel {
  std::string name, path;
  DType dtype;
  int64_t heads, queries, keys;
};

constexpr int64_t kBatch = 2;
constexpr int64_t kSize = 8;

class AttentionStructureTest : public KernelTest,
                               public ::testing::WithParamInterface<StructuredKernel> {
 protected:
  int64_t queries() const { return GetParam().queries; }
  int64_t keys() const { return GetParam().keys; }

  Subject LoadAttention(std::string_view attributes, std::string_view more_inputs,
                        std::string_view more_operands) {
    return Load(Typed(GetParam().dtype,
                      absl::StrFormat("g (T[2,%d,m,8] q, T[2,1,n,8] k, T[2,1,n,8] v%s) => (T[] y) "
                                      "{ y = Attention <%s> (q, k, v%s) }",
                                      GetParam().heads, more_inputs, attributes, more_operands)),
                {.opset = 25});
  }

  // Scores are a few apart, so one key more or less shows in a long row too.
  std::vector<Tensor> RandomOperands() {
    const DType dtype = GetParam().dtype;
    return {Random({kBatch, GetParam().heads, queries(), kSize}, 2, dtype),
            Random({kBatch, 1, keys(), kSize}, 1, dtype),
            Random({kBatch, 1, keys(), kSize}, 1, dtype)};
  }

  void Spoil(std::vector<Tensor>& inputs, int64_t sequence, int64_t first_key, int64_t end) const {
    for (const int operand : {1, 2}) {
      std::vector<double> values = ToVector<double>(inputs[operand]);
      std::fill_n(values.begin() + (sequence * keys() + first_key) * kSize,
                  (end - first_key) * kSize, NAN);
      inputs[operand] = FromVector(GetParam().dtype, inputs[operand].shape(), values);
    }
  }

  // The results must be those of `clean`, though the kernel is given `inputs`.
  void Check(Subject& subject, const std::vector<Tensor>& inputs,
             const std::vector<Tensor>& clean) {
    const auto expected = RunReference(*subject.program, clean);
    ASSERT_TRUE(expected.ok()) << expected.status();
    ExpectOutputs(subject, inputs, *expected, GetParam().dtype == DType::kF32 ? 1e-5 : 1.5e-3);
    const bool falls_back = GetParam().path == "wgmma" && !architecture().warpgroup_mma;
    if (on_gpu()) ExpectPath(subject, "attention:" + (falls_back ? "mma" : GetParam().path));
  }

  static Tensor Lengths(int64_t first, int64_t second) {
    return FromVector(DType::kI64, {kBatch}, std::vector{first, second});
  }
};

// In the second sequence the first query comes before every key, and gives zeros.
TEST_P(AttentionStructureTest, CausalOverACacheWithNansPastItsLengths) {
  const std::vector<int64_t> lengths = {keys() - 3, queries() - 1};
  std::vector<Tensor> clean = RandomOperands();
  clean.push_back(Lengths(lengths[0], lengths[1]));
  std::vector<Tensor> inputs = clean;
  for (const int sequence : {0, 1}) Spoil(inputs, sequence, lengths[sequence], keys());
  Subject subject = LoadAttention("is_causal = 1", ", int64[2] lengths", ", , , , lengths");
  Check(subject, inputs, clean);
}

// The first sequence's queries come so late that its first tile of keys is never read.
TEST_P(AttentionStructureTest, AWindowWithASoftCap) {
  std::vector<Tensor> clean = RandomOperands();
  clean.push_back(Lengths(keys(), queries() + 5));
  std::vector<Tensor> inputs = clean;
  Spoil(inputs, 0, 0, 64);
  Subject subject = LoadAttention("left_window_size = 21, right_window_size = 2, softcap = 1.5",
                                  ", int64[2] lengths", ", , , , lengths");
  Check(subject, inputs, clean);
}

// With no window, most tiles are whole and need nothing but the cap.
TEST_P(AttentionStructureTest, ASoftCapAlone) {
  const std::vector<Tensor> inputs = RandomOperands();
  Subject subject = LoadAttention("softcap = 1.0", "", "");
  Check(subject, inputs, inputs);
}

// By squares of 64 keys, the first sequence has one that is whole, two that are empty, and one that
// lacks a single key; the rest is empty too, but for the last key. In the second, the last query
// masks every key alike, and so must still read them all.
TEST_P(AttentionStructureTest, EmptyAndWholeTilesOfAMask) {
  constexpr double kLowest = -65504;
  std::vector<double> mask(kBatch * queries() * keys(), kLowest);
  for (int64_t query = 0; query < queries(); ++query) {
    const auto row = mask.begin() + query * keys();
    std::fill_n(row, 64, 0);
    std::fill_n(row + 192, 64, 0);
    row[192 + query % 64] = kLowest;
    row[keys() - 1] = 3;
    if (query + 1 < queries()) std::fill_n(row + queries() * keys() + query, 9, 0);
  }
  std::vector<Tensor> clean = RandomOperands();
  // Beside so low a mask, f32 would round other scores.
  std::vector<double> q = ToVector<double>(clean[0]);
  for (int64_t head = GetParam().heads; head < kBatch * GetParam().heads; ++head)
    std::fill_n(q.begin() + ((head + 1) * queries() - 1) * kSize, kSize, 0);
  clean[0] = FromVector(GetParam().dtype, clean[0].shape(), q);
  clean.push_back(FromVector(GetParam().dtype, {kBatch, 1, queries(), keys()}, mask));
  std::vector<Tensor> inputs = clean;
  // The CPU skips only what lies before the first kept key and after the last.
  if (on_gpu()) Spoil(inputs, 0, 128, 192);
  Subject subject = LoadAttention("scale = 0.25", ", T[2,1,m,n] mask", ", mask");
  Check(subject, inputs, clean);
}

// The first sequence is padded at both ends, and the second keeps nothing.
TEST_P(AttentionStructureTest, PaddingIsSkipped) {
  std::vector<int64_t> keeps(kBatch * keys());
  std::fill(keeps.begin() + 70, keeps.begin() + 192, 1);
  std::vector<Tensor> clean = RandomOperands();
  clean.push_back(FromVector(DType::kBool, {kBatch, 1, 1, keys()}, keeps));
  std::vector<Tensor> inputs = clean;
  Spoil(inputs, 0, 0, 64);
  Spoil(inputs, 0, 192, keys());
  Spoil(inputs, 1, 0, keys());
  Subject subject = LoadAttention("scale = 0.25", ", bool[2,1,1,n] keeps", ", keeps");
  Check(subject, inputs, clean);
}

INSTANTIATE_TEST_SUITE_P(
    Kernels, AttentionStructureTest,
    ::testing::Values(StructuredKernel{"f32", "f32", DType::kF32, 1, 37, 270},
                      StructuredKernel{"decoding_f32", "decoding", DType::kF32, 3, 2, 270},
                      StructuredKernel{"decoding", "decoding", DType::kF16, 3, 4, 300},
                      StructuredKernel{"mma", "mma", DType::kF16, 2, 131, 270},
                      StructuredKernel{"wgmma", "wgmma", DType::kF16, 1, 515, 610}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace gauntlet
