#include "engine/backends/cuda/exec/conv_graph.h"

#include <unordered_map>

#include "engine/backends/cuda/exec/graph_with_engines.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet::cuda {
namespace {

namespace fe = cudnn_frontend;
using Node = std::shared_ptr<fe::graph::Tensor_attributes>;

constexpr int64_t kLikeliestEngines = 4, kAllEngines = INT64_MAX;

enum Uid : uint8_t { kX = 1, kW, kOut, kResidual, kBias };

fe::DataType_t TypeOf(DType dtype) {
  if (Is16BitFloat(dtype))
    return dtype == DType::kF16 ? fe::DataType_t::HALF : fe::DataType_t::BFLOAT16;
  return dtype == DType::kF64 ? fe::DataType_t::DOUBLE : fe::DataType_t::FLOAT;
}

// The graph API has no layouts. It reads them from the strides.
std::vector<int64_t> StridesOf(const std::vector<int64_t>& shape, bool channels_last) {
  std::vector<int64_t> strides(shape.size(), 1);
  int64_t pitch = channels_last ? shape[1] : 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (channels_last && axis == 1) continue;
    strides[axis] = pitch;
    pitch *= shape[axis];
  }
  return strides;
}

// Winograd and FFT lose precision, and spread a NaN beyond its window. Tensor cores round f32.
std::vector<fe::NumericalNote_t> InexactKinds(const ConvProblem& problem) {
  using enum fe::NumericalNote_t;
  std::vector kinds = {
      WINOGRAD, WINOGRAD_TILE_4x4,           WINOGRAD_TILE_6x6,  WINOGRAD_TILE_13x13,
      FFT,      REDUCED_PRECISION_REDUCTION, DOWN_CONVERT_INPUTS};
  if (problem.dtype == DType::kF32 && !problem.allow_tf32) kinds.push_back(TENSOR_CORE);
  return kinds;
}

// For 16-bit groups with their channels first, the usual heuristic may name no tensor-core engine.
// The other one is no better in general, and far worse for some depthwise filters.
cudnnBackendHeurMode_t HeuristicFor(const ConvProblem& problem) {
  const int64_t group_channels = problem.w.shape[1];
  const int64_t channels = (problem.transposed ? problem.out : problem.x).shape[1];
  return Is16BitFloat(problem.dtype) && !problem.channels_last && group_channels > 1 &&
                 group_channels < channels
             ? CUDNN_HEUR_MODE_B
             : CUDNN_HEUR_MODE_A;
}

absl::Status Check(fe::error_t error) {
  if (error.is_good()) return absl::OkStatus();
  return MachineFailure("cuDNN: ", error.get_message());
}

absl::Status CheckEngine(fe::error_t error) {
  if (error.is_good()) return absl::OkStatus();
  return Refusal("cuDNN has no engine for it: ", error.get_message());
}

class FrontendGraph : public ConvGraph {
 public:
  FrontendGraph(const Library& library, const ConvProblem& problem)
      : library_(library), problem_(problem) {}
  FrontendGraph(const FrontendGraph&) = delete;
  FrontendGraph& operator=(const FrontendGraph&) = delete;
  ~FrontendGraph() override {
    const FrontendScope scope(library_.api);
    graph_.reset();
  }

  absl::Status Find(Search search) {
    const FrontendScope scope(library_.api);
    ABSL_RETURN_IF_ERROR(Describe());
    const int64_t most = search == Search::kLikeliest ? kLikeliestEngines : kAllEngines;
    ABSL_RETURN_IF_ERROR(CheckEngine(graph_->AddRanked(HeuristicFor(problem_), most)));
    if (search == Search::kAny) {
      ABSL_RETURN_IF_ERROR(CheckEngine(graph_->AddRanked(CUDNN_HEUR_MODE_FALLBACK, most)));
    }
    return BuildFirstPlan(/*may_compile=*/search == Search::kAny);
  }

  absl::Status Use(const ConvEngine& engine) {
    const FrontendScope scope(library_.api);
    ABSL_RETURN_IF_ERROR(Describe());
    ABSL_RETURN_IF_ERROR(CheckEngine(graph_->Add(engine)));
    return BuildFirstPlan(/*may_compile=*/false);
  }

