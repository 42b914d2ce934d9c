#include "engine/tune/walk_pieces.h"

#include <memory>
#include <vector>

#include "engine/compiler/compile.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/graph_error.h"
#include "engine/program/evaluate_piece.h"
#include "engine/quant/auto/trial_compiler.h"
#include "engine/runtime/select_backend.h"
#include "engine/types/refs.h"

namespace gauntlet {
namespace {

// Evaluating this much takes about as long as compiling would.
constexpr double kMostEvaluatedWork = 1e9;

class VisitingRunner : public PieceRunner {
 public:
  VisitingRunner(const Program& program, const Options& plain, PieceVisitor visit)
      : program_(program), plain_(plain), visit_(visit) {}

  absl::StatusOr<PieceResult> Run(const Piece& piece, std::span<const LiveTensor> live) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, AllOnHost(live));
    ShapeEnv env;
    ABSL_ASSIGN_OR_RETURN(Imported imported, ImportStatic(piece, inputs, env));
    if (imported.graph_break) return PieceResult{.graph_break = std::move(imported.graph_break)};
    ABSL_RETURN_IF_ERROR(visit_(piece, imported.graph, env, inputs));
    if (&piece == &program_.whole()) return PieceResult();
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                          WorkOf(imported.graph) <= kMostEvaluatedWork
                              ? EvaluateGraph(imported.graph, inputs)
                              : CompileAndRun(imported.graph, env, inputs));
    return PieceResult{.outputs = AsLive(outputs)};
  }

 private:
  absl::StatusOr<std::vector<Tensor>> CompileAndRun(const Graph& graph, ShapeEnv& env,
                                                    std::span<const Tensor> inputs) {
    if (backend_ == nullptr) {
      ABSL_ASSIGN_OR_RETURN(backend_, SelectBackend(plain_, reporter_));
    }
    const Capabilities& capabilities = backend_->capabilities();
    ABSL_ASSIGN_OR_RETURN(const Graph optimized,
                          OptimizeGraph(graph, env, plain_, capabilities, *reporter_));
    const auto plan = [&](Graph trial, ShapeEnv& trial_env, const Quantization& quantization) {
      return PlanTrial(std::move(trial), trial_env, plain_, quantization, capabilities);
    };
    return RunTrial({.plan = plan, .backend = *backend_}, optimized, env, {}, inputs);
  }

  const Program& program_;
  const Options& plain_;
  const PieceVisitor visit_;
  const std::shared_ptr<Reporter> reporter_ = std::make_shared<Reporter>();
  std::unique_ptr<Backend> backend_;
};

}  // namespace

// Each element of each value counts as about twenty multiply-adds.
double WorkOf(const Graph& graph) {
  const auto elements = [](std::span<const Dim> shape) {
    return static_cast<double>(Product(shape).constant());
  };
  double work = 0;
  for (const Node& node : graph.nodes) {
    double per_element = 20;
    if (node.op == Op::kLinear || node.op == Op::kMatMul || node.op == Op::kPackedLinear)
      per_element += elements({&graph[node.operands[0]].type.shape.back(), 1});
    if (node.op == Op::kConv)
      per_element += elements(std::span(graph[node.operands[1]].type.shape).subspan(1));
    if (node.op == Op::kAttention)
      per_element += 2 * elements({&graph[node.operands[1]].type.shape[2], 1});
    if (node.op != Op::kConstant) work += per_element * elements(node.type.shape);
  }
  return work;
}

absl::Status WalkPieces(const Program& program, std::span<const Tensor> inputs,
                        const Options& plain, PieceVisitor visit) {
  VisitingRunner pieces(program, plain, visit);
  const absl::Status status =
      CatchGraphErrors([&] { return ProgramRunner(program).Run(AsLive(inputs), pieces).status(); });
  return program.NotingUnequalNamesakes(status, RefsOf(inputs));
}

}  // namespace gauntlet
