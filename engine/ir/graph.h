// The IR: a list of nodes in topological order, each giving one value.

#ifndef ENGINE_IR_GRAPH_H_
#define ENGINE_IR_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/scalar_fn.h"
#include "engine/base/scaling.h"
#include "engine/shape/dim.h"
#include "engine/types/tensor.h"

namespace gauntlet {

// Each op lists its operands and the attributes it reads. Nothing broadcasts or casts by itself.
// "Given" parts of the type are stated by whoever adds the node; the rest is inferred.
enum class Op : uint8_t {
  // Sources. Their whole type is given.
  kInput,     // index
  kConstant,  // tensor, tensor_id
  kShared,    // index, shared: a weight in the caller's memory, whose values may be replaced
  kSizes,     // dims: the elements of an i64 tensor, which may be symbolic
  kIota,      // axis: each element of an i64 tensor is its position along it

  // Elementwise.
  kMap,      // (one shape and dtype, but for the bool that kSelect starts with) fn
  kCast,     // (x) saturate; the dtype is given. Defined in base/elements.h.
  kBitcast,  // (x) the dtype is given, and is as wide as x's

  // Movement.
  kBroadcast,  // (x) the shape is given, of x's rank; only axes of literal size 1 grow
  kReshape,    // (x) the shape is given
  kTranspose,  // (x) axes: axis i of the result is axis axes[i] of x
  kSlice,   // (x) dims, steps; the shape is given: out[i] = x[dims + i * steps], steps may be < 0
  kConcat,  // (x...) axis
  kPad,     // (x, scalar) dims: how much goes before each axis, >= 0; the shape is given
  // (x) axis, steps[0], dilations[0]; the shape is given, with one more axis than x:
  // out[.., p, .., w] = x[.., p * step + w * dilation, ..]. Pooling reduces over these.
  kWindows,
  // (x, indices) axis: as in ONNX. A negative index counts from the end; any other is an error.
  kGather,
  // (x [R, C], indices [N], updates [N, C]) fn: a combiner, or kIdentity to overwrite. Indices are
  // read as in kGather; of several overwrites of one row, any may win.
  kScatter,
  // (x [B, ..], updates, starts [B]) axis, which is not 0: x, but with each sequence's updates in
  // place of its elements from starts[b] on along the axis. A position outside x is an error. This
  // is how a cache is written.
  kUpdate,

  // Along axes. Sums of floats narrower than f32 accumulate in f32 or better.
  kReduce,  // (x) axes, ascending, which stay with size 1; fn: a combiner
  kScan,    // (x) axis; fn: a combiner. Inclusive.
  // (x) axis, descending; dims: nothing, or how many to give. Gives i64 positions. Stable, with NaN
  // as the largest value.
  kArgSort,

  // Contractions. The dtype is given, so that i8 can sum into i32 and f16 into f32.
  kMatMul,  // (a [B.., M, K], b [B.., K, N])
  // (x [.., K], w [N, K], bias [N]?) fn: an activation. The bias has the result's dtype.
  // two_of_four: every four elements of a row of w have two zeros, which the product should skip.
  kLinear,
  // (x [.., K], offsets i32 [N + 1], columns i32 [Z], values [Z]): kLinear with w in CSR form.
  kSparseLinear,
  // (x [N, C, S..], w [O, C / groups, W..]) steps, dilations, groups, dims: the zeros before each
  // spatial axis; the shape is given, and implies the zeros after. With channels_last, the channel
  // axis of x, w and the result comes last. With transposed, w is [C, O / groups, W..] and
  // x[i] * w[k] adds to out[i * step + k * dilation - dims].
  kConv,

  // Composites, defined in composites.h.
  kSoftmax,  // (x) axis
  kNorm,     // (x) axis: over it and all later ones; scalar: epsilon; centered: false for RMS norm
  // (q, k, v, mask?, gate or tiles?, spans?) scalar: the scale; cap; dims: nothing, or the band's
  // lower and upper; zero_empty_rows, zero_nan_rows. attention.h defines it, and names its parts.
  kAttention,

  // Only in graphs that are on their way to a back end which has steps for them.
  kHold,  // (x) x itself, but not a weight, so its users run at each call
  // (x [M, K], w [N, K], x's scales, w's scales, bias [N]?) scaling: kLinear on codes. With
  // kMicro16 the operands are u8, each holding two codes. The dtype is given.
  kScaledLinear,
  // (x [.., K], codes [N, bytes], scales, zeros?, bias [N]?) scaling: kLinear on a weight's codes.
  // With kGroups it may come from a model, and packed_linear.h names its parts.
  kPackedLinear,
  // As kSparseLinear with constants for the matrix, in f32 or f64. Kernels write out each sum.
  kUnrolledLinear,
  // (w [N, K]) a matrix in the 2:4 pattern, as the bytes that sparse tensor cores read. The whole
  // type is given.
  kCompress,
  // (x [M, K], a kCompress, bias [N]?) kLinear on it. The dtype is given.
  kCompressedLinear,
};

std::string_view OpName(Op op);
std::optional<Op> OpFromName(std::string_view name);

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  std::string ToString() const;  // "f32[batch,128]"
  bool operator==(const TensorType&) const = default;
};

// An op leaves what it does not read at the default.
struct Attributes {
  ScalarFn fn = ScalarFn::kIdentity;
  int index = 0;
  int axis = 0;
  int64_t groups = 1;
  double scalar = 0;
  double cap = 0;
  std::vector<int> axes;
  std::vector<int64_t> steps;
  std::vector<int64_t> dilations;
  std::vector<Dim> dims;
  bool saturate = false;
  bool descending = false;
  bool transposed = false;
  bool channels_last = false;
  bool centered = false;
  bool zero_empty_rows = false;
  bool zero_nan_rows = false;
  bool two_of_four = false;
  Scaling scaling = Scaling::kNone;
  uint64_t tensor_id = 0;  // within one model, equal exactly when the contents are

  bool operator==(const Attributes&) const = default;
};

// The position of a node in its graph.
using Value = int32_t;

// Reads the current values of kShared nodes, on the host. Reading a weight ties the plan to its
// values, so a pass should read one only if it must.
class SharedValues {
 public:
  virtual ~SharedValues() = default;
  virtual absl::StatusOr<Tensor> Read(int index) = 0;
};

struct Node {
  Op op = Op::kInput;
  TensorType type;
  std::vector<Value> operands;
  Attributes attributes;
  Tensor tensor;       // of a constant
  std::string origin;  // the ONNX node or initializer that it came from, for messages
  std::shared_ptr<SharedValues> shared;

  // Set by the builder.
  bool is_weight = false;  // depends on no input and no symbol
  uint64_t hash = 0;       // of the node and all that it depends on, but for `origin`
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Value> inputs;  // by index; an unused input stays
  std::vector<Value> outputs;

  const Node& operator[](Value value) const { return nodes[value]; }
  Value size() const { return static_cast<Value>(nodes.size()); }
};

// For each value, how many operands and outputs read it.
std::vector<int> UseCounts(const Graph& graph);

// Drops the nodes, other than inputs, that no output depends on.
Graph WithoutDeadNodes(Graph graph);

// A graph with no inputs that computes `value`, which must be a weight.
Graph ExtractWeight(const Graph& graph, Value value);

}  // namespace gauntlet

#endif  // ENGINE_IR_GRAPH_H_
