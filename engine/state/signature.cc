#include "engine/state/signature.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "engine/ir/graph_error.h"
#include "engine/types/dtype.h"

namespace gauntlet::state {
namespace {

bool Mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return absl::StrContainsIgnoreCase(name, word); });
}

std::optional<Role> RoleByName(const DecoderInput& input) {
  const std::string& name = input.name;
  if (Mentions(name, {"mask"}) && (input.rank() == 2 || input.rank() == 4)) return Role::kMask;
  if (Mentions(name, {"use_cache", "logits_to_keep"})) return Role::kOnes;
  const bool counts = input.dtype == DType::kI64 || input.dtype == DType::kI32;
  if (!counts) {
    const bool is_foreign = Mentions(name, {"embeds", "encoder", "cross", "hidden_states"});
    return input.rank() >= 3 && !is_foreign ? std::optional(Role::kCache) : std::nullopt;
  }
  if (Mentions(name, {"token_type", "segment"})) return Role::kZeros;
  if (Mentions(name, {"seqlens_k"})) return Role::kLastPosition;
  if (Mentions(name, {"total", "nonpad", "kv_len", "kv_seq", "key_len"})) return Role::kTotalLength;
  if (Mentions(name, {"write", "past", "start", "offset", "cache_ind", "cache_len"}))
    return Role::kPastLength;
  if (Mentions(name, {"pos"})) return input.rank() == 0 ? Role::kPastLength : Role::kPositions;
  if (Mentions(name, {"input_ids", "token"}) && input.rank() == 2) return Role::kTokens;
  return {};
}

bool IsSameAxis(const DeclaredAxis& a, const DeclaredAxis& b) {
  return a.size == b.size && (a.size || a.name == b.name);
}

// Integer matrices with no telling name come as exporters order them: tokens, mask, positions.
void AssignByPlace(std::vector<DecoderInput*> unnamed, std::vector<DecoderInput>& inputs,
                   std::vector<bool>& has_role) {
  const auto find = [&](Role role) -> const DecoderInput* {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (has_role[i] && inputs[i].role == role) return &inputs[i];
    }
    return nullptr;
  };
  for (DecoderInput* input : unnamed) {
    const DecoderInput* tokens = find(Role::kTokens);
    if (tokens == nullptr) {
      input->role = Role::kTokens;
    } else if (find(Role::kMask) == nullptr && !IsSameAxis(input->axes[1], tokens->axes[1])) {
      input->role = Role::kMask;
    } else if (find(Role::kPositions) == nullptr) {
      input->role = Role::kPositions;
    } else {
      return;
    }
    has_role[input - inputs.data()] = true;
  }
}

// With no open axis: the one in which some output of the same kind is longer.
std::optional<int> AxisThatGrows(const DecoderInput& cache, const Program& program) {
  for (const DeclaredTensor& output : program.outputs()) {
    if (!output.shape || std::ssize(*output.shape) != cache.rank()) continue;
    std::vector<int> differing;
    for (int axis = 0; axis < cache.rank(); ++axis) {
      if ((*output.shape)[axis].size != cache.axes[axis].size) differing.push_back(axis);
    }
    if (differing.size() == 1 && cache.axes[differing[0]].size) return differing[0];
  }
  return {};
}

void FindAxes(DecoderInput& cache, const DeclaredAxis& batch, const Program& program) {
  std::vector<int> open;
  for (int axis = 0; axis < cache.rank(); ++axis) {
    if (!cache.axes[axis].size) open.push_back(axis);
  }
  const auto take = [&](const auto& is_preferred) {
    auto found = std::ranges::find_if(open, is_preferred);
    if (found == open.end()) found = open.begin();
    const int axis = *found;
    open.erase(found);
    return axis;
  };
  if (!batch.size && !open.empty())
    cache.batch_axis = take([&](int axis) { return cache.axes[axis].name == batch.name; });
  cache.length_axis =
      open.empty()
          ? AxisThatGrows(cache, program).value_or(cache.rank() - 2)
          : take([&](int axis) { return Mentions(cache.axes[axis].name, {"past", "seq", "len"}); });
}

}  // namespace

bool Signature::Has(Role role) const {
  return std::ranges::count(inputs, role, &DecoderInput::role) > 0;
}

Signature SignatureOf(const Program& program) {
  Signature signature;
  std::vector<DecoderInput>& inputs = signature.inputs;
  inputs.reserve(program.inputs().size());
  std::vector<bool> has_role;
  std::vector<DecoderInput*> unnamed;
  for (const DeclaredTensor& declared : program.inputs()) {
    Require(declared.dtype && declared.shape, "input '", declared.name,
            "' does not declare its rank, which generation needs");
    DecoderInput& input = inputs.emplace_back(
        DecoderInput{.name = declared.name, .dtype = *declared.dtype, .axes = *declared.shape});
    const std::optional<Role> role = RoleByName(input);
    has_role.push_back(role.has_value());
    if (role) input.role = *role;
    if (!role && IsInteger(input.dtype) && input.rank() == 2) unnamed.push_back(&input);
  }
  AssignByPlace(unnamed, inputs, has_role);
  Require(signature.Has(Role::kCache),
          "generation needs a decoder that takes token ids and a cache, and no input is a cache");
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_role[i]) continue;
    throw GraphError(Refusal("input '", inputs[i].name,
                             "' is not token ids, a mask, positions, a length or a cache, so a "
                             "state has nothing to give it"));
  }
  Require(std::ranges::count(inputs, Role::kTokens, &DecoderInput::role) == 1,
          "generation needs a decoder with one input of token ids, as [batch, sequence]");

  const DecoderInput& tokens = *std::ranges::find(inputs, Role::kTokens, &DecoderInput::role);
  signature.sequences = tokens.axes[0].size;
  signature.tokens = tokens.axes[1].size;
  Require(signature.sequences != 0 && signature.tokens != 0, "input '", tokens.name, "' is empty");
  for (DecoderInput& input : inputs) {
    if (input.role == Role::kCache) FindAxes(input, tokens.axes[0], program);
  }
  return signature;
}

}  // namespace gauntlet::state
