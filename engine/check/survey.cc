#include "engine/check/survey.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "engine/check/exact_outputs.h"
#include "engine/check/tolerance.h"
#include "engine/quant/layers.h"
#include "engine/tune/walk_pieces.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

// Follows roundings through the pieces of one call, and the operations on the host between them.
class RoundingTracker {
 public:
  explicit RoundingTracker(const Program& program) : main_(program.block(kMainBlock)) {}

  void Visit(const Piece& piece, const Graph& graph) {
    if (piece.range().block != kMainBlock) {
      if (std::ranges::count(RoundedOutputsOf(graph), true) > 0) {
        subgraph_has_rounded_ = true;
      }
      return;
    }
    FollowHostUpTo(piece.range().begin);
    const std::vector<bool> outputs = RoundedOutputsOf(graph, Marks(piece.input_ids()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) rounded_.insert(piece.output_ids()[i]);
    }
    next_ = piece.range().end;
  }

  std::vector<bool> Finish() {
    FollowHostUpTo(main_.operations.size());
    return Marks(main_.outputs);
  }

 private:
  std::vector<bool> Marks(std::span<const ValueId> ids) const {
    std::vector<bool> marks;
    for (const ValueId id : ids) marks.push_back(rounded_.contains(id));
    return marks;
  }

  // Any of these operations may be the one whose subgraph has run since the last piece.
  void FollowHostUpTo(size_t end) {
    for (; next_ < end; ++next_) {
      const Operation& operation = main_.operations[next_];
      if (subgraph_has_rounded_ || std::ranges::count(Marks(operation.reads), true) > 0)
        rounded_.insert(operation.writes.begin(), operation.writes.end());
    }
    subgraph_has_rounded_ = false;
  }

  const Block& main_;
  size_t next_ = 0;
  std::set<ValueId> rounded_;
  bool subgraph_has_rounded_ = false;
};

// The expected outputs may come from a runtime that rounded as far as accuracy_level allows.
void AllowForAccuracyLevels(const Program& program, Survey& survey) {
  for (const Block& block : program.blocks()) {
    for (const Operation& operation : block.operations) {
      if (!operation.may_round_to ||
          ToleranceOfRounding(*operation.may_round_to) <= survey.tolerance)
        continue;
      survey.tolerance = ToleranceOfRounding(*operation.may_round_to);
      survey.allowance = absl::StrFormat(
          "the accuracy_level of %s lets a runtime round its input to %s; the engine does not, and "
          "the "
          "tolerance of %g allows for one that does",
          operation.label, DTypeName(*operation.may_round_to), survey.tolerance);
    }
  }
}

}  // namespace

absl::StatusOr<Survey> SurveyModel(const Program& program, std::span<const Tensor> inputs,
                                   const Options& plain) {
  Survey survey{.tolerance = ToleranceOfRounding(DType::kF32)};
  RoundingTracker roundings(program);
  std::set<std::string> named;
  const auto visit = [&](const Piece& piece, const Graph& graph, const ShapeEnv&,
                         std::span<const Tensor>) {
    survey.tolerance = std::max(survey.tolerance, ToleranceOfFormats(graph));
    survey.work += WorkOf(graph);
    roundings.Visit(piece, graph);
    for (Value value = 0; value < graph.size(); ++value) {
      if (IsLayer(graph, value) && named.insert(LayerNameOf(graph[value])).second)
        survey.layers.push_back(LayerNameOf(graph[value]));
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(WalkPieces(program, inputs, plain, visit));
  survey.is_rounded = roundings.Finish();
  // Host operations are in no graph, so a type may show only in the model's inputs and outputs.
  for (const std::span<const DeclaredTensor> tensors : {program.inputs(), program.outputs()}) {
    for (const DeclaredTensor& tensor : tensors) {
      if (tensor.dtype && Is16BitFloat(*tensor.dtype))
        survey.tolerance = std::max(survey.tolerance, ToleranceOfRounding(*tensor.dtype));
    }
  }
  AllowForAccuracyLevels(program, survey);
  return survey;
}

}  // namespace gauntlet
