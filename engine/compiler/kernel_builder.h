// Grows one fused kernel, a stored value at a time.
//
// A value is emitted by following its coordinates back to memory. Storing y = relu(transpose(x)),
// with x [2, 3] in memory, gives the loops i < 3 and j < 2, and
//
//   r0 = load x[3 * j + i]    r1 = relu(r0)    store y[2 * i + j] = r1

#ifndef ENGINE_COMPILER_KERNEL_BUILDER_H_
#define ENGINE_COMPILER_KERNEL_BUILDER_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "engine/indexing/indexing.h"
#include "engine/plan/plan.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

class KernelBuilder {
 public:
  // Where a value is in memory, or nothing if it is to be computed in place.
  using Locator = std::function<std::optional<View>(Value)>;

  // Starts a kernel whose loops run over the elements of `value`. For a reduction they run over its
  // operand, and for an update over the new elements. An unrolled axis gets no loop.
  KernelBuilder(const Graph& graph, const ShapeEnv& env, Locator locate, Value value,
                std::optional<int> unrolled_axis = {});

  // Makes the kernel also write `value` to `destination`. Fails, changing nothing, if the loops do
  // not fit it, or if it needs a value of this kernel from another point of the loops.
  bool TryStore(Value value, const View& destination);

  // The same for the elements that a kUpdate changes. `destination` holds the others already.
  bool TryUpdate(Value value, const View& destination);
  // The same for a value that is a few times larger than the loops along one axis, as queries are
  // than keys. Each point then writes that many elements.
  bool TryStoreInPieces(Value value, const View& destination);

  // Makes an unrolled kernel write the positions along its axis, from `first` on. It stops before
  // the kernel gets slow to compile, and returns the first position that it did not write.
  int64_t StoreUnrolled(Value value, int axis, int64_t first, const View& destination);

  const Shape& extents() const { return kernel_.extents; }
  bool has_reduction() const { return row_.has_value(); }
  bool has_update() const { return has_update_; }
  // Whether the loops have this shape, but for axes of size 1.
  bool HasLoopsOf(const Shape& shape) const;
  // The first gather or update, whose errors the kernel reports, or else the last value stored.
  const std::string& origin() const { return origin_; }
  Kernel Finish() && { return std::move(kernel_); }

 private:
  // Coordinates within a shape.
  struct Frame {
    Shape shape;
    Coordinates at;
  };
  // One element of a value, as it is computed under a predicate.
  struct Element {
    Value value;
    uint64_t index_hash;  // of its row-major index
    Register predicate;

    auto operator<=>(const Element&) const = default;
  };

  // Calls `emit`. Undoes its work if it fails, or if it read memory that this kernel writes.
  bool Try(absl::FunctionRef<bool()> emit);
  std::optional<Coordinates> Fit(const Shape& shape, const std::optional<Frame>& frame) const;
  std::optional<Register> Reduce(const Node& node);
  Element ElementOf(Value value, const Coordinates& at, Register predicate) const;

  Register Emit(Value value, const Coordinates& at, Register predicate);
  Register Compute(const Node& node, const Coordinates& at, Register predicate);
  Register Reshape(const Node& node, const Coordinates& at, Register predicate);
  Register Map(const Node& node, const Coordinates& at, Register predicate);
  Register Concat(const Node& node, const Coordinates& at, Register predicate);
  Register Pad(const Node& node, const Coordinates& at, Register predicate);
  Register Gather(const Node& node, const Coordinates& at, Register predicate);
  Register Sizes(const Node& node, const Coordinates& at);
  Register SparseSum(const Node& node, Coordinates at, Register predicate);
  void Store(Value value, Register result, const Coordinates& at, const View& destination);

  Register Append(Instruction instruction);
  Register InRange(const Dim& index, const Dim& extent);
  Register Both(Register first, Register second);
  Register Select(Register condition, Register then, Register otherwise);
  Register Rounded(Register value);

  const Graph& graph_;
  const ShapeEnv& env_;
  Locator locate_;
  Kernel kernel_;
  Frame point_;               // what all the loops run over
  std::optional<Frame> row_;  // what the outer loops run over, once there is a reduction
  std::map<Element, Register> computed_;
  std::set<BufferId> written_;
  bool reads_own_output_ = false;
  bool has_gather_ = false;
  bool has_update_ = false;
  std::string origin_;
};

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_KERNEL_BUILDER_H_
