#include "engine/backends/cuda/exec/conv.h"

#include <climits>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "engine/backends/cuda/exec/choices_by_size.h"
#include "engine/backends/cuda/exec/conv_graph.h"
#include "engine/base/lru_cache.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

constexpr size_t kMostGraphs = 1024;
constexpr int64_t kLargestAlignment = 16;

// Per spatial axis. The library has no 1-D convolution, so that gets a second axis.
std::vector<int64_t> Spatial(std::span<const int64_t> values, int64_t filler) {
  std::vector<int64_t> result(values.begin(), values.end());
  if (result.size() == 1) result.insert(result.begin(), filler);
  return result;
}

int64_t AlignmentOf(const View& view, const Bindings& bindings) {
  const int64_t bits = Operand(view, bindings).byte_offset | kLargestAlignment;
  return bits & -bits;
}

ConvProblem ProblemOf(const ConvStep& step, const CudnnEpilogue* epilogue,
                      const Bindings& bindings) {
  const auto array_of = [&](const View& view) {
    const std::vector<int64_t> shape = Evaluate(view.shape, bindings);
    std::vector<int64_t> sizes =
        Spatial(std::span(shape).subspan(step.channels_last ? 1 : 2, shape.size() - 2), 1);
    sizes.insert(sizes.begin(), {shape[0], step.channels_last ? shape.back() : shape[1]});
    return ConvProblem::Array{sizes, AlignmentOf(view, bindings)};
  };
  ConvProblem problem{.dtype = step.x.dtype,
                      .x = array_of(step.x),
                      .w = array_of(step.w),
                      .out = array_of(epilogue == nullptr ? step.out : epilogue->out),
                      .padding = Spatial(Evaluate(step.padding, bindings), 0),
                      .steps = Spatial(step.steps, 1),
                      .dilations = Spatial(step.dilations, 1),
                      .transposed = step.transposed,
                      .channels_last = step.channels_last,
                      .allow_tf32 = step.allow_tf32};
  if (epilogue == nullptr) return problem;
  if (epilogue->residual) problem.residual = array_of(*epilogue->residual);
  problem.bias = {std::vector<int64_t>(problem.out.shape.size(), 1),
                  AlignmentOf(epilogue->bias, bindings)};
  problem.bias->shape[1] = problem.out.shape[1];
  problem.has_relu = epilogue->has_relu;
  return problem;
}

// All but the sizes that may change from call to call.
std::string LayerText(const ConvProblem& p) {
  std::string text =
      absl::StrCat(p.transposed ? "transposed " : "", p.channels_last ? "channels-last " : "",
                   "filter ", TypeText(p.dtype, p.w.shape), " from ", p.x.shape[1], " to ",
                   p.out.shape[1], " channels, strides ", absl::StrJoin(p.steps, ","),
                   " dilations ", absl::StrJoin(p.dilations, ","), p.allow_tf32 ? " tf32" : "",
                   " aligned ", p.x.alignment, ",", p.w.alignment, ",", p.out.alignment);
  if (p.residual) absl::StrAppend(&text, " + residual aligned ", p.residual->alignment);
  if (p.bias) absl::StrAppend(&text, " + bias aligned ", p.bias->alignment);
  return p.has_relu ? text + " with ReLU" : text;
}

std::string TextOf(const ConvProblem& p) {
  return absl::StrCat(TypeText(p.dtype, p.x.shape), " to ", TypeText(p.dtype, p.out.shape),
                      " padding ", absl::StrJoin(p.padding, ","), " by ", LayerText(p));
}

class CudnnConvolutions : public Convolutions {
 public:
  CudnnConvolutions(const Device& device, const Cudnn& api, Owned<cudnnHandle_t> handle)
      : device_(device),
        handle_(std::move(handle)),
        library_{api, handle_.get(), kLargestConvWorkspace} {}

  absl::StatusOr<Launch> Prepare(const ConvStep& step, const Bindings& bindings) override {
    if (IsEmpty(step, bindings)) return FillWithZeros(device_, step.out, bindings);
    return LaunchOf(step, nullptr, bindings);
  }

  absl::StatusOr<Launch> Prepare(const std::pair<ConvStep, CudnnEpilogue>& fused,
                                 const Bindings& bindings) override {
    if (IsEmpty(fused.first, bindings)) return Refusal("cuDNN takes no empty tensor");
    return LaunchOf(fused.first, &fused.second, bindings);
  }

