#include "engine/onnx/import/sparse_inputs.h"

#include <algorithm>

#include "engine/onnx/import/constants.h"

namespace gauntlet {
namespace {

// Says where the node finds the number of columns, which the parts do not hold.
absl::Status FindWidth(const OnnxGraph& graph, std::span<const std::string> sparse_names,
                       const std::vector<DeclaredAxis>& shape, OnnxNode& node) {
  const DeclaredAxis& width = shape[1];
  if (width.size) {
    node.attributes["width"].ints = {*width.size};
    return absl::OkStatus();
  }
  if (!width.name.empty() && width.name == shape[0].name) return absl::OkStatus();
  for (size_t i = 0; i < graph.inputs.size() && !width.name.empty(); ++i) {
    const DeclaredTensor& other = graph.declared_inputs[i];
    if (!other.shape || std::ranges::count(sparse_names, other.name) > 0) continue;
    const auto axis = std::ranges::find(*other.shape, width.name, &DeclaredAxis::name);
    if (axis == other.shape->end()) continue;
    node.inputs.push_back(graph.inputs[i]);
    node.attributes["axis"].ints = {axis - other.shape->begin()};
    return absl::OkStatus();
  }
  return BadInput(
      "its number of columns must be fixed, or have a name that its rows or a dense input also "
      "have");
}

absl::Status MakeSparse(OnnxModel& model, const std::string& name,
                        std::span<const std::string> all_names) {
  OnnxGraph& graph = model.graph;
  const auto found = std::ranges::find(graph.declared_inputs, name, &DeclaredTensor::name);
  if (found == graph.declared_inputs.end()) return BadInput("the model has no such input");
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `found` is erased below.
  const DeclaredTensor dense = *found;
  if (!dense.shape || dense.shape->size() != 2)
    return BadInput("the model does not declare it a matrix");
  const int64_t position = found - graph.declared_inputs.begin();

  const std::optional<int64_t> rows = dense.shape->front().size;
  const std::vector<DeclaredAxis> per_row = {
      {.size = rows ? std::optional(*rows + 1) : std::nullopt}};
  const std::vector<DeclaredAxis> per_value = {{.name = name + ".count"}};
  const std::vector<DeclaredTensor> parts = {{name + ".offsets", DType::kI32, per_row},
                                             {name + ".columns", DType::kI32, per_value},
                                             {name + ".values", dense.dtype, per_value}};
  OnnxNode node{.op = std::string(kSparseInputOp),
                .label = absl::StrCat("the offsets and columns of the sparse input '", name, "'"),
                .outputs = {graph.inputs[position]}};
  node.attributes["name"].strings = {name};
  for (const DeclaredTensor& part : parts) {
    node.inputs.push_back(static_cast<OnnxId>(model.names.size()));
    model.names.push_back(part.name);
  }
  graph.inputs.insert(graph.inputs.erase(graph.inputs.begin() + position), node.inputs.begin(),
                      node.inputs.end());
  graph.declared_inputs.insert(graph.declared_inputs.erase(found), parts.begin(), parts.end());
  ABSL_RETURN_IF_ERROR(FindWidth(graph, all_names, *dense.shape, node));
  graph.nodes.insert(graph.nodes.begin(), std::move(node));
  return absl::OkStatus();
}

}  // namespace

absl::Status MakeInputsSparse(OnnxModel& model, std::span<const std::string> names) {
  for (const std::string& name : names) {
    ABSL_RETURN_IF_ERROR(
        At(absl::StrCat("sparse input '", name, "'"), MakeSparse(model, name, names)));
  }
  return absl::OkStatus();
}

Expr LowerSparseInput(NodeContext& n) {
  const Expr offsets = n[0];
  const Expr columns = n[1];
  const Dim rows = offsets.dim(0) - 1;
  const Dim count = columns.dim(0);
  const Dim width = n.HasAttribute("width") ? n.Int("width")
                    : n.Has(3)              ? n[3].dim(n.Int("axis"))
                                            : rows;
  Require(n.Decide(Equal(n[2].dim(0), count)), "there must be as many values as columns");
  Require(n.Decide(LessEqual(0, rows)), "there must be one more offset than rows");
  Require(n.Decide(Less(0, rows * width)) || n.Decide(Equal(count, 0)),
          "an empty matrix has no values");

  // A library would read out of bounds on bad indices. So they are replaced by harmless ones, and a
  // deliberately out-of-range gather reports the error.
  const auto all = [](const Expr& flags) { return flags.Reduce(ScalarFn::kMin, {0}); };
  const Expr is_valid = offsets.Slice(0, 0, 1).Equals(0) & offsets.Slice(0, rows, 1).Equals(count) &
                        all(offsets.Slice(0, 0, rows) <= offsets.Slice(0, 1, rows)) &
                        all((columns >= 0) & (columns < width));
  const Expr zero = offsets.Like(0).Unsqueeze(0).Gather((!is_valid).Cast(DType::kI64), 0);
  const Expr harmless = offsets.Positions(0).Equals(rows).Select(offsets.Like(count), 0);
  return n.constants().AddCsr(
      {is_valid.Select(offsets, harmless) + zero, is_valid.Select(columns, 0), n[2], width},
      n.Attribute("name").strings.at(0));
}

}  // namespace gauntlet
