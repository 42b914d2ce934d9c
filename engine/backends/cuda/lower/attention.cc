#include "engine/backends/cuda/lower/attention.h"

#include "absl/strings/str_cat.h"
#include "engine/base/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

constexpr int kThreads = 128;
// A thread's share of the output must fit in its registers.
constexpr int64_t kLargestHead = 256;

struct Tiles {
  int queries;
  int keys;
};
constexpr Tiles kF32Tiles = {16, 32};
constexpr Tiles kSmallestMmaTiles = {64, 16};

int64_t SharedBytes(DType dtype, Tiles tiles, int64_t key_size, int64_t value_size) {
  if (dtype == DType::kF32)
    return 4 * (tiles.queries * key_size + tiles.keys * ((key_size | 1) + value_size));
  const auto pitch = [](int64_t size) { return (size + 15) / 16 * 16 + 8; };
  return 2 * ((tiles.queries + tiles.keys) * pitch(key_size) + tiles.keys * pitch(value_size));
}

Tiles MmaTiles(const Target& target, const AttentionStep& step, const Bindings& hints) {
  const int64_t key_size = step.q.shape[3].constant();
  const int64_t value_size = step.v.shape[3].constant();
  const int64_t queries = Evaluate(step.q.shape[2], hints);
  const int64_t large_tiles = Evaluate(step.q.shape[0] * step.q.shape[1], hints) * (queries / 128);
  // Twice the queries per warp halve the reads of shared memory, if there are blocks to spare.
  const bool prefers_large =
      value_size <= 128 && large_tiles >= int64_t{4} * target.multiprocessors;
  for (const Tiles tiles : {Tiles{128, value_size <= 64 ? 64 : 32},
                            Tiles{64, value_size <= 128 ? 64 : 32}, Tiles{64, 32}}) {
    if ((tiles.queries == 64 || prefers_large) &&
        SharedBytes(step.q.dtype, tiles, key_size, value_size) <=
            target.architecture.shared_memory_per_block) {
      return tiles;
    }
  }
  return kSmallestMmaTiles;
}

std::string MaskType(const std::optional<View>& mask) {
  if (!mask) return "NoMask";
  if (mask->dtype == DType::kBool) return "BoolMask";
  return Is16BitFloat(mask->dtype) ? StrCat("NarrowMask<", FormatOf(mask->dtype), ">")
                                   : StrCat("WideMask<", StoredTypeOf(mask->dtype), ">");
}

std::string ArgumentsOf(const AttentionStep& step, Signature& signature) {
  std::string text = "{";
  const auto add = [&](std::string_view argument) { absl::StrAppend(&text, argument, ", "); };
  for (const View* view :
       {&step.q, &step.k, &step.v, &step.out, step.mask ? &*step.mask : nullptr}) {
    text += "{";
    if (view != nullptr) {
      add(signature.Pointer(*view));
      for (const Dim& stride : view->strides) add(signature.Int64(stride));
    }
    add("}");
  }
  for (const Dim& size : {step.q.shape[1], FloorDiv(step.q.shape[1], step.k.shape[1]),
                          step.q.shape[2], step.k.shape[2]}) {
    add(signature.Int32(size));
  }
  add(signature.Float(static_cast<float>(step.scale)));
  return StrCat(text, step.zero_empty_rows ? "true" : "false", "}");
}

}  // namespace

bool HasAttentionKernel(const Target& target, DType dtype, int64_t key_size, int64_t value_size) {
  if (dtype != DType::kF32 && dtype != DType::kF16 &&
      !(dtype == DType::kBF16 && target.architecture.bf16_mma))
    return false;
  return std::max(key_size, value_size) <= kLargestHead &&
         SharedBytes(dtype, dtype == DType::kF32 ? kF32Tiles : kSmallestMmaTiles, key_size,
                     value_size) <= target.architecture.shared_memory_per_block;
}

KernelLaunch LowerAttention(const Target& target, const AttentionStep& step,
                            const Bindings& hints) {
  const DType dtype = step.q.dtype;
  const bool is_f32 = dtype == DType::kF32;
  const int64_t key_size = step.q.shape[3].constant();
  const int64_t value_size = step.v.shape[3].constant();
  const Tiles tiles = is_f32 ? kF32Tiles : MmaTiles(target, step, hints);
  const bool mask_has_rows = step.mask && step.mask->strides[2] != 0;
  const std::string function =
      is_f32 ? StrCat("AttentionF32<", key_size, ", ", value_size, ", ", MaskType(step.mask), ">")
             : StrCat("AttentionMma<", FormatOf(dtype), ", ", key_size, ", ", value_size, ", ",
                      tiles.queries / 64, ", ", tiles.keys, ", ", MaskType(step.mask), ", ",
                      mask_has_rows ? "true" : "false", ">");
  Signature signature;
  const std::string body = StrCat("  ", function, "(", ArgumentsOf(step, signature), ");\n");
  const std::string name = is_f32 ? "attention_f32" : "attention_mma";
  return std::move(signature).Finish(
      name, name + ".cuh", body,
      step.q.shape[0] * step.q.shape[1] * CeilDiv(step.q.shape[2], tiles.queries), kThreads,
      SharedBytes(dtype, tiles, key_size, value_size));
}

}  // namespace gauntlet::cuda
