// cuDNN's graph API. Its heuristic first names engines that a caller must pass over, as a real one
// may, and running one of those fails.

#include <algorithm>
#include <cstdio>

#include "absl/base/no_destructor.h"
#include "engine/backends/cuda/device/cudnn_api.h"
#include "engine/backends/cuda/interpreted/cudnn_graph.h"
#include "engine/backends/cuda/interpreted/libraries.h"
#include "engine/backends/cuda/interpreted/library_call.h"
#include "engine/backends/cuda/interpreted/session.h"

namespace gauntlet::cuda::interpreted {
namespace cudnn {
namespace {

using Descriptor = CudnnDescriptor;

constexpr auto kCodeOf = CodeOf<CUDNN_STATUS_BAD_PARAM>;

enum Engine : uint8_t { kWinograd, kCompiledAtRunTime, kTensorCores, kDirect, kReference };

struct Library {
  CUstream stream = nullptr;
};

Library& LibraryOf(cudnnHandle_t handle) { return *reinterpret_cast<Library*>(handle); }
Descriptor& Of(cudnnBackendDescriptor_t handle) { return *static_cast<Descriptor*>(handle); }

absl::StatusOr<CudnnGraph> Read(const Descriptor& graph) {
  return ReadCudnnGraph(graph, Session::Current().compute_capability());
}

// A caller must cope with a heuristic that has nothing ready. Here it has nothing for an epilogue
// in three axes, and for f64 going backward.
std::vector<Engine> RankedEngines(const ConvolutionDescription& c, cudnnBackendHeurMode_t mode) {
  if (mode == CUDNN_HEUR_MODE_FALLBACK) return {kReference};
  if (c.is_backward && c.x.type == CUDNN_DATA_DOUBLE) return {kWinograd};
  if (c.bias && c.window.strides.size() == 3) return {kWinograd, kCompiledAtRunTime};
  return {kWinograd, kCompiledAtRunTime, kWinograd, kTensorCores, kDirect};
}

Engine EngineOf(const Descriptor& engine) {
  return static_cast<Engine>(engine.One<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
}

// Checks what the caller has set, and adds the attributes that the library computes.
absl::Status Finalize(Descriptor& d);

absl::Status Rank(Descriptor& heuristic) {
  const Descriptor graph = heuristic.Part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  ABSL_ASSIGN_OR_RETURN(const CudnnGraph read, Read(graph));
  const auto mode = heuristic.One<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
  for (const Engine index : RankedEngines(read.convolution, mode)) {
    Descriptor engine{.kind = CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                      .parts = {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}}}};
    engine.Set<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index});
    ABSL_RETURN_IF_ERROR(Finalize(engine));
    Descriptor config{.kind = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                      .parts = {{CUDNN_ATTR_ENGINECFG_ENGINE, {engine}}}};
    ABSL_RETURN_IF_ERROR(Finalize(config));
    heuristic.parts[CUDNN_ATTR_ENGINEHEUR_RESULTS].push_back(std::move(config));
  }
  return absl::OkStatus();
}

absl::Status Finalize(Descriptor& d) {
  d.is_final = true;
  switch (d.kind) {
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      d.Set<int64_t>(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, {kReference + 1});
      return Read(d).status();
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      return Rank(d);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
      if (EngineOf(d) == kWinograd)
        d.Set(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, std::vector{CUDNN_NUMERICAL_NOTE_WINOGRAD});
      if (EngineOf(d) == kTensorCores)
        d.Set(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, std::vector{CUDNN_NUMERICAL_NOTE_TENSOR_CORE});
      if (EngineOf(d) == kCompiledAtRunTime)
        d.Set(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
              std::vector{CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION});
      break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
      d.Set<int64_t>(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, {kWorkspaceBytes});
      d.Set<int32_t>(CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, {0});
      break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      d.Set<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, {kWorkspaceBytes});
      break;
    default:
      break;
  }
  return absl::OkStatus();
}

int64_t BytesOfOne(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN || type == CUDNN_TYPE_CHAR) return 1;
  const bool is_wide = type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_INT64 ||
                       type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR;
  return is_wide ? 8 : 4;
}

cudnnStatus_t Set(cudnnBackendDescriptor_t handle, Descriptor::Name name,
                  cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  Descriptor& d = Of(handle);
  if (d.is_final) return kCodeOf(CheckRules({{false, "a finalized descriptor does not change"}}));
  if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    d.bytes[name].assign(static_cast<const char*>(values), count * BytesOfOne(type));
    return CUDNN_STATUS_SUCCESS;
  }
  std::vector<Descriptor>& parts = d.parts[name] = {};
  for (const auto part : std::span(static_cast<const cudnnBackendDescriptor_t*>(values), count))
    parts.push_back(Of(part));
  return kCodeOf(CheckRules({{std::ranges::all_of(parts, &Descriptor::is_final),
                              "a descriptor is finalized before it goes into another"}}));
}

// With no room for values, it gives their number.
cudnnStatus_t Get(cudnnBackendDescriptor_t handle, Descriptor::Name name,
                  cudnnBackendAttributeType_t type, int64_t room, int64_t* count, void* values) {
  Descriptor& d = Of(handle);
  const bool are_parts = type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  int64_t given =
      are_parts ? std::ssize(d.parts[name]) : std::ssize(d.bytes[name]) / BytesOfOne(type);
  if (values != nullptr) {
    given = std::min(given, room);
    if (!are_parts) d.bytes[name].copy(static_cast<char*>(values), given * BytesOfOne(type));
    for (int64_t i = 0; are_parts && i < given; ++i)
      Of(static_cast<cudnnBackendDescriptor_t*>(values)[i]) = d.parts[name][i];
  }
  if (count != nullptr) *count = given;
  return CUDNN_STATUS_SUCCESS;
}

