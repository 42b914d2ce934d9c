// What the compiler hands to a back end: steps over buffers. It knows nothing of the IR.

#ifndef ENGINE_PLAN_PLAN_H_
#define ENGINE_PLAN_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/base/scaling.h"
#include "engine/plan/kernel.h"
#include "engine/shape/band.h"
#include "engine/shape/guard.h"

namespace gauntlet {

// Every buffer starts on a multiple of this, and may be read up to the next one.
inline constexpr int64_t kBufferAlignment = 256;

struct Buffer {
  enum class Kind : uint8_t { kInput, kOutput, kWeight, kTemporary };
  Kind kind = Kind::kTemporary;
  int index = 0;  // among the inputs, outputs or weights
  DType dtype = DType::kF32;
  Shape shape;
};

// Offsets and strides count elements. The stride of an axis of size 1 means nothing.
struct View {
  BufferId buffer = 0;
  DType dtype = DType::kF32;
  Dim offset;
  Shape shape;
  Shape strides;
};

// out [batch.., M, N] = activation(a [batch.., M, K] * b [batch.., K, N] + bias [N]). `a` and `b`
// have a stride of 1 along one of their last two axes. `out` is contiguous. With
// Capabilities::writes_strided_rows and no batch, its rows may lie apart.
struct GemmStep {
  View a, b, out;
  std::optional<View> bias;
  ScalarFn activation = ScalarFn::kIdentity;
  bool allow_tf32 = false;
  Scaling scaling = Scaling::kNone;
  std::optional<View> a_scales, b_scales;
};

// out [M, N] = x [M, K] * dequantized(codes [N, K])^T + bias, all contiguous. `scratch` has room
// for the dequantized matrix, which is the faster way with many rows. It is empty with
// Capabilities::decodes_weights_in_tiles.
struct PackedGemmStep {
  View x, codes, scales, out, scratch;
  std::optional<View> zeros, bias;
  Scaling scaling = Scaling::kRow;
  bool allow_tf32 = false;
};

inline constexpr int kMaskTile = 64;

// Bits that say what a square of a mask does. With neither, the square is outside the mask.
enum MaskTile : uint8_t {
  kKeepsSome = 1,    // some key in it counts for some query
  kChangesSome = 2,  // the mask must be read: it does not keep every key as it is
};

// As ir/attention.h. Every view but the spans has four axes. There are tiles, spans, a band or a
// cap only with Capabilities::attention_has_structure.
struct AttentionStep {
  View q, k, v, out;
  // A u32 mask holds an f32 and a flag in each element. The flag is the lowest bit. If it is set,
  // the f32 replaces the score; otherwise it is added to the score.
  std::optional<View> mask;
  // u8 [B, H, M / kMaskTile, N / kMaskTile], rounded up: the MaskTile of each square of the mask.
  // They are the same for every head.
  std::optional<View> tiles;
  std::optional<View> spans;  // contiguous i32 [B, 2]
  Band band;
  double scale = 1;
  double cap = 0;
  bool zero_empty_rows = false;
  bool zero_nan_rows = false;
};

// As the IR's convolution, on contiguous views, with as many zeros after each axis as before it.
struct ConvStep {
  View x, w, out;
  std::vector<int64_t> steps, dilations;
  std::vector<Dim> padding;
  int64_t groups = 1;
  bool transposed = false;
  bool channels_last = false;
  bool allow_tf32 = false;
};

// out [M, N] = x [M, K] * S^T, where S [N, K] is in CSR form. `x` is laid out as in a GemmStep.
struct SparseStep {
  View x, offsets, columns, values, out;
};

// Puts a contiguous w [N, K] with the 2:4 pattern into the back end's own form.
struct CompressStep {
  View x, out;
};

// out [M, N] = x [M, K] * w^T + bias, all contiguous, where a CompressStep has made w.
struct CompressedGemmStep {
  View x, w, out;
  std::optional<View> bias;
};

// Combines updates [N, C] into the rows of out [R, C], which an earlier step has filled.
struct ScatterStep {
  View indices, updates, out;
  ScalarFn combiner = ScalarFn::kIdentity;
};

// These work along the middle axis of contiguous [outer, length, inner] views.
struct ScanStep {
  View x, out;
  ScalarFn combiner = ScalarFn::kAdd;
};
struct SortStep {
  View x, out;  // with Capabilities::sort_selects, `out` may have only the first positions
  bool descending = false;
};

struct Step {
  std::variant<Kernel, GemmStep, PackedGemmStep, AttentionStep, ConvStep, SparseStep, CompressStep,
               CompressedGemmStep, ScatterStep, ScanStep, SortStep>
      work;
  std::string origin;  // the model's node, for messages and profiles
  // Only on a GEMM or convolution, with Capabilities::takes_epilogue. It is an elementwise kernel
  // whose points are the elements of the work's `out`, in order. Its loads of `out` stand for the
  // element at that point, rounded as memory would hold it. `out` itself gets no memory.
  std::optional<Kernel> epilogue;
};

struct Plan;

// A constant buffer: `tensor`, or else the one output of `derivation`, a plan with no inputs that
// runs once. That is how a weight is transposed, merged or quantized on the device.
struct Weight {
  uint64_t key = 0;  // plans of one model share the weights whose keys are equal
  Tensor tensor;
  std::shared_ptr<const Plan> derivation;
  // The position among the caller's shared weights, or -1. The runtime fills in `tensor` before a
  // back end sees it.
  int shared_index = -1;
  bool on_device = false;  // `tensor` holds an address of the device
};

// An output that is an input with some elements changed, such as a cache. Steps touch only the
// output's buffer. The executor first copies the input into it, unless they are the same memory.
struct InPlace {
  BufferId input = 0;
  BufferId output = 0;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<BufferId> inputs;
  std::vector<BufferId> outputs;  // all different, and none is an input
  std::vector<Weight> weights;
  std::vector<Step> steps;
  Bindings hints;  // typical sizes, to tune for
  std::vector<InPlace> in_place;
};

// What a GEMM or convolution makes; null for other steps.
const View* ProductOf(const Step& step);

// The step itself if it is a kernel, or else its epilogue; null if it has neither.
const Kernel* KernelOf(const Step& step);

// Every buffer that a step reads or writes; one may be listed twice.
std::vector<BufferId> BuffersOf(const Step& step);

// Those of them that it writes.
std::vector<BufferId> BuffersWrittenBy(const Step& step);

int64_t BytesOf(const Buffer& buffer, const Bindings& bindings);

// The least work that a step must do.
struct StepCost {
  double flops = 0;
  double bytes = 0;
};
StepCost CostOf(const Plan& plan, const Step& step, const Bindings& bindings);

// The error for an index that a step found out of range.
absl::Status IndexOutOfRange(const Step& step);

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace gauntlet

#endif  // ENGINE_PLAN_PLAN_H_
