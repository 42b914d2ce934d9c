#include "engine/backends/cuda/lower/decoding_attention.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/backends/cuda/lower/attention_arguments.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;

// With more queries, a tile of them is quicker.
constexpr int64_t kMostQueries = 8;
constexpr int64_t kMostQueriesInF32 = 4;
constexpr int64_t kWarpsThatFillAMultiprocessor = 16;
constexpr int64_t kMostSplits = 64;

// What one block takes. Registers bound its rows and keys, and shared memory its warps.
struct BlockShape {
  int64_t rows, keys, warps;
};

BlockShape BlockShapeOf(const AttentionStep& step) {
  const int64_t head = std::max(step.q.shape[3].constant(), step.v.shape[3].constant());
  const Dim group = FloorDiv(step.q.shape[1], step.k.shape[1]);
  const Dim& queries = step.q.shape[2];
  const int64_t rows = (group.is_constant() ? group.constant() : 1) *
                       (queries.is_constant() ? queries.constant() : 1);
  if (step.q.dtype == DType::kF32)
    return {std::clamp<int64_t>(rows, 1, head <= 128 ? 4 : 2), head <= 64 ? 16 : 4, 8};
  const int64_t taken = rows > 8 && head <= 128 ? 16 : 8;
  return {taken, 16, taken * head <= 1024 ? 8 : 4};
}

bool HasDenseRows(const View& f32) {
  for (int axis = 0; axis < 3; ++axis) {
    if (f32.shape[axis] != 1 && !IsMultipleOf(f32.strides[axis], 4)) return false;
  }
  return f32.strides[3] == 1 && IsMultipleOf(f32.offset, 4) && IsMultipleOf(f32.shape[3], 4);
}

}  // namespace

Method DecodingAttention(const Target& target, const AttentionStep& step) {
  const bool is_f32 = step.q.dtype == DType::kF32;
  const Shape& q = step.q.shape;
  const Dim& value_size = step.v.shape[3];
  const BlockShape block = BlockShapeOf(step);
  const Dim groups =
      q[0] * step.k.shape[1] * CeilDiv(FloorDiv(q[1], step.k.shape[1]) * q[2], block.rows);
  const Dim room = kWarpsThatFillAMultiprocessor / block.warps * target.multiprocessors;
  Dim keys = step.k.shape[2];
  if (step.band.has_lower() && step.band.has_upper())
    keys = Min(keys, step.band.upper - step.band.lower + q[2]);
  const Dim splits =
      Max(Min(Min(FloorDiv(room, Max(groups, 1)), CeilDiv(keys, block.keys * block.warps)),
              kMostSplits),
          1);
  const Dim joined_rows = q[0] * q[1] * q[2] * Min(splits - 1, 1);
  const Dim workspace_bytes = joined_rows * splits * (value_size + 2) * int64_t{sizeof(float)};

  const auto kernel = [&](std::string_view name, std::string_view header, std::string_view function,
                          const Dim& blocks, int64_t threads) {
    Signature s(Signature::Sizes::kApart);
    if (!is_f32 && block.rows == 8 && block.warps == 8) s.LeaveRoomFor(2);
    std::string body = DeclareArguments(step, s);
    const std::string workspace = s.Workspace("float", workspace_bytes);
    absl::StrAppend(&body, "  ", function, "(a, {", workspace, ", ", s.Int32(splits), "});\n");
    return std::move(s).Finish(name, header, body, blocks, static_cast<int>(threads));
  };
  const std::string_view format = FloatFormatOf(step.q.dtype);
  const bool is_dense = HasDenseRows(step.q) && HasDenseRows(step.k) && HasDenseRows(step.v);
  const std::string function =
      is_f32 ? StrCat("AttentionDecodingF32<", q[3], ", ", value_size, ", ", block.rows, ", ",
                      block.keys, ", ", block.warps, is_dense ? ", true, " : ", false, ")
             : StrCat("AttentionDecoding<", format, ", ", q[3], ", ", value_size, ", ",
                      block.rows / 8, ", ", block.keys, ", ", block.warps, ", ");
  Method method{.path = "attention:decoding",
                .kind = Method::Kind::kInOrder,
                .condition = LessEqual(q[2], is_f32 ? kMostQueriesInF32 : kMostQueries)};
  method.kernels.push_back(
      kernel("attention_decoding", is_f32 ? "attention_decoding_f32.cuh" : "attention_decoding.cuh",
             StrCat(function, MaskType(step), ">"), groups * splits, 32 * block.warps));
  if (joined_rows != 0) {
    method.kernels.push_back(kernel("join_splits", "attention_shares.cuh",
                                    StrCat("JoinSplits<", format, ", ", value_size, ">"),
                                    joined_rows, value_size.constant()));
  }
  return method;
}

}  // namespace gauntlet::cuda
