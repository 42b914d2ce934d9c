#include <cmath>

#include "absl/strings/str_format.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

enum class Mask : uint8_t { kNone, kBoolByRow, kOddSequencesOnly, kAddedByKey, kAddedByRow };

struct Sizes {
  int64_t batch = 2;
  int64_t heads = 4;
  int64_t key_heads = 2;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  Mask mask = Mask::kNone;
  bool is_static = false;
};

// Three roundings of the type. The long sums of f32 take more.
double ToleranceOf(DType dtype) {
  if (dtype == DType::kF32) return 1e-5;
  return dtype == DType::kF16 ? 1.5e-3 : 1.2e-2;
}

class AttentionTest : public KernelTest {
 protected:
  // Column 0 of the keys is 1, so column 0 of a query shifts all its scores, which must change
  // nothing. At -16, a zero score from beyond the last key would take the whole row. At +16, the
  // weights overflow f16 unless the peak is subtracted.
  Tensor Queries(const Sizes& s, DType dtype) {
    std::vector<double> values =
        ToVector<double>(Random({s.batch, s.heads, s.queries, s.key_size}));
    for (size_t row = 0; row * s.key_size < values.size(); ++row)
      values[row * s.key_size] = (row % 2 == 0 ? -16 : 16) * std::sqrt(s.key_size);
    // It must spoil its own row alone, and not reach others through a tile's padding.
    if (s.mask == Mask::kNone) values[1] = NAN;
    return FromVector(dtype, {s.batch, s.heads, s.queries, s.key_size}, values);
  }

  // Later keys are longer, so that the peak keeps rising and earlier sums must be rescaled.
  Tensor Keys(const Sizes& s, DType dtype) {
    std::vector<double> values =
        ToVector<double>(Random({s.batch, s.key_heads, s.keys, s.key_size}));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double progress =
          static_cast<double>(i / s.key_size % s.keys) / static_cast<double>(s.keys);
      values[i] = i % s.key_size == 0 ? 1 : values[i] * (1 + 2 * progress);
    }
    return FromVector(dtype, {s.batch, s.key_heads, s.keys, s.key_size}, values);
  }

  // The first row keeps no key, and the second only the last.
  Tensor KeptKeys(const Sizes& s) {
    std::vector<int64_t> keep =
        ToVector<int64_t>(Random({s.batch, 1, s.queries, s.keys}, 1, DType::kBool));
    std::fill_n(keep.begin(), 2 * s.keys - 1, 0);
    keep[2 * s.keys - 1] = 1;
    return FromVector(DType::kBool, {s.batch, 1, s.queries, s.keys}, keep);
  }

  static Tensor KeysOfOddSequences(const Sizes& s) {
    std::vector<int64_t> keep(s.batch * s.keys);
    for (int64_t i = 0; i < std::ssize(keep); ++i) keep[i] = i / s.keys % 2;
    return FromVector(DType::kBool, {s.batch, 1, 1, s.keys}, keep);
  }

  void Check(DType dtype, const Sizes& s, std::string_view kernel) {
    std::vector inputs = {Queries(s, dtype), Keys(s, dtype),
                          Random({s.batch, s.key_heads, s.keys, s.value_size}, 1, dtype)};
    std::string_view mask;
    if (s.mask == Mask::kBoolByRow) {
      mask = ", bool[b,1,m,n] mask";
      inputs.push_back(KeptKeys(s));
    } else if (s.mask == Mask::kOddSequencesOnly) {
      mask = ", bool[b,1,1,n] mask";
      inputs.push_back(KeysOfOddSequences(s));
    } else if (s.mask == Mask::kAddedByKey) {
      mask = ", T[b,1,1,n] mask";
      inputs.push_back(Random({s.batch, 1, 1, s.keys}, 2, dtype));
    } else if (s.mask == Mask::kAddedByRow) {
      mask = ", T[b,1,m,n] mask";
      inputs.push_back(Random({s.batch, 1, s.queries, s.keys}, 2, dtype));
    }
    std::string text = absl::StrFormat(
        "g (T[b,%d,m,%d] q, T[b,%d,n,%d] k, T[b,%d,n,%d] v%s) => (T[] y) { y = Attention(q, k, "
        "v%s) }",
        s.heads, s.key_size, s.key_heads, s.key_size, s.key_heads, s.value_size, mask,
        mask.empty() ? "" : ", mask");
    if (s.is_static) {
      text = absl::StrReplaceAll(text, {{"[b", absl::StrCat("[", s.batch)},
                                        {",m", absl::StrCat(",", s.queries)},
                                        {",n", absl::StrCat(",", s.keys)}});
    }
    Subject subject = Load(Typed(dtype, text));
    ExpectReference(subject, inputs, ToleranceOf(dtype));
    if (IsNative(dtype)) ExpectPath(subject, absl::StrCat("attention:", kernel));
  }

  std::string_view LongKernel() const { return architecture().warpgroup_mma ? "wgmma" : "mma"; }
};

