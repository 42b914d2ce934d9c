// How Python calls the engine: without the GIL, open to Ctrl-C, and with errors as exceptions.

#ifndef ENGINE_PYTHON_NATIVE_CALLS_H_
#define ENGINE_PYTHON_NATIVE_CALLS_H_

#include <chrono>
#include <exception>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "engine/base/interrupt.h"
#include "nanobind/nanobind.h"

namespace gauntlet::python {

namespace nb = nanobind;

// A model's names need not be UTF-8.
nb::str Text(std::string_view bytes);

// Every call of Python code must go through this, as a daemon thread may be ended inside one.
nb::object CallPython(nb::handle function, const nb::tuple& arguments, nb::handle keywords = {});

// Raises the exception of gauntlet.errors for an error. The GIL must be held.
void Check(const absl::Status& status);

template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Releases the GIL for its lifetime. No lock of the engine may be awaited with the GIL held, since
// a thread that holds such a lock may be waiting for the GIL.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* const thread_;
};

// Runs `body` with the GIL, from any thread. It does nothing once the interpreter is ending.
void WithGil(absl::FunctionRef<void()> body);

// One call of the engine, and the Python code that it runs on the way.
class EngineCall {
 public:
  // `work` returns a Status or a StatusOr, and this raises its error.
  template <typename Work>
  auto Run(Work work) {
    auto result = [&] {
      const WithoutGil released;
      const auto poll = [this] { return Poll(); };
      const InterruptScope scope(poll);
      return work();
    }();
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    return Check(std::move(result));
  }

  // From within Run. An exception of `body` ends the call, which then raises it.
  absl::Status CallBack(absl::FunctionRef<void()> body);

  // The call will end with this error if it meets long work, such as compiling.
  void ForbidLongWork(absl::Status error) { stop_ = std::move(error); }

 private:
  absl::Status Poll();

  absl::Status stop_;
  std::exception_ptr raised_;
  std::optional<std::chrono::steady_clock::time_point> next_look_;
};

// Holds an object whose destructor may wait for a lock or for the GPU.
template <typename T>
class Held {
 public:
  explicit Held(T value) : value_(std::move(value)) {}
  Held(Held&& other) noexcept : value_(std::exchange(other.value_, std::nullopt)) {}
  ~Held() {
    if (!value_) return;
    const WithoutGil released;
    value_.reset();
  }

  T& operator*() { return *value_; }
  T* operator->() { return &*value_; }

 private:
  std::optional<T> value_;
};

}  // namespace gauntlet::python

#endif  // ENGINE_PYTHON_NATIVE_CALLS_H_
