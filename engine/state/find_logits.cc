// The logits are a float output of two or three axes. The first of these rules that fits any output
// decides:
//
// 1. The one that --logits or StateOptions::logits names.
// 2. The one called `logits`, or else with `logit` in its name, if it is more than half as wide as
//    the token table has ids.
// 3. The one that is exactly that wide, and has no `hidden` in its name.
//
// The token table is the weight in which the model looks up its ids. Without one, only names count.
// If no rule fits, as in an export with no LM head, or one rule fits two outputs, the model is
// refused with a list of them.

#include "engine/state/find_logits.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "engine/ir/graph_error.h"
#include "engine/types/dtype.h"

namespace gauntlet::state {
namespace {

// Reasons to take an output for the logits, from weakest to strongest.
enum class Claim : uint8_t { kNone, kByWidth, kByPartOfName, kByName };

struct Candidate {
  int output = 0;
  std::string name;
  int64_t width = 0;
  Claim claim = Claim::kNone;
};

Claim ClaimOf(std::string_view name, int64_t width, const std::optional<Table>& token_table) {
  if (absl::StrContainsIgnoreCase(name, "logit")) {
    // A head or a table may be padded, but a classifier's or a router's logits are far fewer.
    if (token_table && 2 * width <= token_table->size) return Claim::kNone;
    return absl::EqualsIgnoreCase(name, "logits") ? Claim::kByName : Claim::kByPartOfName;
  }
  return token_table && width == token_table->size && !absl::StrContainsIgnoreCase(name, "hidden")
             ? Claim::kByWidth
             : Claim::kNone;
}

std::string Listed(const std::vector<Candidate>& candidates) {
  return absl::StrJoin(candidates, ", ", [](std::string* text, const Candidate& candidate) {
    absl::StrAppend(text, "'", candidate.name, "' is ", candidate.width, " wide");
  });
}

}  // namespace

int FindLogits(const Graph& graph, const Decoder& decoder, const std::vector<FoundCache>& caches,
               const std::optional<Table>& token_table) {
  std::vector<Candidate> candidates;
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    const TensorType& type = graph[graph.outputs[i]].type;
    if (std::ranges::count(caches, i, &FoundCache::output) > 0 || !IsFloat(type.dtype) ||
        type.rank() < 2 || type.rank() > 3 || !type.shape.back().is_constant())
      continue;
    const std::string& name = decoder.program->outputs()[i].name;
    const int64_t width = type.shape.back().constant();
    candidates.push_back({i, name, width, ClaimOf(name, width, token_table)});
  }
  Require(!candidates.empty(),
          "generation needs a decoder, and no output is logits, as [batch, sequence, vocabulary]");
  if (!decoder.logits.empty()) {
    const auto named = std::ranges::find(candidates, decoder.logits, &Candidate::name);
    Require(named != candidates.end(), "no output '", decoder.logits,
            "' could be logits; of those that could, ", Listed(candidates));
    return named->output;
  }
  const auto best = std::ranges::max_element(candidates, {}, &Candidate::claim);
  const bool has_claim = best->claim != Claim::kNone;
  if (has_claim && std::ranges::count(candidates, best->claim, &Candidate::claim) == 1)
    return best->output;
  throw GraphError(BadInput(
      has_claim ? "several outputs could be the logits: " : "no output looks like logits: ",
      token_table ? absl::StrCat("the token table has ", token_table->size, " ids, and ") : "",
      Listed(candidates), has_claim ? ". Name" : ". Export the model with its LM head, or name",
      " the output with --logits (StateOptions::logits)"));
}

}  // namespace gauntlet::state
