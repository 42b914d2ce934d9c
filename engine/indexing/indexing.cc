#include "engine/indexing/indexing.h"

#include <algorithm>

#include "engine/plan/kernel.h"

namespace gauntlet {
namespace {

// Drops each quotient that the extents show to be zero.
Dim DropZeroQuotients(const Dim& dim, const Shape& extents) {
  return dim.MapAtoms([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kFloorDiv && IsPlainlyNonNegative(atom.left)) {
      const Dim largest =
          atom.left.Substitute([&](const std::string& symbol) -> std::optional<Dim> {
            if (const auto axis = AxisOfVariable(symbol)) return extents[*axis] - 1;
            return {};
          });
      if (IsPlainlyNonNegative(atom.right - largest - 1)) return Dim(0);
    }
    return Dim::FromAtom(atom);
  });
}

// How deep the divisions of loop and position variables nest. Those of sizes alone do not count.
int QuotientDepth(const Dim& index) {
  int depth = 0;
  for (const Term& term : index.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != Atom::Kind::kFloorDiv) continue;
      std::vector<std::string> symbols;
      atom->left.CollectSymbols(symbols);
      const bool varies = std::ranges::any_of(symbols, [](const std::string& symbol) {
        return AxisOfVariable(symbol) || RegisterOfVariable(symbol);
      });
      if (varies) depth = std::max(depth, 1 + QuotientDepth(atom->left));
    }
  }
  return depth;
}

Shape PrefixProducts(const Shape& shape) {
  Shape products = {1};
  for (const Dim& size : shape) products.push_back(products.back() * size);
  return products;
}

// Remainders are written as differences of quotients, so that flattening again cancels them.
void AppendUnflattened(const Dim& flat, std::span<const Dim> shape, const Shape& extents,
                       Coordinates& out) {
  const Shape strides = ContiguousStrides(shape);
  Dim outer = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim quotient =
        shape[axis] == 1 ? outer : DropZeroQuotients(FloorDiv(flat, strides[axis]), extents);
    out.push_back(quotient - outer * shape[axis]);
    outer = quotient;
  }
}

}  // namespace

Coordinates LoopCoordinates(const Shape& extents) {
  Coordinates at;
  for (const Dim& extent : extents)
    at.push_back(extent == 1 ? 0 : LoopVariable(static_cast<int>(at.size())));
  return at;
}

Dim Dot(std::span<const Dim> coordinates, std::span<const Dim> strides) {
  Dim sum = 0;
  for (size_t axis = 0; axis < coordinates.size(); ++axis)
    sum = sum + coordinates[axis] * strides[axis];
  return sum;
}

Coordinates ReshapeCoordinates(const Coordinates& at, const Shape& from, const Shape& to,
                               const Shape& extents) {
  if (from == to) return at;
  const Shape from_products = PrefixProducts(from);
  const Shape to_products = PrefixProducts(to);
  Coordinates result;
  size_t done = 0;
  // Groups of axes with as many elements on both sides are reshaped apart from the rest.
  const auto take = [&](size_t from_end, size_t to_end) {
    const auto group = std::span(from).subspan(done, from_end - done);
    const Dim flat = Dot(std::span(at).subspan(done, group.size()), ContiguousStrides(group));
    AppendUnflattened(flat, std::span(to).subspan(result.size(), to_end - result.size()), extents,
                      result);
    done = from_end;
  };
  for (size_t end = 1; end < from.size(); ++end) {
    const auto match =
        std::find(to_products.begin() + std::ssize(result), to_products.end(), from_products[end]);
    if (match != to_products.end()) take(end, match - to_products.begin());
  }
  take(from.size(), to.size());
  return result;
}

bool HasNestedQuotient(const Coordinates& at) {
  return std::ranges::any_of(at, [](const Dim& index) { return QuotientDepth(index) > 1; });
}