  std::optional<ConvEngine> engine() const override {
    const FrontendScope scope(library_.api);
    return graph_->EngineAt(plan_);
  }

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status Enqueue(const Addresses& addresses, void* workspace,
                       cudaStream_t stream) const override {
    const FrontendScope scope(library_.api);
    if (const cudnnStatus_t status = library_.api.cudnnSetStream(library_.handle, stream))
      return MachineFailure("cuDNN: ", library_.api.cudnnGetErrorString(status));
    std::unordered_map<int64_t, void*> by_uid = {
        {kX, addresses.x}, {kW, addresses.w}, {kOut, addresses.out}};
    if (problem_.residual) by_uid[kResidual] = addresses.residual;
    if (problem_.bias) by_uid[kBias] = addresses.bias;
    return Check(graph_->execute_plan_at_index(library_.handle, by_uid, workspace, plan_));
  }

 private:
  Node Place(Node node, Uid uid, const ConvProblem::Array& array) const {
    node->set_uid(uid)
        .set_dim(array.shape)
        .set_stride(StridesOf(array.shape, problem_.channels_last))
        .set_alignment(array.alignment);
    return node;
  }

  Node Input(Uid uid, const ConvProblem::Array& array) {
    return Place(graph_->tensor(fe::graph::Tensor_attributes()), uid, array);
  }

  template <typename Window>
  Window WindowOf() const {
    return Window()
        .set_padding(problem_.padding)
        .set_stride(problem_.steps)
        .set_dilation(problem_.dilations);
  }

  absl::Status Describe() {
    using Pointwise = fe::graph::Pointwise_attributes;
    const fe::DataType_t sums = TypeOf(problem_.dtype == DType::kF64 ? DType::kF64 : DType::kF32);
    graph_ = std::make_unique<GraphWithEngines>();
    graph_->set_io_data_type(TypeOf(problem_.dtype))
        .set_intermediate_data_type(sums)
        .set_compute_data_type(sums);
    const Node x = Input(kX, problem_.x);
    const Node w = Input(kW, problem_.w);
    // A transposed convolution is the gradient of an ordinary one.
    Node result = problem_.transposed
                      ? graph_->conv_dgrad(x, w, WindowOf<fe::graph::Conv_dgrad_attributes>())
                      : graph_->conv_fprop(x, w, WindowOf<fe::graph::Conv_fprop_attributes>());
    // cuDNN has ready engines only for this order.
    const Pointwise add = Pointwise().set_mode(fe::PointwiseMode_t::ADD);
    if (problem_.residual)
      result = graph_->pointwise(result, Input(kResidual, *problem_.residual), add);
    if (problem_.bias) result = graph_->pointwise(result, Input(kBias, *problem_.bias), add);
    if (problem_.has_relu)
      result = graph_->pointwise(result, Pointwise().set_mode(fe::PointwiseMode_t::RELU_FWD));
    Place(result, kOut, problem_.out)->set_output(true);
    ABSL_RETURN_IF_ERROR(Check(graph_->validate()));
    return CheckEngine(graph_->build_operation_graph(library_.handle));
  }

  absl::Status BuildFirstPlan(bool may_compile) {
    ABSL_RETURN_IF_ERROR(Check(graph_->ReadNotes()));
    if (!may_compile) graph_->deselect_behavior_notes({fe::BehaviorNote_t::RUNTIME_COMPILATION});
    graph_->deselect_numeric_notes(InexactKinds(problem_));
    graph_->deselect_workspace_greater_than(library_.most_workspace_bytes);
    for (plan_ = 0; plan_ < graph_->get_execution_plan_count(); ++plan_) {
      if (graph_->build_plan_at_index(plan_).is_good())
        return Check(graph_->get_workspace_size_plan_at_index(plan_, workspace_bytes_));
    }
    return Refusal("none of cuDNN's ", plan_, " engines for it is exact and fits the workspace");
  }

  const Library library_;
  const ConvProblem problem_;
  std::unique_ptr<GraphWithEngines> graph_;
  int64_t plan_ = 0;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ConvGraph>> ConvGraph::Find(const Library& library,
                                                           const ConvProblem& problem,
                                                           Search search) {
  auto graph = std::make_unique<FrontendGraph>(library, problem);
  ABSL_RETURN_IF_ERROR(graph->Find(search));
  return graph;
}

absl::StatusOr<std::unique_ptr<ConvGraph>> ConvGraph::With(const Library& library,
                                                           const ConvProblem& problem,
                                                           const ConvEngine& engine) {
  auto graph = std::make_unique<FrontendGraph>(library, problem);
  ABSL_RETURN_IF_ERROR(graph->Use(engine));
  return graph;
}

}  // namespace gauntlet::cuda
