#include "engine/plan/arena.h"

#include <algorithm>
#include <map>

namespace gauntlet {
namespace {

// Best fit among the holes, else at the end.
class OffsetAllocator {
 public:
  int64_t Allocate(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second))
        best = hole;
    }
    if (best == holes_.end()) {
      end_ += bytes;
      peak_ = std::max(peak_, end_);
      return end_ - bytes;
    }
    const auto [offset, room] = *best;
    holes_.erase(best);
    if (room > bytes) holes_[offset + bytes] = room - bytes;
    return offset;
  }

  void Free(int64_t offset, int64_t bytes) {
    if (const auto next = holes_.find(offset + bytes); next != holes_.end()) {
      bytes += next->second;
      holes_.erase(next);
    }
    const auto after = holes_.lower_bound(offset);
    if (const auto previous = after == holes_.begin() ? holes_.end() : std::prev(after);
        previous != holes_.end() && previous->first + previous->second == offset) {
      offset = previous->first;
      bytes += previous->second;
      holes_.erase(previous);
    }
    if (offset + bytes == end_) {
      end_ = offset;
    } else {
      holes_[offset] = bytes;
    }
  }

  int64_t peak() const { return peak_; }

 private:
  std::map<int64_t, int64_t> holes_;  // offset to size
  int64_t end_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

int64_t AlignedBytes(int64_t bytes) {
  return std::max<int64_t>((bytes + kBufferAlignment - 1) / kBufferAlignment, 1) * kBufferAlignment;
}

ArenaPlanner::ArenaPlanner(const Plan& plan)
    : plan_(plan), first_use_(plan.buffers.size(), std::ssize(plan.steps)) {
  std::vector<size_t> last_use(plan.buffers.size());
  for (const InPlace& pair : plan.in_place) first_use_[pair.output] = kBeforeAnyStep;
  for (int64_t step = 0; step < std::ssize(plan.steps); ++step) {
    for (BufferId buffer : BuffersOf(plan.steps[step])) {
      first_use_[buffer] = std::min(first_use_[buffer], step);
      last_use[buffer] = step;
    }
  }
  std::vector<bool> live(plan.buffers.size());
  const auto set_live = [&](BufferId buffer, bool is_live) {
    if (live[buffer] == is_live || plan.buffers[buffer].kind == Buffer::Kind::kWeight) return;
    live[buffer] = is_live;
    events_.push_back({buffer, is_live});
  };
  // An input that is updated in place is never in the arena: its output stands for it.
  for (BufferId input : plan.inputs) {
    const auto pair = std::ranges::find(plan.in_place, input, &InPlace::input);
    set_live(pair == plan.in_place.end() ? input : pair->output, true);
  }
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const std::vector<BufferId> buffers = BuffersOf(plan.steps[step]);
    for (BufferId buffer : buffers) set_live(buffer, true);
    for (BufferId buffer : buffers) {
      // Inputs stay, so that a step can be run again, as profiling and tuning do.
      if (last_use[buffer] == step && plan.buffers[buffer].kind == Buffer::Kind::kTemporary)
        set_live(buffer, false);
    }
  }
  for (BufferId output : plan.outputs) set_live(output, true);
}

ArenaLayout ArenaPlanner::LayOut(const Bindings& bindings, const std::vector<bool>& staged) const {
  ArenaLayout layout{.offsets = std::vector<int64_t>(plan_.buffers.size(), -1)};
  OffsetAllocator allocator;
  for (const auto [id, allocates] : events_) {
    const Buffer& buffer = plan_.buffers[id];
    if (buffer.kind != Buffer::Kind::kTemporary && (staged.empty() || !staged[id])) continue;
    const int64_t bytes = AlignedBytes(BytesOf(buffer, bindings));
    if (allocates) {
      layout.offsets[id] = allocator.Allocate(bytes);
    } else {
      allocator.Free(layout.offsets[id], bytes);
    }
  }
  layout.bytes = allocator.peak();
  return layout;
}

MemoryNeed MemoryNeedOf(const Plan& plan, const Bindings& bindings) {
  MemoryNeed need;
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.kind != Buffer::Kind::kWeight) continue;
    if (const auto& derivation = plan.weights[buffer.index].derivation) {
      need.peak_bytes =
          std::max(need.peak_bytes, need.weight_bytes + MemoryNeedOf(*derivation, {}).peak_bytes);
    }
    need.weight_bytes += AlignedBytes(BytesOf(buffer, bindings));
  }
  const int64_t arena =
      ArenaPlanner(plan).LayOut(bindings, std::vector(plan.buffers.size(), true)).bytes;
  need.peak_bytes = std::max(need.peak_bytes, need.weight_bytes + arena);
  return need;
}

}  // namespace gauntlet