std::optional<int> AxisAfterReshape(const Shape& from, const Shape& to, int axis) {
  const Dim outer = Product(std::span(from).first(axis));
  for (int after = 0; after < std::ssize(to); ++after) {
    if (to[after] == from[axis] && Product(std::span(to).first(after)) == outer) return after;
  }
  return {};
}

bool IsMovement(Op op) {
  return op == Op::kBroadcast || op == Op::kReshape || op == Op::kTranspose || op == Op::kSlice ||
         op == Op::kWindows;
}

Coordinates OperandCoordinates(const Graph& graph, const Node& node, const Coordinates& at,
                               const Shape& extents) {
  const Shape& operand = graph[node.operands[0]].type.shape;
  const Attributes& attributes = node.attributes;
  if (node.op == Op::kReshape) return ReshapeCoordinates(at, node.type.shape, operand, extents);
  Coordinates result(at.begin(), at.begin() + std::ssize(operand));
  for (int axis = 0; axis < std::ssize(operand); ++axis) {
    if (node.op == Op::kBroadcast && operand[axis] == 1) result[axis] = 0;
    if (node.op == Op::kTranspose) result[attributes.axes[axis]] = at[axis];
    if (node.op == Op::kSlice)
      result[axis] = attributes.dims[axis] + at[axis] * attributes.steps[axis];
    if (node.op == Op::kWindows && axis == attributes.axis) {
      result[axis] = at[axis] * attributes.steps[0] + at.back() * attributes.dilations[0];
    }
  }
  return result;
}

Shape StoredStrides(const Node& node) {
  const Shape& shape = node.type.shape;
  if (node.op != Op::kAttention || node.is_weight) return ContiguousStrides(shape);
  // As [batch, position, head, channel], which is how the next layer reads it.
  return {shape[1] * shape[2] * shape[3], shape[3], shape[1] * shape[3], 1};
}

std::optional<Strided> StridedWithin(const Graph& graph, Value value, Value source) {
  Strided view{.shape = graph[value].type.shape};
  if (value == source) return Strided{0, view.shape, StoredStrides(graph[value])};
  const Coordinates loops = LoopCoordinates(view.shape);
  Coordinates at = loops;
  for (; value != source; value = graph[value].operands[0]) {
    if (HasNestedQuotient(at)) return {};
    at = OperandCoordinates(graph, graph[value], at, view.shape);
  }
  const Dim index = Dot(at, StoredStrides(graph[source]));
  const auto index_at_unit = [&](int unit_axis) {
    return index.Substitute([&](const std::string& symbol) -> std::optional<Dim> {
      if (const auto axis = AxisOfVariable(symbol)) return *axis == unit_axis ? 1 : 0;
      return {};
    });
  };
  view.offset = index_at_unit(-1);
  for (int axis = 0; axis < std::ssize(view.shape); ++axis)
    view.strides.push_back(index_at_unit(axis) - view.offset);
  if (view.offset + Dot(loops, view.strides) != index) return {};
  return view;
}

std::optional<Strided> MergeAxes(Strided view, int first, int last) {
  Dim size = 1;
  Dim stride = 0;
  for (int axis = last - 1; axis >= first; --axis) {
    if (view.shape[axis] == 1) continue;
    if (size == 1) stride = view.strides[axis];
    if (view.strides[axis] != stride * size) return {};
    size = size * view.shape[axis];
  }
  view.shape.insert(view.shape.erase(view.shape.begin() + first, view.shape.begin() + last), size);
  view.strides.insert(view.strides.erase(view.strides.begin() + first, view.strides.begin() + last),
                      stride);
  return view;
}

bool IsContiguous(const Strided& view) {
  const std::optional<Strided> flat = MergeAxes(view, 0, static_cast<int>(view.shape.size()));
  return flat && (flat->strides[0] == 1 || flat->shape[0] == 1 || flat->shape[0] == 0);
}

}  // namespace gauntlet
