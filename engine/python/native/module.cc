#include "engine/python/native/bindings.h"

NB_MODULE(_native, module) {
  // A model that a global or a daemon thread still holds at exit is no leak.
  nanobind::set_leak_warnings(false);
  gauntlet::python::BindMarks(module);
  gauntlet::python::BindMemory(module);
  gauntlet::python::BindOptions(module);
  gauntlet::python::BindModel(module);
  gauntlet::python::BindTensors(module);
}
