// Lays a plan's buffers out in one block of memory, the arena. Buffers that are never live at the
// same time share memory. For a chain whose values each take 512 bytes:
//
//   step           allocates     then frees
//   t0 = f(x)      t0 at 0
//   t1 = g(t0)     t1 at 512     t0
//   t2 = h(t1)     t2 at 0       t1
//   y  = k(t2)                   t2
//
// The arena takes 1,024 bytes, not 1,536. Here x and y are in the caller's memory.
//
// A buffer is live from the first step that touches it to the last. That order does not depend on
// sizes, so the constructor lists the allocations and frees once. LayOut replays the list for one
// call's sizes. A buffer takes the smallest hole that fits, or else goes at the end. Neighbouring
// holes are joined.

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

// `plan` must outlive the planner.
class ArenaPlanner {
 public:
  explicit ArenaPlanner(const Plan& plan);

  // The arena holds the temporaries, and each input or output whose buffer `staged` marks. A staged
  // input is live throughout, and a staged output from its first use to the end.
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
