// Lays a plan's buffers out in one block of memory, by liveness.

#ifndef ENGINE_PLAN_ARENA_H_
#define ENGINE_PLAN_ARENA_H_

#include <cstdint>
#include <vector>

#include "engine/plan/plan.h"

namespace gauntlet {

int64_t AlignedBytes(int64_t bytes);

struct ArenaLayout {
  std::vector<int64_t> offsets;  // by buffer; -1 for one that is not in the arena
  int64_t bytes = 0;
};

// Finds lifetimes once, and offsets for each set of sizes.
class ArenaPlanner {
 public:
  explicit ArenaPlanner(const Plan& plan);

  // Temporaries are in the arena, and so are the inputs and outputs that `staged` marks, by
  // buffer. Those are live from before the first step or until after the last.
  ArenaLayout LayOut(const Bindings& bindings, const std::vector<bool>& staged = {}) const;

  // The first step that touches the buffer; the number of steps if none does. An output that is
  // updated in place is in use before any.
  static constexpr int64_t kBeforeAnyStep = -1;
  int64_t FirstUseOf(BufferId buffer) const { return first_use_[buffer]; }

 private:
  struct Event {
    BufferId buffer;
    bool allocates;
  };

  const Plan& plan_;
  std::vector<int64_t> first_use_;
  std::vector<Event> events_;
};

// Weights, inputs, outputs and temporaries, or the most needed while preparing weights.
struct MemoryNeed {
  int64_t weight_bytes = 0;
  int64_t peak_bytes = 0;
};
MemoryNeed MemoryNeedOf(const Plan& plan, const Bindings& bindings);

}  // namespace gauntlet

#endif  // ENGINE_PLAN_ARENA_H_
