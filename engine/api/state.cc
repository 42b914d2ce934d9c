#include "engine/api/state.h"

#include "engine/api/model_access.h"
#include "engine/runtime/state_impl.h"
#include "engine/types/status.h"

namespace gauntlet {

absl::StatusOr<State> State::Create(const CompiledModel& model, const StateOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<StateImpl> impl,
                        StateImpl::Create(ModelAccess::EngineOf(model), options));
  return State(std::move(impl));
}

State::State(std::unique_ptr<StateImpl> impl) : impl_(std::move(impl)) {}
State::State(State&&) noexcept = default;
State& State::operator=(State&&) noexcept = default;
State::~State() = default;

int64_t State::capacity() const { return impl_->capacity(); }
std::vector<int64_t> State::lengths() const { return impl_->lengths(); }

absl::Status State::Reset() { return impl_->Reset(); }
absl::Status State::Reset(int64_t sequence) { return impl_->Reset(sequence); }

absl::StatusOr<Tensor> State::Advance(const TokenLists& tokens) { return impl_->Advance(tokens); }

absl::StatusOr<TokenLists> State::Generate(const TokenLists& prompts,
                                           const GenerateOptions& options) {
  return impl_->Generate(prompts, options);
}

absl::StatusOr<std::vector<StepProfile>> State::Profile(const Sampling& sampling) {
  return impl_->Profile(sampling);
}

absl::StatusOr<int64_t> State::BytesPerStep() { return impl_->BytesPerStep(); }

}  // namespace gauntlet