 private:
  using Graph = absl::StatusOr<std::shared_ptr<ConvGraph>>;

  struct Layer {
    ChoicesBySize<ConvEngine> engines;
    bool is_left_unfused = false;
  };

  static bool IsEmpty(const ConvStep& step, const Bindings& bindings) {
    return Evaluate(Product(step.x.shape), bindings) == 0 ||
           Evaluate(Product(step.out.shape), bindings) == 0;
  }

  absl::StatusOr<Launch> LaunchOf(const ConvStep& step, const CudnnEpilogue* epilogue,
                                  const Bindings& bindings) {
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<ConvGraph> graph,
                          GraphOf(ProblemOf(step, epilogue, bindings)));
    const bool is_fused = epilogue != nullptr;
    return Launch{[graph, x = Operand(step.x, bindings), w = Operand(step.w, bindings),
                   out = Operand(is_fused ? epilogue->out : step.out, bindings),
                   residual = is_fused ? Operand(epilogue->residual, bindings) : Operand(),
                   bias = is_fused ? Operand(epilogue->bias, bindings)
                                   : Operand()](const LaunchContext& context) {
                    return graph->Enqueue({x.In(context), w.In(context), out.In(context),
                                           residual.In(context), bias.In(context)},
                                          context.workspace, context.stream);
                  },
                  graph->workspace_bytes()};
  }

  // A refusal is kept too, since many layers of a model are alike.
  Graph GraphOf(const ConvProblem& problem) {
    const std::string text = TextOf(problem);
    if (const Graph* known = graphs_.Find(text)) return *known;
    if (std::max(ElementCount(problem.x.shape), ElementCount(problem.out.shape)) > INT_MAX)
      return Refusal("cuDNN takes fewer than 2^31 elements: ", text);
    absl::StatusOr<std::unique_ptr<ConvGraph>> planned = Plan(problem);
    if (!planned.ok() && !absl::IsUnimplemented(planned.status()))
      return At(text, planned.status());
    if (graphs_.size() >= kMostGraphs) graphs_.TakeOldest();
    if (!planned.ok()) return graphs_.Insert(text, At(text, planned.status()));
    return graphs_.Insert(text, device_.Own(planned->release(), std::default_delete<ConvGraph>()));
  }

  absl::StatusOr<std::unique_ptr<ConvGraph>> Plan(const ConvProblem& problem) {
    auto& [engines, is_left_unfused] = layers_[LayerText(problem)];
    if (is_left_unfused) return Refusal("cuDNN had no engine for this epilogue at an earlier size");
    const int64_t size = ElementCount(problem.out.shape);
    if (const ConvEngine* borrowed = engines.Borrow(size)) {
      if (auto graph = ConvGraph::With(library_, problem, *borrowed); graph.ok()) {
        device_.reporter().Note(&Report::paths, "cudnn:borrowed");
        return graph;
      }
    }
    using enum ConvGraph::Search;
    auto graph = ConvGraph::Find(library_, problem, kLikeliest);
    if (!graph.ok()) graph = ConvGraph::Find(library_, problem, kReady);
    // An epilogue is better run by a kernel of ours than by one of the remaining engines.
    is_left_unfused = !graph.ok() && problem.bias;
    if (!graph.ok())
      return problem.bias ? std::move(graph) : ConvGraph::Find(library_, problem, kAny);
    if (std::optional<ConvEngine> engine = (*graph)->engine())
      engines.Keep(size, *std::move(engine));
    return graph;
  }

  const Device& device_;
  const Owned<cudnnHandle_t> handle_;
  const ConvGraph::Library library_;
  LruCache<std::string, Graph> graphs_;
  std::unordered_map<std::string, Layer> layers_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Convolutions>> Convolutions::Create(const Device& device) {
  ABSL_ASSIGN_OR_RETURN(const Cudnn* api, device.cudnn());
  cudnnHandle_t handle = nullptr;
  if (const cudnnStatus_t status = api->cudnnCreate(&handle); status != CUDNN_STATUS_SUCCESS) {
    return MachineFailure("starting cuDNN: ", api->cudnnGetErrorString(status));
  }
  device.reporter().Update(
      [&](Counters&, Report& report) { report.libraries["cudnn"] = api->info.version; });
  return std::make_unique<CudnnConvolutions>(device, *api, device.Own(handle, api->cudnnDestroy));
}

}  // namespace gauntlet::cuda
