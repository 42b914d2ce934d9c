// A graph of cudnn-frontend's whose list of engines is quick to fill. The front end's own ways
// fetch every engine that the heuristic knows, which takes milliseconds, and reject the settings of
// a cuDNN that is newer than its headers.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_GRAPH_WITH_ENGINES_H_
#define ENGINE_BACKENDS_CUDA_EXEC_GRAPH_WITH_ENGINES_H_

#include <optional>
#include <vector>

#include "engine/backends/cuda/exec/conv_graph.h"
#include "engine/backends/cuda/exec/redirected_frontend.h"

namespace gauntlet::cuda {

// Build the operation graph, add engines, and then read their notes once.
class GraphWithEngines : public cudnn_frontend::graph::Graph {
 public:
  using Error = cudnn_frontend::error_t;

  Error AddRanked(cudnnBackendHeurMode_t mode, int64_t most) {
    auto heuristic = cudnn_frontend::EngineHeuristicsBuilder()
                         .setOperationGraph(*operation_graph)
                         .setHeurMode(mode)
                         .build();
    if (heuristic.get_status() != CUDNN_STATUS_SUCCESS) return Failure(heuristic.get_error());
    const auto& ranked =
        heuristic.getEngineConfig(most == INT64_MAX ? heuristic.getEngineConfigCount() : most);
    if (heuristic.get_status() != CUDNN_STATUS_SUCCESS) return Failure(heuristic.get_error());
    configs_.insert(configs_.end(), ranked.begin(), ranked.end());
    return {};
  }

  Error Add(const ConvEngine& wanted) {
    namespace detail = cudnn_frontend::detail;
    detail::backend_descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    Error error = detail::create_engine(engine, wanted.index, operation_graph->get_raw_desc());
    if (error.is_bad()) return error;
    std::vector<detail::backend_descriptor> knobs;
    for (const auto& [type, value] : wanted.knobs) {
      void* knob = knobs.emplace_back(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR).get_ptr();
      detail::set_attribute(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type);
      detail::set_attribute(knob, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &value);
      if (detail::finalize(knob) != CUDNN_STATUS_SUCCESS) return Failure("a setting is invalid");
    }
    configs_.push_back(
        cudnn_frontend::make_shared_backend_pointer(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    return detail::create_engine_config(configs_.back(), engine, knobs);
  }

  Error ReadNotes() {
    plans.enqueue_engine_configs(configs_);
    return plans.query_properties();
  }

  std::optional<ConvEngine> EngineAt(int64_t position) const {
    ConvEngine engine;
    if (cudnn_frontend::detail::get_engine_id_and_knobs(configs_[position], engine.index,
                                                        engine.knobs) != CUDNN_STATUS_SUCCESS)
      return {};
    return engine;
  }

 private:
  static Error Failure(const char* why) {
    return {cudnn_frontend::error_code_t::CUDNN_BACKEND_API_FAILED, why};
  }

  cudnn_frontend::EngineConfigList configs_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_GRAPH_WITH_ENGINES_H_
