// One run of a context, into outputs that Python owns.

#ifndef ENGINE_PYTHON_NATIVE_RUNS_H_
#define ENGINE_PYTHON_NATIVE_RUNS_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "engine/api/model.h"
#include "engine/python/native/calls.h"

namespace gauntlet::python {

struct RunSettings {
  void* stream = nullptr;
  bool is_capturing = false;
  Held<Weights>* weights = nullptr;
  bool allow_graphs = true;
};

// `place` gets the outputs' types, and says where each one goes. It has the GIL, and may raise.
void RunPlacing(Held<Context>& context, std::span<const TensorRef> inputs,
                const RunSettings& settings, absl::FunctionRef<void(std::span<TensorRef>)> place);

}  // namespace gauntlet::python

#endif  // ENGINE_PYTHON_NATIVE_RUNS_H_
