#include "engine/backends/cuda/lower/attention.h"

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/attention_arguments.h"
#include "engine/backends/cuda/lower/decoding_attention.h"
#include "engine/types/dtype.h"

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

Dim TilesOf(const AttentionStep& step, int queries) {
  return step.q.shape[0] * step.q.shape[1] * CeilDiv(step.q.shape[2], queries);
}

// A band with a lower edge starts its tiles anywhere.
std::string MaskTypeFor(const AttentionStep& step, int keys) {
  if (!step.mask || step.q.dtype == DType::kF32 || step.band.has_lower() ||
      step.mask->strides[3] != 1)
    return MaskType(step);
  const View& mask = *step.mask;
  const bool is_worth_trading = Is16BitFloat(mask.dtype) && mask.strides[2] != 0 && keys >= 32;
  for (const int64_t elements : {is_worth_trading ? 8 : 2, 2}) {
    bool is_aligned = IsMultipleOf(mask.offset, elements);
    for (int axis = 0; axis < 3; ++axis)
      is_aligned &= mask.shape[axis] == 1 || IsMultipleOf(mask.strides[axis], elements);
    if (is_aligned) return StrCat("InVectors<", MaskType(step), ", ", elements, ">");
  }
  return MaskType(step);
}

std::string MaskParameters(const AttentionStep& step, int keys) {
  return StrCat(MaskTypeFor(step, keys),
                step.mask && step.mask->strides[2] != 0 ? ", true" : ", false");
}

Method MethodOf(std::string path, std::vector<KernelLaunch> kernels, Candidates candidates,
                std::optional<Condition> condition = {}) {
  if (candidates == Candidates::kLikeliest) kernels.resize(1);
  return {.path = std::move(path),
          .kind = Method::Kind::kOneKernel,
          .kernels = std::move(kernels),
          .condition = std::move(condition)};
}

KernelLaunch TiledAttention(const AttentionStep& step, Tiles tiles) {
  const DType dtype = step.q.dtype;
  const bool is_f32 = dtype == DType::kF32;
  const int64_t key_size = step.q.shape[3].constant();
  const int64_t value_size = step.v.shape[3].constant();
  const std::string function =
      is_f32 ? StrCat("AttentionF32<", key_size, ", ", value_size, ", ", MaskType(step), ">")
             : StrCat("AttentionMma<", FormatOf(dtype), ", ", key_size, ", ", value_size, ", ",
                      tiles.queries / 64, ", ", tiles.keys, ", ", MaskParameters(step, tiles.keys),
                      ">");
  Signature signature(Signature::Sizes::kApart);
  const std::string body =
      DeclareArguments(step, signature, MaskTypeFor(step, tiles.keys)) + CallOf(function, {"a"});
  const std::string name = is_f32 ? "attention_f32" : "attention_mma";
  return std::move(signature).Finish(name, name + ".cuh", body, TilesOf(step, tiles.queries),
                                     kThreads, SharedBytes(dtype, tiles, key_size, value_size));
}

// Of the tilings that fit, the first is the likely quickest.
Method MmaMethod(const Target& target, const AttentionStep& step, const std::vector<Tiles>& tilings,
                 Candidates candidates, std::optional<Condition> condition = {}) {
  std::vector<KernelLaunch> kernels;
  for (const Tiles tiles : tilings) {
    KernelLaunch kernel = TiledAttention(step, tiles);
    if (kernel.shared_bytes <= target.architecture.shared_memory_per_block)
      kernels.push_back(std::move(kernel));
  }
  return MethodOf("attention:mma", std::move(kernels), candidates, std::move(condition));
}

std::vector<Method> MmaMethods(const Target& target, const AttentionStep& step,
                               Candidates candidates) {
  const int64_t value_size = step.v.shape[3].constant();
  if (value_size > 128) return {MmaMethod(target, step, {{64, 32}, kSmallestMmaTiles}, candidates)};
  // Twice the queries per warp halve the reads of shared memory, if there are blocks to spare.
  const Tiles large = {128, value_size <= 64 ? 64 : 32};
  const Condition has_blocks_to_spare = LessEqual(
      0, Min(TilesOf(step, 128) - int64_t{4} * target.multiprocessors, step.q.shape[2] - 128));
  Method for_many_blocks = MmaMethod(target, step, {large, {64, 64}, {64, 32}, kSmallestMmaTiles},
                                     candidates, has_blocks_to_spare);
  for_many_blocks.is_slow_to_compile = true;
  return {std::move(for_many_blocks),
          MmaMethod(target, step, {{64, 64}, {64, 32}, kSmallestMmaTiles, large}, candidates)};
}

