// The half of KernelBuilder that decides what fits in a kernel: its loops, stores and reductions.
// kernel_elements.cc emits the values.

#include "engine/compiler/kernel_builder.h"

#include <algorithm>
#include <tuple>

#include "engine/base/elements.h"
#include "engine/ir/graph_error.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Kind = Instruction::Kind;

constexpr size_t kMostInstructions = 256;
constexpr size_t kMostStores = 24;
constexpr int64_t kMostPieces = 16;
constexpr size_t kMostUnrolledInstructions = 3072;
// A kernel that gains a reduction gives each row to one block of threads.
constexpr int64_t kLongestJoinedRow = 32768;

std::set<int> AxesUsedBy(const Dim& index) {
  std::vector<std::string> symbols;
  index.CollectSymbols(symbols);
  std::set<int> axes;
  for (const std::string& symbol : symbols) {
    if (const auto axis = AxisOfVariable(symbol)) axes.insert(*axis);
  }
  return axes;
}

// Whether `fine` is `coarse` with some axes cut into several.
bool SplitsAxesOf(const Shape& fine, const Shape& coarse) {
  const Shape cuts = ContiguousStrides(fine);
  return Product(fine) == Product(coarse) &&
         std::ranges::all_of(ContiguousStrides(coarse), [&](const Dim& stride) {
           return stride == Product(fine) || std::ranges::count(cuts, stride) > 0;
         });
}

}  // namespace

KernelBuilder::KernelBuilder(const Graph& graph, const ShapeEnv& env, Locator locate, Value value,
                             std::optional<int> unrolled_axis)
    : graph_(graph), env_(env), locate_(std::move(locate)) {
  const Node& node = graph[value];
  const bool reduces = node.op == Op::kReduce && !locate_(value);
  point_.shape = graph[reduces ? node.operands[0] : value].type.shape;
  if (node.op == Op::kUpdate && !locate_(value)) point_.shape = graph[node.operands[1]].type.shape;
  kernel_.is_unrolled = unrolled_axis.has_value();
  if (unrolled_axis) point_.shape[*unrolled_axis] = 1;
  std::vector<int> order;
  for (int axis = 0; axis < std::ssize(point_.shape); ++axis) order.push_back(axis);
  if (reduces)
    std::ranges::stable_partition(
        order, [&](int axis) { return !std::ranges::binary_search(node.attributes.axes, axis); });
  for (int axis : order) kernel_.extents.push_back(point_.shape[axis]);
  const Coordinates loops = LoopCoordinates(kernel_.extents);
  point_.at.resize(order.size());
  for (size_t loop = 0; loop < order.size(); ++loop) point_.at[order[loop]] = loops[loop];
  if (!reduces) return;
  kernel_.reduced_axes = static_cast<int>(node.attributes.axes.size());
  row_ = Frame{node.type.shape, point_.at};
  for (int axis : node.attributes.axes) row_->at[axis] = 0;
}

std::optional<Coordinates> KernelBuilder::Fit(const Shape& shape,
                                              const std::optional<Frame>& frame) const {
  if (!frame) return {};
  // Any two empty shapes have as many elements, but do not have the same loops.
  if (shape != frame->shape && (Product(shape) != Product(frame->shape) || Product(shape) == 0))
    return {};
  return ReshapeCoordinates(frame->at, frame->shape, shape, kernel_.extents);
}

bool KernelBuilder::HasLoopsOf(const Shape& shape) const {
  const auto without_ones = [](Shape sizes) {
    std::erase(sizes, Dim(1));
    return sizes;
  };
  return without_ones(shape) == without_ones(point_.shape);
}

bool KernelBuilder::Try(absl::FunctionRef<bool()> emit) {
  const size_t size_before = kernel_.instructions.size();
  if (kernel_.is_unrolled || size_before > kMostInstructions || written_.size() > kMostStores)
    return false;
  const auto before = std::tuple(row_, kernel_.reduced_axes, origin_, has_gather_);
  reads_own_output_ = false;
  if (emit() && !reads_own_output_) return true;
  kernel_.instructions.resize(size_before);
  std::erase_if(computed_, [&](const auto& entry) {
    return std::cmp_greater_equal(entry.second, size_before);
  });
  std::tie(row_, kernel_.reduced_axes, origin_, has_gather_) = before;
  return false;
}

bool KernelBuilder::TryStore(Value value, const View& destination) {
  const Node& node = graph_[value];
  std::optional<Register> result;
  std::optional<Coordinates> at;
  const bool fits = Try([&] {
    if (node.op == Op::kReduce && !locate_(value)) {
      result = Reduce(node);
      at = Fit(node.type.shape, row_);
    } else if ((at = Fit(node.type.shape, row_)) || (at = Fit(node.type.shape, point_))) {
      result = Emit(value, *at, kAlways);
    }
    return result && at;
  });
  if (fits) Store(value, *result, *at, destination);
  return fits;
}

