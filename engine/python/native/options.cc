// Options, quantizers and recipes.

#include "engine/api/options.h"

#include "engine/api/recipe.h"
#include "engine/python/native/bindings.h"

namespace gauntlet::python {
namespace {

// A pool that two Python functions stand for.
class PythonAllocator : public Allocator {
 public:
  PythonAllocator(nb::object allocate, nb::object free)
      : allocate_(allocate.release()), free_(free.release()) {}

  ~PythonAllocator() override {
    WithGil([this] {
      allocate_.dec_ref();
      free_.dec_ref();
    });
  }

  void* Allocate(int64_t bytes, int device) override {
    uintptr_t address = 0;
    WithGil([&] {
      try {
        nb::try_cast(CallPython(allocate_, nb::make_tuple(bytes, device)), address);
      } catch (nb::python_error& error) {
        // The call then ends, and Python sees the Ctrl-C that it swallowed here.
        if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
      }
    });
    return PointerTo(address);
  }

  void Free(void* memory) override {
    WithGil([&] {
      // A destructor may run while an exception is on its way.
      const nb::error_scope pending;
      try {
        CallPython(free_, nb::make_tuple(reinterpret_cast<uintptr_t>(memory)));
      } catch (nb::python_error& error) {
        error.discard_as_unraisable("freeing GPU memory");
      }
    });
  }

 private:
  const nb::handle allocate_;
  const nb::handle free_;
};

Quantizer Parsed(const std::string& text) { return Check(Quantizer::Parse(text)); }

template <typename Field>
void DefineQuantField(nb::class_<Options>& options, const char* name, Field Quantization::* field) {
  options.def_prop_rw(
      name, [field](const Options& self) { return self.quant.*field; },
      [field](Options& self, Field value) { self.quant.*field = std::move(value); });
}

std::map<std::string, std::string> LayersOf(const Options& options) {
  std::map<std::string, std::string> layers;
  for (const auto& [name, quantizer] : options.quant.layers) layers[name] = quantizer.ToString();
  return layers;
}

}  // namespace

void BindOptions(nb::module_& module) {
  module.def("axes", [] {
    nb::dict axes;
    for (const OptionAxis& axis : OptionAxes()) axes[Text(axis.name)] = nb::cast(axis.values);
    return axes;
  });
  module.def("quantizer_text", [](const std::string& text) { return Parsed(text).ToString(); });
  module.def("quantizer_hash", [](const std::string& text) { return Parsed(text).Hash(); });

  nb::class_<Options> options(module, "Options");
  DefineQuantField(options, "include", &Quantization::include);
  DefineQuantField(options, "exclude", &Quantization::exclude);
  DefineQuantField(options, "error_budget", &Quantization::error_budget);
  options.def(nb::init<>())
      .def_rw("recompile_limit", &Options::recompile_limit)
      .def_rw("fail_at_recompile_limit", &Options::fail_at_recompile_limit)
      .def_rw("graph_cache_size", &Options::graph_cache_size)
      .def_rw("emulate", &Options::emulate)
      .def_rw("compile_only", &Options::compile_only)
      .def_rw("device", &Options::device)
      .def_rw("cpu_threads", &Options::cpu_threads)
      .def_rw("cache_directory", &Options::cache_directory)
      .def_rw("poison_buffers", &Options::poison_buffers)
      .def_rw("verify_passes", &Options::verify_passes)
      .def_rw("disabled_passes", &Options::disabled_passes)
      .def_rw("dump_directory", &Options::dump_directory)
      .def_rw("interpret", &Options::interpret)
      .def_rw("interpret_budget", &Options::interpret_budget)
      .def_rw("keep_fp32", &Options::keep_fp32)
      .def_prop_ro("layers", LayersOf)
      .def_prop_ro("quantizer", [](const Options& self) { return self.quant.quantizer.ToString(); })
      .def("set", [](Options& self, const std::string& axis,
                     const std::string& value) { Check(self.Set(axis, value)); })
      .def("set_layer", [](Options& self, const std::string& name,
                           const std::string& text) { self.quant.layers[name] = Parsed(text); })
      .def("mark",
           [](Options& self, const std::string& name, bool is_dynamic, int64_t min, int64_t max) {
             self.dimensions[name] = {is_dynamic ? ShapeMode::kDynamic : ShapeMode::kStatic, min,
                                      max};
           })
      .def("set_allocator",
           [](Options& self, nb::object allocate, nb::object free) {
             self.allocator =
                 std::make_shared<PythonAllocator>(std::move(allocate), std::move(free));
           })
      .def("apply_recipe",
           [](Options& self, const nb::bytes& path) { Check(ApplyRecipe(PathOf(path), self)); })
      .def("save_recipe", [](const Options& self, const nb::bytes& path) {
        Check(SaveRecipeOf(self, PathOf(path)));
      });
}

}  // namespace gauntlet::python