TEST_F(AttentionTest, F32) {
  Check(DType::kF32,
        {.queries = 37, .keys = 75, .key_size = 24, .value_size = 40, .mask = Mask::kBoolByRow},
        "f32");
}

TEST_F(AttentionTest, F32WithAnAddedMask) {
  Check(DType::kF32,
        {.queries = 17, .keys = 65, .key_size = 64, .value_size = 64, .mask = Mask::kAddedByKey},
        "f32");
}

TEST_F(AttentionTest, MmaInF16) {
  Check(DType::kF16,
        {.queries = 150, .keys = 201, .key_size = 72, .value_size = 40, .mask = Mask::kBoolByRow},
        "mma");
}

TEST_F(AttentionTest, MmaInBf16) {
  Check(DType::kBF16,
        {.queries = 70, .keys = 131, .key_size = 32, .value_size = 160, .mask = Mask::kAddedByKey},
        "mma");
}

TEST_F(AttentionTest, MmaWithWholeTilesAndLargeHeads) {
  Check(DType::kF16, {.batch = 1, .queries = 64, .keys = 64, .key_size = 136, .value_size = 136},
        "mma");
}

TEST_F(AttentionTest, F32WithWholeTiles) {
  Check(DType::kF32, {.queries = 32, .keys = 64, .key_size = 33, .value_size = 33}, "f32");
}

TEST_F(AttentionTest, DecodingWithFewerKeysThanWarps) {
  Check(DType::kF16, {.queries = 1, .keys = 8, .key_size = 33, .value_size = 65}, "decoding");
}