bool KernelBuilder::TryUpdate(Value value, const View& destination) {
  const Node& node = graph_[value];
  const int axis = node.attributes.axis;
  const Shape& shape = graph_[node.operands[1]].type.shape;
  std::optional<Coordinates> at = Fit(shape, point_);
  Register element = 0;
  Register start = 0;
  if (!at || written_.contains(destination.buffer) || !Try([&] {
        element = Emit(node.operands[1], *at, kAlways);
        start = Emit(node.operands[2], {at->front()}, kAlways);
        return true;
      }))
    return false;

  // An update that does not fit is reported, and writes nothing.
  const Dim starts = env_.Simplify(Max(node.type.shape[axis] - shape[axis] + 1, 0));
  const auto compare = [&](ScalarFn fn, Register a, Register b) {
    return Append({.kind = Kind::kMap, .dtype = DType::kBool, .fn = fn, .operands = {a, b}});
  };
  start = Append({.kind = Kind::kCast, .dtype = DType::kI64, .operands = {start}});
  const Register zero = Append({.kind = Kind::kIndex, .dtype = DType::kI64});
  const Register end = Append({.kind = Kind::kIndex, .dtype = DType::kI64, .index = starts});
  const Register fits =
      Both(compare(ScalarFn::kLessEqual, zero, start), compare(ScalarFn::kLess, start, end));
  const Register position = Append({.kind = Kind::kPosition,
                                    .dtype = DType::kI64,
                                    .operands = {Select(fits, start, end)},
                                    .extent = starts});
  (*at)[axis] = (*at)[axis] + PositionVariable(position);
  Append({.kind = Kind::kStore,
          .dtype = node.type.dtype,
          .operands = {element},
          .predicate = fits,
          .buffer = destination.buffer,
          .index = destination.offset + Dot(*at, destination.strides)});
  written_.insert(destination.buffer);
  if (!has_gather_) origin_ = node.origin;
  has_gather_ = has_update_ = true;
  return true;
}

bool KernelBuilder::TryStoreInPieces(Value value, const View& destination) {
  const Shape& shape = graph_[value].type.shape;
  const std::optional<Dim> ratio =
      Product(point_.shape) == 0 ? std::nullopt : ExactDiv(Product(shape), Product(point_.shape));
  if (graph_[value].op == Op::kReduce || !ratio || !ratio->is_constant()) return false;
  const int64_t pieces = ratio->constant();
  for (size_t axis = 0; axis < shape.size() && pieces >= 1 && pieces <= kMostPieces; ++axis) {
    Shape piece = shape;
    piece[axis] = FloorDiv(shape[axis], pieces);
    if (!IsMultipleOf(shape[axis], pieces) || !SplitsAxesOf(piece, point_.shape)) continue;
    std::vector<Coordinates> places(pieces, *Fit(piece, point_));
    std::vector<Register> results;
    const bool fits = Try([&] {
      for (Coordinates& at : places) {
        at[axis] = at[axis] * pieces + std::ssize(results);
        results.push_back(Emit(value, at, kAlways));
      }
      return true;
    });
    for (int64_t i = 0; fits && i < pieces; ++i) Store(value, results[i], places[i], destination);
    return fits;
  }
  return false;
}

int64_t KernelBuilder::StoreUnrolled(Value value, int axis, int64_t first,
                                     const View& destination) {
  Coordinates at = point_.at;
  int64_t position = first;
  for (; position < destination.shape[axis].constant() &&
         kernel_.instructions.size() < kMostUnrolledInstructions;
       ++position) {
    at[axis] = position;
    Store(value, Emit(value, at, kAlways), at, destination);
  }
  return position;
}

void KernelBuilder::Store(Value value, Register result, const Coordinates& at,
                          const View& destination) {
  computed_[ElementOf(value, at, kAlways)] = result;
  Append({.kind = Kind::kStore,
          .dtype = graph_[value].type.dtype,
          .operands = {result},
          .buffer = destination.buffer,
          .index = destination.offset + Dot(at, destination.strides)});
  written_.insert(destination.buffer);
  if (!has_gather_) origin_ = graph_[value].origin;
}

std::optional<Register> KernelBuilder::Reduce(const Node& node) {
  const Shape& shape = graph_[node.operands[0]].type.shape;
  const std::optional<Coordinates> at = Fit(shape, point_);
  if (!at) return {};
  Frame row{node.type.shape, *at};
  Dim length = 1;
  int first_reduced = static_cast<int>(kernel_.extents.size());
  for (int axis : node.attributes.axes) {
    for (int loop : AxesUsedBy(row.at[axis])) first_reduced = std::min(first_reduced, loop);
    length = length * shape[axis];
    row.at[axis] = 0;
  }
  if (row_) {
    if (first_reduced < kernel_.row_axes()) return {};
    first_reduced = kernel_.row_axes();
  } else if (env_.Hint(length) > kLongestJoinedRow) {
    return {};
  }
  const auto leaves_row = [&](const Dim& index) {
    const std::set<int> loops = AxesUsedBy(index);
    return !loops.empty() && *loops.rbegin() >= first_reduced;
  };
  if (length != Product(std::span(kernel_.extents).subspan(first_reduced)) ||
      std::ranges::any_of(row.at, leaves_row))
    return {};
  if (!row_) {
    kernel_.reduced_axes = static_cast<int>(kernel_.extents.size()) - first_reduced;
    row_ = std::move(row);
  }
  Register operand = Emit(node.operands[0], *at, kAlways);
  const ScalarFn fn = node.attributes.fn;
  if (fn == ScalarFn::kMin || fn == ScalarFn::kMax) operand = Rounded(operand);
  return Append({.kind = Kind::kReduce, .dtype = node.type.dtype, .fn = fn, .operands = {operand}});
}

}  // namespace gauntlet
