// Models, their contexts and their states.

#include "engine/api/model.h"

#include "absl/cleanup/cleanup.h"
#include "engine/api/state.h"
#include "engine/python/native/bindings.h"
#include "engine/python/native/runs.h"
#include "engine/types/status.h"

namespace gauntlet::python {
namespace {

using Names = std::vector<std::string>;
using WeightInputs = std::vector<std::pair<std::string, std::vector<int64_t>>>;

std::vector<TensorRef> RefsFromPython(std::vector<Ref> refs) {
  std::vector<TensorRef> converted;
  converted.reserve(refs.size());
  for (Ref& ref : refs) converted.push_back(FromPython(std::move(ref)));
  return converted;
}

nb::list TypesOf(std::span<const TensorRef> refs) {
  nb::list types;
  for (const TensorRef& ref : refs)
    types.append(nb::make_tuple(static_cast<int>(ref.dtype), ref.shape));
  return types;
}

template <typename Range>
nb::tuple Texts(const Range& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(Text(text));
  return nb::tuple(list);
}

nb::object ShapeOf(const DeclaredTensor& tensor) {
  if (!tensor.shape) return nb::none();
  nb::list shape;
  for (const DeclaredAxis& axis : *tensor.shape) {
    if (axis.size) {
      shape.append(*axis.size);
    } else {
      shape.append(axis.name.empty() ? nb::none() : nb::object(Text(axis.name)));
    }
  }
  return nb::tuple(shape);
}

nb::list Describe(const std::vector<DeclaredTensor>& tensors) {
  nb::list list;
  for (const DeclaredTensor& tensor : tensors) {
    const int dtype = tensor.dtype ? static_cast<int>(*tensor.dtype) : 0;
    list.append(nb::make_tuple(Text(tensor.name), dtype, ShapeOf(tensor)));
  }
  return list;
}

nb::list Describe(const std::vector<StepProfile>& steps) {
  nb::list list;
  for (const StepProfile& step : steps) {
    list.append(
        nb::make_tuple(Text(step.origin), Text(step.path), step.seconds, step.flops, step.bytes));
  }
  return list;
}

// With `bytes`, `name` only stands for the model in messages.
Held<Model> Load(const nb::bytes& name, const std::optional<nb::bytes>& bytes, bool random_weights,
                 Names sparse_inputs, Names overridden_inputs, const WeightInputs& weight_inputs) {
  LoadOptions options{random_weights, std::move(sparse_inputs), std::move(overridden_inputs)};
  for (const auto& [input, shape] : weight_inputs) options.weight_inputs.push_back({input, shape});
  const std::string path = PathOf(name);
  const std::string contents = bytes ? PathOf(*bytes) : "";
  return Held(EngineCall().Run(
      [&] { return bytes ? Model::Parse(contents, path, options) : Model::Load(path, options); }));
}

nb::dict CountersOf(Held<CompiledModel>& model) {
  const Counters counters = model->counters();
  nb::dict fields;
  fields["calls"] = counters.calls;
  fields["compiles"] = counters.compiles;
  fields["plan_evictions"] = counters.plan_evictions;
  fields["graph_breaks"] = counters.graph_breaks;
  fields["kernel_compiles"] = counters.kernel_compiles;
  fields["kernel_cache_hits"] = counters.kernel_cache_hits;
  fields["captures"] = counters.captures;
  fields["graph_updates"] = counters.graph_updates;
  fields["replays"] = counters.replays;
  fields["graph_evictions"] = counters.graph_evictions;
  fields["memory_bytes"] = counters.memory_bytes;
  fields["peak_memory_bytes"] = counters.peak_memory_bytes;
  fields["compile_seconds"] = counters.compile_seconds;
  return fields;
}

const char* NameOf(Evidence evidence) {
  if (evidence == Evidence::kRan) return "ran";
  if (evidence == Evidence::kEmulated) return "emulated";
  return evidence == Evidence::kInterpreted ? "interpreted" : "compiled";
}

nb::dict ReportOf(Held<CompiledModel>& model) {
  const Report report = model->report();
  nb::dict fields;
  fields["gpu"] = report.gpu;
  fields["evidence"] = NameOf(report.evidence);
  fields["device"] = report.device;
  fields["device_number"] = report.device_number;
  fields["driver"] = report.driver;
  fields["libraries"] = report.libraries;
  fields["paths"] = Texts(report.paths);
  fields["launched"] = Texts(report.launched);
  fields["fallbacks"] = Texts(report.fallbacks);
  fields["simulated"] = Texts(report.simulated);
  fields["decisions"] = Texts(report.decisions);
  fields["recompiles"] = Texts(report.recompiles);
  fields["graph_breaks"] = Texts(report.graph_breaks);
  return fields;
}

// `allocate` gets the outputs' types, and gives their addresses.
void Run(Held<Context>& context, std::vector<Ref> inputs, nb::handle allocate,
         bool outputs_on_device, uintptr_t stream, bool is_capturing, Held<Weights>* weights,
         bool allow_graphs) {
  const auto place = [&](std::span<TensorRef> outputs) {
    const nb::object addresses = CallPython(allocate, nb::make_tuple(TypesOf(outputs)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].data = PointerTo(nb::cast<uintptr_t>(addresses[i]));
      outputs[i].on_device = outputs_on_device;
    }
  };
  RunPlacing(context, RefsFromPython(std::move(inputs)),
             {PointerTo(stream), is_capturing, weights, allow_graphs}, place);
}

nb::list Prepare(Held<Context>& context, std::vector<Ref> inputs, uintptr_t stream,
                 Held<Weights>* weights) {
  const std::vector<TensorRef> refs = RefsFromPython(std::move(inputs));
  return TypesOf(EngineCall().Run([&]() -> absl::StatusOr<std::vector<TensorRef>> {
    ABSL_RETURN_IF_ERROR(context->SetWeights(weights == nullptr ? Weights() : **weights));
    const absl::Cleanup forget = [&] { context->SetWeights({}).IgnoreError(); };
    return context->Prepare(refs, PointerTo(stream));
  }));
}

void BindContext(nb::module_& module) {
  nb::class_<Held<DeviceTensor>>(module, "DeviceMemory")
      .def_prop_ro("address", [](Held<DeviceTensor>& self) {
        return reinterpret_cast<uintptr_t>(self->data);
      });
  nb::class_<Held<Context>>(module, "Context")
      .def("run", Run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg())
      .def("prepare", Prepare, nb::arg(), nb::arg(), nb::arg().none())
      .def("synchronize",
           [](Held<Context>& self) { EngineCall().Run([&] { return self->Synchronize(); }); })
      .def("profile",
           [](Held<Context>& self, std::vector<Ref> inputs) {
             std::vector<Tensor> tensors;
             for (Ref& input : inputs) tensors.push_back(Borrowed(std::move(input)));
             return Describe(EngineCall().Run([&] { return self->Profile(tensors); }));
           })
      .def("allocate",
           [](Held<Context>& self, int dtype, const std::vector<int64_t>& shape) {
             return Held(EngineCall().Run(
                 [&] { return self->Allocate(static_cast<DType>(dtype), shape); }));
           })
      .def("download", [](Held<Context>& self, Ref from) {
        const TensorRef ref = FromPython(std::move(from));
        return BytesOf(EngineCall().Run([&] { return self->Download(ref); }));
      });
}

TokenLists Generate(Held<State>& state, const TokenLists& prompts, int64_t max_tokens,
                    std::tuple<double, int64_t, double, uint64_t> sampling,
                    std::vector<int64_t> stop_tokens, nb::handle on_token) {
  GenerateOptions options{max_tokens, std::make_from_tuple<Sampling>(sampling),
                          std::move(stop_tokens)};
  EngineCall call;
  if (!on_token.is_none()) {
    options.on_token = [&](int64_t sequence, int64_t token) {
      // The state learns of an error when it next checks for an interrupt.
      call.CallBack([&] { CallPython(on_token, nb::make_tuple(sequence, token)); }).IgnoreError();
    };
  }
  return call.Run([&] { return state->Generate(prompts, options); });
}

void BindState(nb::module_& module) {
  nb::class_<Held<State>>(module, "State")
      .def_prop_ro("capacity", [](Held<State>& self) { return self->capacity(); })
      .def_prop_ro("lengths", [](Held<State>& self) { return self->lengths(); })
      .def("reset_all", [](Held<State>& self) { EngineCall().Run([&] { return self->Reset(); }); })
      .def("reset",
           [](Held<State>& self, int64_t sequence) {
             EngineCall().Run([&] { return self->Reset(sequence); });
           })
      .def("advance",
           [](Held<State>& self, const TokenLists& tokens) {
             return BytesOf(EngineCall().Run([&] { return self->Advance(tokens); }));
           })
      .def("generate", Generate, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("profile", [](Held<State>& self) {
        return Describe(EngineCall().Run([&] { return self->Profile(); }));
      });
}

void BindCompiled(nb::module_& module) {
  const nb::class_<Held<Weights>> weights(module, "Weights");
  nb::class_<Held<CompiledModel>>(module, "Compiled")
      .def("counters", CountersOf)
      .def("report", ReportOf)
      .def("quantization",
           [](Held<CompiledModel>& self) { return Options{.quant = self->quantization()}; })
      .def("reset",
           [](Held<CompiledModel>& self) {
             const WithoutGil released;
             self->Reset();
           })
      .def("new_context", [](Held<CompiledModel>& self) { return Held(self->NewContext()); })
      .def("share",
           [](Held<CompiledModel>& self, std::vector<std::pair<Ref, uint64_t>> values) {
             std::vector<SharedWeight> shared;
             for (auto& [ref, version] : values)
               shared.push_back({FromPython(std::move(ref)), version});
             return Held(Check(self->Share(std::move(shared))));
           })
      .def("new_state", [](Held<CompiledModel>& self, int64_t sequences, int64_t capacity,
                           int64_t prompt_chunk, const std::string& logits) {
        const StateOptions options{sequences, capacity, prompt_chunk, logits};
        return Held(EngineCall().Run([&] { return State::Create(*self, options); }));
      });
}

}  // namespace

void BindModel(nb::module_& module) {
  BindContext(module);
  BindState(module);
  BindCompiled(module);
  nb::class_<Held<Model>>(module, "Model")
      .def("inputs", [](Held<Model>& self) { return Describe(self->inputs()); })
      .def("outputs", [](Held<Model>& self) { return Describe(self->outputs()); })
      .def("compile", [](Held<Model>& self, const Options& options) {
        return Held(EngineCall().Run([&] { return self->Compile(options); }));
      });
  module.def("load", Load, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace gauntlet::python