// A plain softmax makes NaN of a row that keeps no key. With no keys at all, the sum has no terms.
TEST_F(AttentionTest, APlainSoftmaxOverNoKeysGivesZeros) {
  for (const DType dtype : {DType::kF32, DType::kF16}) {
    Subject subject = Load(Typed(dtype, R"(
      g (T[1,2,m,16] q, T[1,2,n,16] k, T[1,2,n,16] v) => (T[] y) {
        t = Transpose <perm = [0, 1, 3, 2]> (k)  s = MatMul(q, t)  w = Softmax(s)  y = MatMul(w, v) })"));
    for (const int64_t queries : {1, 37}) {
      const Tensor q = Random({1, 2, queries, 16}, 1, dtype);
      const Tensor some = Random({1, 2, 5, 16}, 1, dtype);
      const Tensor none = Filled({1, 2, 0, 16}, 0, dtype);
      ExpectReference(subject, {q, some, some}, ToleranceOf(dtype));
      ExpectOutputs(subject, {q, none, none}, {Filled({1, 2, queries, 16}, 0, dtype)});
    }
    ExpectPath(subject, "pass:fuse-attention");
  }
}

// With so many tiles, each warp takes twice the queries.
TEST_F(AttentionTest, MmaWithLargeTiles) {
  Check(DType::kF16, {.batch = 75, .queries = 131, .keys = 70, .key_size = 8, .value_size = 8},
        "mma");
}

TEST_F(AttentionTest, DecodingInF32) {
  Check(DType::kF32, {.queries = 1, .keys = 397, .key_size = 40, .value_size = 72}, "decoding");
}

TEST_F(AttentionTest, DecodingInF16) {
  Check(DType::kF16,
        {.queries = 2, .keys = 397, .key_size = 160, .value_size = 136, .mask = Mask::kBoolByRow},
        "decoding");
}

// Twelve heads share their keys.
TEST_F(AttentionTest, DecodingInBf16ForLargeGroups) {
  Check(DType::kBF16,
        {.batch = 3,
         .heads = 24,
         .queries = 1,
         .keys = 150,
         .key_size = 72,
         .value_size = 128,
         .mask = Mask::kAddedByKey},
        "decoding");
}

// More blocks than the joining kernel takes at once. The first head's only row is NaN.
TEST_F(AttentionTest, DecodingOverManySplits) {
  Check(DType::kF32,
        {.batch = 1,
         .heads = 2,
         .key_heads = 1,
         .queries = 1,
         .keys = 2200,
         .key_size = 7,
         .value_size = 33},
        "decoding");
}

// With so many heads of keys, each warp takes several chunks, and rescales each row's sums between.
TEST_F(AttentionTest, DecodingWithSeveralChunksToAWarp) {
  Check(DType::kF16,
        {.batch = 40, .heads = 8, .queries = 2, .keys = 600, .key_size = 8, .value_size = 8},
        "decoding");
}

TEST_F(AttentionTest, MmaOverMoreSquaresThanAWarpHasLanes) {
  Check(DType::kF16,
        {.batch = 1,
         .heads = 1,
         .key_heads = 1,
         .queries = 9,
         .keys = 2200,
         .key_size = 8,
         .value_size = 8,
         .mask = Mask::kBoolByRow},
        "mma");
}

TEST_F(AttentionTest, LongWithLargeHeads) {
  Check(DType::kF16,
        {.batch = 1,
         .heads = 1,
         .key_heads = 1,
         .queries = 512,
         .keys = 515,
         .key_size = 200,
         .value_size = 136},
        LongKernel());
}

TEST_F(AttentionTest, LongInBf16WithTwoPanels) {
  Check(DType::kBF16,
        {.batch = 1,
         .heads = 2,
         .key_heads = 1,
         .queries = 530,
         .keys = 581,
         .key_size = 80,
         .value_size = 128},
        LongKernel());
}

TEST_F(AttentionTest, LongInF16WithAMask) {
  Check(DType::kF16,
        {.heads = 2,
         .queries = 515,
         .keys = 520,
         .key_size = 40,
         .value_size = 24,
         .mask = Mask::kBoolByRow},
        LongKernel());
}

// The rows of these masks start on vectors of 8 and of 2.
TEST_F(AttentionTest, MasksThatAreReadInVectors) {
  for (const int64_t keys : {136, 134}) {
    Check(DType::kF16,
          {.batch = 1,
           .queries = 70,
           .keys = keys,
           .key_size = 16,
           .value_size = 16,
           .mask = Mask::kAddedByRow,
           .is_static = true},
          "mma");
  }
  Check(DType::kF16,
        {.batch = 1,
         .queries = 70,
         .keys = 136,
         .key_size = 16,
         .value_size = 16,
         .mask = Mask::kBoolByRow,
         .is_static = true},
        "mma");
}

TEST_F(AttentionTest, ManyShortSequencesWithABias) {
  Check(DType::kF16,
        {.batch = architecture().warpgroup_mma ? 33 : 1,
         .queries = 129,
         .keys = 136,
         .key_size = 48,
         .value_size = 8,
         .mask = Mask::kAddedByRow,
         .is_static = true},
        LongKernel());
}

// A block then takes several tiles in turn, and its rings of shared memory wrap between them. The
// keys end with a whole tile, after which nothing more may be loaded.
TEST_F(AttentionTest, LongWithMoreTilesThanMultiprocessors) {
  Check(DType::kF16, {.batch = 12, .queries = 513, .keys = 512, .key_size = 8, .value_size = 8},
        LongKernel());
}

// Nothing may be loaded for a tile that keeps no key, or the block's next tile would receive it.
TEST_F(AttentionTest, ABlockGoesOnAfterAnEmptySequence) {
  Check(DType::kF16,
        {.batch = architecture().warpgroup_mma ? 40 : 2,
         .queries = 129,
         .keys = 136,
         .key_size = 48,
         .value_size = 8,
         .mask = Mask::kOddSequencesOnly,
         .is_static = true},
        LongKernel());
}

}  // namespace
}  // namespace gauntlet
