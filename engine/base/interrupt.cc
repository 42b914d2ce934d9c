#include "engine/base/interrupt.h"

#include <utility>

namespace gauntlet {
namespace {

thread_local InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(absl::FunctionRef<absl::Status()> poll)
    : poll_(poll), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

absl::Status CheckInterrupt() {
  InterruptScope* const scope = innermost;
  if (scope == nullptr) return absl::OkStatus();
  if (scope->status_.ok()) scope->status_ = scope->poll_();
  return scope->status_;
}

}  // namespace gauntlet