bool HasTensorMap(const View& view) {
  for (int axis = 0; axis < 3; ++axis) {
    if (view.shape[axis] != 1 &&
        (view.strides[axis] == 0 || !IsPlainlyNonNegative(view.strides[axis])))
      return false;
  }
  return true;
}

struct Pipeline {
  int groups;  // of four warps, with 64 queries each
  int stages;
  bool takes_turns;
};

KernelLaunch WarpgroupAttention(const Target& target, const AttentionStep& step,
                                Pipeline pipeline) {
  constexpr int64_t kAlignmentAndBarrierBytes = 1024 + 256;
  const auto row_bytes = [](const View& view) {
    return CeilDiv(view.shape[3], kPanelColumns).constant() * kPanelColumns * 2;
  };
  // With larger heads, the sums leave no registers for more scores.
  const int keys = std::max(row_bytes(step.k), row_bytes(step.v)) <= 2 * 128 ? 128 : 64;
  const int queries = 64 * pipeline.groups;
  Signature signature(Signature::Sizes::kApart);
  std::string maps;
  for (const View* view : {&step.q, &step.k, &step.v})
    absl::StrAppend(&maps, signature.TensorMap(*view), ", ");
  std::string body = DeclareArguments(step, signature, MaskTypeFor(step, keys));
  const Dim tiles = TilesOf(step, queries);
  absl::StrAppend(&body, "  WarpgroupAttention<", FormatOf(step.q.dtype), ", ", step.q.shape[3],
                  ", ", step.v.shape[3], ", ", pipeline.groups, ", ", keys, ", ", pipeline.stages,
                  pipeline.takes_turns ? ", true, " : ", false, ", MaskParameters(step, keys),
                  ">(a).Run(", maps, signature.Int32(tiles), ");\n");
  const int64_t stage_bytes = keys * (row_bytes(step.k) + row_bytes(step.v));
  return std::move(signature).Finish(
      "attention_wgmma", "attention_wgmma.cuh", body, Min(tiles, target.multiprocessors),
      (pipeline.groups + 1) * 128,
      queries * row_bytes(step.q) + pipeline.stages * stage_bytes + kAlignmentAndBarrierBytes);
}

Method WarpgroupMethod(const Target& target, const AttentionStep& step, Candidates candidates) {
  const Dim& queries = step.q.shape[2];
  const Dim length = Min(queries, step.k.shape[2]);
  // It takes longer to compile and to start. Long sequences repay that, and so do many short ones
  // if every call has them.
  const Dim tiles = TilesOf(step, 128);
  const bool has_many_tiles = tiles.is_constant() && length.is_constant() &&
                              tiles.constant() >= int64_t{2} * target.multiprocessors &&
                              step.q.shape[3].constant() >= (step.mask ? 48 : 32);
  std::vector<Pipeline> pipelines = {{2, 2, true}, {2, 3, true}, {2, 2, false}};
  // A small head leaves the registers for a third warpgroup, unless a bias takes them, and its
  // softmax is most of the work.
  const bool wastes_rows = queries.is_constant() && CeilDiv(queries, 192).constant() * 192 * 7 >
                                                        CeilDiv(queries, 128).constant() * 128 * 8;
  if (step.v.shape[3].constant() <= 64 && step.q.shape[3].constant() <= 64)
    pipelines.insert(
        pipelines.begin() + (wastes_rows || (step.mask && step.mask->strides[2] != 0) ? 1 : 0),
        {3, 2, true});
  std::vector<KernelLaunch> kernels;
  for (const Pipeline pipeline : pipelines) {
    KernelLaunch kernel = WarpgroupAttention(target, step, pipeline);
    if (kernel.shared_bytes <= target.architecture.shared_memory_per_block)
      kernels.push_back(std::move(kernel));
  }
  Method method = MethodOf("attention:wgmma", std::move(kernels), candidates,
                           LessEqual(has_many_tiles ? 128 : 512, length));
  method.is_slow_to_compile = true;
  return method;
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

std::vector<Method> LowerAttention(const Target& target, const AttentionStep& step,
                                   Candidates candidates) {
  std::vector<Method> methods = {DecodingAttention(target, step)};
  if (step.q.dtype == DType::kF32) {
    methods.push_back(MethodOf("attention:f32", {TiledAttention(step, kF32Tiles)}, candidates));
    return FirstThatServes(std::move(methods));
  }
  if (target.architecture.warpgroup_mma && HasTensorMap(step.q) && HasTensorMap(step.k) &&
      HasTensorMap(step.v))
    methods.push_back(WarpgroupMethod(target, step, candidates));
  for (Method& method : MmaMethods(target, step, candidates)) methods.push_back(std::move(method));
  return FirstThatServes(std::move(methods));
}

}  // namespace gauntlet::cuda
