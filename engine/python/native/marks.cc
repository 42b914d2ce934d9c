// Makes PyTorch's copy-on-write mark safe to leave on a storage. gauntlet/torch/_marks.py says why.

#include <algorithm>
#include <atomic>
#include <span>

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

}  // namespace

void BindMarks(nb::module_& module) { module.def("guard_mark", GuardMark); }

}  // namespace gauntlet::python
