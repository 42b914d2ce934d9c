// How one ONNX operator becomes IR. engine/onnx/lower has the table of them.

#ifndef ENGINE_ONNX_IMPORT_LOWERING_H_
#define ENGINE_ONNX_IMPORT_LOWERING_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/onnx/import/node_context.h"

namespace gauntlet {

struct BodyCall {
  const OnnxGraph* body = nullptr;
  std::vector<Item> arguments;
  // How many leading results are loop-carried: the next call's results replace them.
  size_t carried = 0;
  // How many trailing results are kept until the node ends, and are then all read.
  size_t collected = 0;
};

// An operator with subgraphs. It says which subgraph comes next, and its owner runs that. The
// importer does so by copying the subgraph into the graph. At a graph break, the program really
// runs it.
class ControlFlow {
 public:
  virtual ~ControlFlow() = default;

  // Nothing once the node has given its outputs to its context.
  virtual std::optional<BodyCall> NextCall() = 0;
  virtual void TakeResults(std::vector<Item> results) = 0;
};

// One of the three is set.
struct Lowering {
  // NOLINTBEGIN(google-explicit-constructor)
  Lowering(Expr (*lower)(NodeContext&)) : single(lower) {}
  Lowering(void (*lower)(NodeContext&)) : general(lower) {}
  Lowering(std::unique_ptr<ControlFlow> (*start)(NodeContext&)) : control_flow(start) {}
  // NOLINTEND(google-explicit-constructor)

  Expr (*single)(NodeContext&) = nullptr;   // returns its one output
  void (*general)(NodeContext&) = nullptr;  // gives its outputs to the context
  std::unique_ptr<ControlFlow> (*control_flow)(NodeContext&) = nullptr;
};

// Null for an operator that has no lowering of its own.
using LoweringFinder = const Lowering* (*)(std::string_view op);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_IMPORT_LOWERING_H_
