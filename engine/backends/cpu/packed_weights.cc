#include "engine/backends/cpu/packed_weights.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gauntlet::cpu {

bool IsFixed(const Plan& plan, const View& view) {
  return plan.buffers[view.buffer].kind == Buffer::Kind::kWeight && view.offset.is_constant() &&
         std::ranges::all_of(view.shape, &Dim::is_constant) &&
         std::ranges::all_of(view.strides, &Dim::is_constant);
}

const char* PackedWeights::CopyOf(const View& view, const std::string& form, int64_t bytes,
                                  Pack pack) {
  if (!IsFixed(plan_, view)) return nullptr;
  const int index = plan_.buffers[view.buffer].index;
  const int64_t offset = view.offset.constant();
  const std::string key = absl::StrCat(plan_.weights[index].key, " ", offset, " ",
                                       absl::StrJoin(Evaluate(view.shape, {}), ","), " ",
                                       absl::StrJoin(Evaluate(view.strides, {}), ","), " ", form);
  Memory& held = held_[key];
  if (held != nullptr) return static_cast<const char*>(held.get());
  const absl::MutexLock lock(shared_->mutex);
  Memory copy = shared_->copies[key].lock();
  if (copy == nullptr) {
    copy = shared_->allocate(bytes);
    pack(static_cast<const char*>(weights_[index].get()) + offset * ElementBytes(view.dtype),
         static_cast<char*>(copy.get()), shared_->threads);
    shared_->copies[key] = copy;
  }
  held = std::move(copy);
  return static_cast<const char*>(held.get());
}

}  // namespace gauntlet::cpu
