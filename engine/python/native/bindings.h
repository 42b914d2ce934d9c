// The parts of gauntlet._native. It is private to the package, whose Python code checks the
// arguments. _native.pyi documents it.

#ifndef ENGINE_PYTHON_NATIVE_BINDINGS_H_
#define ENGINE_PYTHON_NATIVE_BINDINGS_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "engine/api/tensor_ref.h"
#include "engine/python/native/calls.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"

namespace gauntlet::python {

// A TensorRef as Python writes it: ONNX's number of the type, shape, address, and on_device.
using Ref = std::tuple<int, std::vector<int64_t>, uintptr_t, bool>;

inline void* PointerTo(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline TensorRef FromPython(Ref ref) {
  auto& [dtype, shape, address, on_device] = ref;
  return {static_cast<DType>(dtype), std::move(shape), PointerTo(address), on_device};
}

// It does not own the memory, which must be on the host.
inline Tensor Borrowed(Ref ref) {
  TensorRef of = FromPython(std::move(ref));
  return Tensor::Wrap(of.dtype, std::move(of.shape), {std::shared_ptr<void>(), of.data});
}

inline nb::bytearray BytesOf(const Tensor& tensor) {
  return nb::bytearray(tensor.data(), tensor.bytes());
}

inline std::string PathOf(const nb::bytes& path) { return {path.c_str(), path.size()}; }

void BindMarks(nb::module_& module);
void BindMemory(nb::module_& module);
void BindOptions(nb::module_& module);
void BindModel(nb::module_& module);
void BindTensors(nb::module_& module);

}  // namespace gauntlet::python

#endif  // ENGINE_PYTHON_NATIVE_BINDINGS_H_