std::string VariantOf(const ConvolutionDescription& c) {
  std::string_view type = c.rounds_to_tf32() ? "tf32" : "f32";
  if (c.x.type == CUDNN_DATA_DOUBLE) type = "f64";
  if (c.x.type == CUDNN_DATA_HALF) type = "f16";
  if (c.x.type == CUDNN_DATA_BFLOAT16) type = "bf16";
  return absl::StrCat(c.is_backward ? "backward " : "", type, " in ", c.window.strides.size(),
                      " axes", c.x.format == CUDNN_TENSOR_NHWC ? ", channels last" : "",
                      c.window.groups > 1 ? ", groups" : "", c.residual ? ", residual" : "",
                      c.bias ? ", bias" : "", c.has_relu ? ", relu" : "");
}

absl::Status Execute(CUstream stream, const Descriptor& plan, const Descriptor& addresses) {
  const Descriptor engine =
      plan.Part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).Part(CUDNN_ATTR_ENGINECFG_ENGINE);
  ABSL_ASSIGN_OR_RETURN(const CudnnGraph graph,
                        Read(engine.Part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)));
  ConvolutionDescription c = graph.convolution;
  c.uses_tensor_cores = EngineOf(engine) == kTensorCores;
  const auto numbers = addresses.List<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = addresses.List<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  std::map<int64_t, void*> by_number;
  for (size_t i = 0; i < std::min(numbers.size(), pointers.size()); ++i)
    by_number[numbers[i]] = pointers[i];
  for (const auto& [number, alignment] : graph.alignments) {
    ABSL_RETURN_IF_ERROR(CheckRules({{by_number[number] != nullptr, "each tensor has an address"},
                                     {IsAligned(by_number[number], alignment),
                                      "an address has the alignment that its tensor states"}}));
  }
  ABSL_RETURN_IF_ERROR(CheckRules(
      {{EngineOf(engine) != kWinograd, "the engine multiplies directly"},
       {EngineOf(engine) != kCompiledAtRunTime && (EngineOf(engine) != kReference || !c.bias),
        "a slow engine is used only where no other will do"}}));
  const ConvolutionArguments arguments{by_number[graph.x], by_number[graph.w], by_number[graph.y],
                                       by_number[graph.residual], by_number[graph.bias]};
  const int64_t filter_elements = c.w.elements() / c.w.sizes[0];
  return Enqueue(stream,
                 {.function = "cudnnBackendExecute",
                  .variant = VariantOf(c),
                  .multiply_adds = static_cast<double>(c.y.elements() * filter_elements),
                  .elements = static_cast<double>(c.x.elements() + c.w.elements() + c.y.elements()),
                  .workspace = addresses.One<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE),
                  .compute = [=](const Allowance& allowance) {
                    return ComputeConvolution(c, arguments, allowance);
                  }});
}

void AddHandles(Cudnn& api) {
  api.cudnnCreate = [](cudnnHandle_t* handle) {
    *handle = reinterpret_cast<cudnnHandle_t>(new Library());
    return CUDNN_STATUS_SUCCESS;
  };
  api.cudnnDestroy = [](cudnnHandle_t handle) {
    delete &LibraryOf(handle);
    return CUDNN_STATUS_SUCCESS;
  };
  api.cudnnSetStream = [](cudnnHandle_t handle, cudaStream_t stream) {
    LibraryOf(handle).stream = stream;
    return CUDNN_STATUS_SUCCESS;
  };
  api.cudnnGetStream = [](cudnnHandle_t handle, cudaStream_t* stream) {
    *stream = LibraryOf(handle).stream;
    return CUDNN_STATUS_SUCCESS;
  };
}

Cudnn MakeTable() {
  Cudnn api{.info = {kLibraryVersion}};
  AddHandles(api);
  api.cudnnGetVersion = [] { return size_t{CUDNN_VERSION}; };
  api.cudnnGetErrorString = [](cudnnStatus_t) { return LatestReason(); };
  api.cudnnGetLastErrorString = [](char* text, size_t room) {
    std::snprintf(text, room, "%s", LatestReason());
  };
  api.cudnnBackendCreateDescriptor = [](cudnnBackendDescriptorType_t kind,
                                        cudnnBackendDescriptor_t* handle) {
    *handle = new Descriptor{.kind = kind};
    return CUDNN_STATUS_SUCCESS;
  };
  api.cudnnBackendDestroyDescriptor = [](cudnnBackendDescriptor_t handle) {
    delete static_cast<Descriptor*>(handle);
    return CUDNN_STATUS_SUCCESS;
  };
  api.cudnnBackendSetAttribute = Set;
  api.cudnnBackendGetAttribute = Get;
  api.cudnnBackendFinalize = [](cudnnBackendDescriptor_t handle) {
    return kCodeOf(Finalize(Of(handle)));
  };
  api.cudnnBackendExecute = [](cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                               cudnnBackendDescriptor_t addresses) {
    return kCodeOf(Execute(LibraryOf(handle).stream, Of(plan), Of(addresses)));
  };
  return api;
}

}  // namespace
}  // namespace cudnn

const Cudnn& InterpretedCudnn() {
  static const absl::NoDestructor<Cudnn> api(cudnn::MakeTable());
  return *api;
}

}  // namespace gauntlet::cuda::interpreted
