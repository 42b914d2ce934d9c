// Lets the thread that waits for a compilation, or for a call on the CPU, give up on it.

#ifndef ENGINE_BASE_INTERRUPT_H_
#define ENGINE_BASE_INTERRUPT_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace gauntlet {

// While this lives, long work on its thread calls `poll`, and stops at the first error. `poll` is
// called very often, and under the engine's locks.
class InterruptScope {
 public:
  explicit InterruptScope(absl::FunctionRef<absl::Status()> poll);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend absl::Status CheckInterrupt();

  const absl::FunctionRef<absl::Status()> poll_;
  InterruptScope* const outer_;
  absl::Status status_;
};

// Once it has failed it keeps failing, so code that recovers from errors cannot swallow this one.
absl::Status CheckInterrupt();

}  // namespace gauntlet

#endif  // ENGINE_BASE_INTERRUPT_H_
