// A call on PyTorch's tensors that runs no Python code before its launch. They are read through
// DLPack's table of C functions, so the module needs neither PyTorch's headers nor its libraries.

#include <algorithm>
#include <array>
#include <map>

#include "engine/python/native/bindings.h"
#include "engine/python/native/runs.h"
#include "nanobind/ndarray.h"

namespace gauntlet::python {
namespace {

using nb::dlpack::dltensor;

// DLPackExchangeAPI, in its major version 1. A function that fails sets Python's error.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const ExchangeApi* earlier;
  std::array<void*, 3> for_managed_tensors;
  int (*describe)(void* tensor, dltensor* description);
  int (*current_stream)(int32_t device_type, int32_t device_number, void** stream);
};

const ExchangeApi* FindVersion1(nb::handle capsule) {
  const auto* api =
      static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  // An older PyTorch has no table.
  if (api == nullptr) PyErr_Clear();
  while (api != nullptr && api->major != 1) api = api->earlier;
  return api != nullptr && api->describe != nullptr ? api : nullptr;
}

bool IsContiguous(const dltensor& tensor) {
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

void* DataOf(const dltensor& tensor) {
  return PointerTo(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
}

// _native.pyi documents it.
class TensorCalls {
 public:
  using Numbers = std::map<std::pair<uint8_t, uint8_t>, int>;

  TensorCalls(nb::handle exchange_api, std::vector<nb::object> types, Numbers numbers,
              nb::object is_neg, nb::object is_capturing, nb::object empty, nb::object keywords)
      : api_(FindVersion1(exchange_api)),
        types_(std::move(types)),
        numbers_(std::move(numbers)),
        is_neg_(std::move(is_neg)),
        is_capturing_(std::move(is_capturing)),
        empty_(std::move(empty)),
        keywords_(std::move(keywords)) {}

  bool Run(Held<Context>& context, nb::handle tensors, int device_number, nb::list outputs,
           Held<Weights>* weights, bool allow_graphs) const {
    std::vector<TensorRef> inputs;
    for (const nb::handle tensor : tensors) {
      std::optional<TensorRef> ref = RefOf(tensor, device_number);
      if (!ref) return false;
      inputs.push_back(*std::move(ref));
    }
    if (inputs.empty()) return false;

    RunSettings settings{.weights = weights, .allow_graphs = allow_graphs};
    const bool on_device = std::ranges::any_of(inputs, &TensorRef::on_device);
    if (on_device) {
      if (api_->current_stream(nb::device::cuda::value, device_number, &settings.stream) != 0)
        throw nb::python_error();
      // The default stream cannot be captured.
      settings.is_capturing = settings.stream != nullptr && Holds(is_capturing_, nb::tuple());
    }
    RunPlacing(context, inputs, settings, [&](std::span<TensorRef> refs) {
      for (TensorRef& ref : refs) {
        outputs.append(Allocate(ref, on_device ? device_number : -1));
        ref.on_device = on_device;
      }
    });
    return true;
  }

 private:
  static bool Holds(nb::handle predicate, const nb::tuple& arguments) {
    return CallPython(predicate, arguments).is(nb::handle(Py_True));
  }

  // Nothing if the tensor needs a copy, or is at fault.
  std::optional<TensorRef> RefOf(nb::handle tensor, int device_number) const {
    const auto is_its_type = [&](const nb::object& type) { return tensor.type().is(type); };
    if (api_ == nullptr || std::ranges::none_of(types_, is_its_type)) return std::nullopt;
    dltensor found;
    if (api_->describe(tensor.ptr(), &found) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    const auto number = numbers_.find({found.dtype.code, found.dtype.bits});
    const bool on_device = found.device.device_type == nb::device::cuda::value &&
                           found.device.device_id == device_number;
    if (number == numbers_.end() || found.dtype.lanes != 1 || !IsContiguous(found) ||
        !(on_device || found.device.device_type == nb::device::cpu::value))
      return std::nullopt;
    TensorRef ref{static_cast<DType>(number->second),
                  {found.shape, found.shape + found.ndim},
                  DataOf(found),
                  on_device};
    // DLPack cannot say that a view's signs are still to be flipped.
    if (Holds(is_neg_, nb::make_tuple(tensor))) return std::nullopt;
    return ref;
  }

  // Not DLPack's allocator, whose tensors cannot be resized and are ignored by `record_stream`.
  nb::object Allocate(TensorRef& ref, int device_number) const {
    const nb::object keywords =
        CallPython(keywords_, nb::make_tuple(static_cast<int>(ref.dtype), device_number));
    nb::object tensor = CallPython(empty_, nb::make_tuple(ref.shape), keywords);
    dltensor made;
    if (api_->describe(tensor.ptr(), &made) != 0) throw nb::python_error();
    ref.data = DataOf(made);
    return tensor;
  }

  const ExchangeApi* const api_;
  const std::vector<nb::object> types_;
  const Numbers numbers_;
  const nb::object is_neg_;
  const nb::object is_capturing_;
  const nb::object empty_;
  const nb::object keywords_;
};

}  // namespace

void BindTensors(nb::module_& module) {
  nb::class_<TensorCalls>(module, "TensorCalls")
      .def(nb::init<nb::handle, std::vector<nb::object>, TensorCalls::Numbers, nb::object,
                    nb::object, nb::object, nb::object>(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("run", &TensorCalls::Run, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg());
}

}  // namespace gauntlet::python
