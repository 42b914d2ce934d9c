#include "engine/python/native/calls.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"

namespace gauntlet::python {
namespace {

// Taking the GIL may mean waiting for another thread's turn of 5 ms.
constexpr std::chrono::milliseconds kTimeBetweenLooks(100);

// At exit, Python ends a daemon thread that asks for the GIL, by unwinding its stack. Through our
// destructors that would abort the process, so the thread waits for the exit instead. `work` must
// call only Python's C functions.
template <typename Work>
auto ParkingAtExit(Work work) {
  try {
    return work();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

nb::str Text(std::string_view bytes) {
  PyObject* text =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

nb::object CallPython(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  PyObject* result =
      ParkingAtExit([&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void Check(const absl::Status& status) {
  if (status.ok()) return;
  const nb::object error = CallPython(
      nb::module_::import_("gauntlet.errors").attr("from_status"),
      nb::make_tuple(Text(absl::StatusCodeToString(status.code())), Text(status.message())));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

WithoutGil::~WithoutGil() {
  ParkingAtExit([this] { PyEval_RestoreThread(thread_); });
}

void WithGil(absl::FunctionRef<void()> body) {
  if (Py_IsInitialized() == 0) return;
  const absl::Cleanup release = [state = ParkingAtExit(PyGILState_Ensure)] {
    PyGILState_Release(state);
  };
  body();
}

absl::Status EngineCall::CallBack(absl::FunctionRef<void()> body) {
  if (!stop_.ok() && raised_) return stop_;
  bool has_run = false;
  WithGil([&] {
    try {
      body();
      has_run = true;
    } catch (const std::exception&) {
      raised_ = std::current_exception();
    }
  });
  if (has_run) return absl::OkStatus();
  return stop_ = absl::CancelledError("the call was interrupted");
}

absl::Status EngineCall::Poll() {
  if (!stop_.ok()) return stop_;
  const auto now = std::chrono::steady_clock::now();
  if (!next_look_) next_look_ = now + kTimeBetweenLooks;
  if (now < *next_look_) return absl::OkStatus();
  next_look_.reset();
  return CallBack([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

}  // namespace gauntlet::python
