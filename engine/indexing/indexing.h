// Follows coordinates through movement ops, so that none of them has to move anything.

#ifndef ENGINE_INDEXING_INDEXING_H_
#define ENGINE_INDEXING_INDEXING_H_

#include <optional>
#include <span>
#include <vector>

#include "engine/ir/graph.h"

namespace gauntlet {

// One expression per axis, over the loop variables of a nest with known extents.
using Coordinates = std::vector<Dim>;

// Each axis has its loop variable, or zero if its extent is 1.
Coordinates LoopCoordinates(const Shape& extents);

Dim Dot(std::span<const Dim> coordinates, std::span<const Dim> strides);

// The same element of an array that is reshaped from `from` to `to`.
Coordinates ReshapeCoordinates(const Coordinates& at, const Shape& from, const Shape& to,
                               const Shape& extents);

// Whether a quotient of variables is divided again. Each such level doubles an expression's length
// and multiplies its coefficients, so coordinates must not be followed further.
bool HasNestedQuotient(const Coordinates& at);

// Whether each element of the result is one element of the only operand, picked by position alone.
bool IsMovement(Op op);

// Which element of its operand a movement node has at `at`.
Coordinates OperandCoordinates(const Graph& graph, const Node& node, const Coordinates& at,
                               const Shape& extents);

// The axis of `to` that `axis` of `from` becomes, if a reshape between them keeps it whole. From
// [2, 3, 4] to [6, 4], axis 2 becomes axis 1, and the others give nothing.
std::optional<int> AxisAfterReshape(const Shape& from, const Shape& to, int axis);

struct Strided {
  Dim offset;
  Shape shape;
  Shape strides;
};

// How a node is laid out when it is in memory.
Shape StoredStrides(const Node& node);

// Describes `value` as strides into the memory of `source`. Only movement ops may lie between the
// two. Nothing if no strides describe it.
std::optional<Strided> StridedWithin(const Graph& graph, Value value, Value source);

// Makes one axis of those in [first, last), or gives nothing if their strides do not allow it.
std::optional<Strided> MergeAxes(Strided view, int first, int last);

bool IsContiguous(const Strided& view);

}  // namespace gauntlet

#endif  // ENGINE_INDEXING_INDEXING_H_
