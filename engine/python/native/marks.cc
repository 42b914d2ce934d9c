// Makes PyTorch's copy-on-write mark safe to leave on a storage, and looks at many weights quickly.
// gauntlet/torch/_marks.py and _watch.py say why.

#include <algorithm>
#include <atomic>
#include <span>
#include <stdexcept>

#include "engine/python/native/bindings.h"

namespace gauntlet::python {
namespace {

using Hook = void (*)(void* storage);

// A c10::StorageImpl is longer than this, and has its deleter and its hook within it. They are
// found by their values, since the module is built without PyTorch's headers.
constexpr size_t kWordsOfAStorage = 10;

std::atomic<uintptr_t> cow_deleter;
std::atomic<Hook> materialize_cow;

std::span<uintptr_t> WordsOf(void* storage) {
  return {static_cast<uintptr_t*>(storage), kWordsOfAStorage};
}

// PyTorch clears the hook once it returns.
void MaterializeIfStillMarked(void* storage) {
  if (std::ranges::count(WordsOf(storage), cow_deleter.load()) > 0) materialize_cow.load()(storage);
}

void GuardMark(uintptr_t storage, uintptr_t hook, uintptr_t deleter) {
  cow_deleter = deleter;
  materialize_cow = reinterpret_cast<Hook>(PointerTo(hook));
  const std::span<uintptr_t> words = WordsOf(PointerTo(storage));
  if (const auto word = std::ranges::find(words, hook); word != words.end())
    *word = reinterpret_cast<uintptr_t>(&MaterializeIfStillMarked);
}

// Reads where tensors are, with torch_get_const_data_ptr of PyTorch's stable C interface. That
// takes a pointer to an at::Tensor, which is one word of the Python object.
class Addresses {
 public:
  Addresses(uintptr_t function, nb::handle example, uintptr_t its_word)
      : get_(reinterpret_cast<Getter>(PointerTo(function))), type_(nb::borrow(example.type())) {
    const std::span words(reinterpret_cast<const uintptr_t*>(example.ptr()),
                          nb::cast<size_t>(type_.attr("__basicsize__")) / sizeof(uintptr_t));
    word_ = std::ranges::find(words, its_word) - words.begin();
    if (word_ == std::ssize(words)) throw std::runtime_error("a tensor has another layout");
  }

  nb::bytes Of(const nb::tuple& tensors) const {
    std::vector<const void*> addresses;
    addresses.reserve(tensors.size());
    for (const nb::handle tensor : tensors) {
      if (!PyObject_TypeCheck(tensor.ptr(), reinterpret_cast<PyTypeObject*>(type_.ptr())) ||
          get_(reinterpret_cast<uintptr_t*>(tensor.ptr()) + word_, &addresses.emplace_back()) != 0)
        throw nb::type_error("a weight is no longer a tensor with memory");
    }
    const std::span bytes = std::as_bytes(std::span(addresses));
    return nb::bytes(bytes.data(), bytes.size());
  }

 private:
  using Getter = int32_t (*)(void* tensor, const void** address);

  const Getter get_;
  const nb::object type_;
  ptrdiff_t word_;
};

// _native.pyi documents it.
class Snapshot {
 public:
  Snapshot(std::vector<std::optional<int64_t>> versions, const std::vector<uintptr_t>& storages,
           uintptr_t deleter)
      : versions_(std::move(versions)), deleter_(deleter) {
    for (const uintptr_t storage : storages) {
      const std::span<uintptr_t> words = WordsOf(PointerTo(storage));
      const auto word = std::ranges::find(words, deleter);
      // A mark that has been cleared already must not pass.
      deleters_.push_back(word == words.end() ? words.data() : &*word);
    }
  }

  bool Holds(const nb::tuple& tensors) const {
    if (!std::ranges::all_of(deleters_, [&](const uintptr_t* word) { return *word == deleter_; }))
      return false;
    for (size_t i = 0; i < versions_.size(); ++i) {
      if (versions_[i] && versions_[i] != nb::cast<int64_t>(nb::getattr(tensors[i], version_)))
        return false;
    }
    return true;
  }

 private:
  const std::vector<std::optional<int64_t>> versions_;
  const uintptr_t deleter_;
  std::vector<const uintptr_t*> deleters_;
  const nb::object version_ = nb::steal(PyUnicode_InternFromString("_version"));
};

}  // namespace

void BindMarks(nb::module_& module) {
  module.def("guard_mark", GuardMark);
  nb::class_<Addresses>(module, "Addresses")
      .def(nb::init<uintptr_t, nb::handle, uintptr_t>())
      .def("of", &Addresses::Of);
  nb::class_<Snapshot>(module, "Snapshot")
      .def(
          nb::init<std::vector<std::optional<int64_t>>, const std::vector<uintptr_t>&, uintptr_t>())
      .def("holds", &Snapshot::Holds);
}

}  // namespace gauntlet::python
