#include "engine/check/size_advice.h"

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/str_join.h"
#include "engine/check/index_ranges.h"
#include "engine/program/evaluate_piece.h"
#include "engine/types/status.h"
#include "re2/re2.h"

namespace gauntlet {
namespace {

constexpr int64_t kLargestSizeTried = 4096;
// The limit on all generated inputs together, so that no try takes long.
constexpr double kMostElementsTried = 1 << 22;
// The limit on the number of tries times the model's operations.
constexpr int64_t kMostOperationsImported = 200'000;
constexpr int64_t kUsualSizes[] = {1, 3, 28, 64, 224, 256, 299, 384, 512};

struct Attempt {
  SampleSizes sizes;
  std::string conflict;
};

// Of a message such as "node 'conv1' (Conv): sizes 32 and 3 differ".
std::string_view NodeIn(std::string_view conflict) {
  return conflict.substr(0, conflict.rfind("): "));
}

std::set<int64_t> NumbersIn(std::string_view conflict) {
  static const RE2* const number = new RE2(R"(\b(\d{1,9})\b)");
  conflict.remove_prefix(NodeIn(conflict).size() == conflict.size() ? 0 : NodeIn(conflict).size());
  std::set<int64_t> numbers;
  for (int64_t value = 0; RE2::FindAndConsume(&conflict, *number, &value);) {
    if (value > 0 && value <= kLargestSizeTried) numbers.insert(value);
  }
  return numbers;
}

// Candidates to try. First, each dimension at a size that the error message names. Then equal
// dimensions, such as a height and a width, together at a usual size.
std::vector<SampleSizes> ChangesOf(const Program& program, const Attempt& attempt) {
  const std::map<std::string, int64_t> open = OpenDimensionsOf(program, attempt.sizes);
  const std::set<int64_t> numbers = NumbersIn(attempt.conflict);
  std::vector<SampleSizes> changes;
  for (const bool is_named_in_conflict : {true, false}) {
    for (const auto& [name, size] : open) {
      if (numbers.contains(size) != is_named_in_conflict) continue;
      for (const int64_t number : numbers) {
        if (number != size) changes.emplace_back(attempt.sizes).named[name] = number;
      }
    }
  }
  std::set<int64_t> together = numbers;
  together.insert(std::begin(kUsualSizes), std::end(kUsualSizes));
  for (const int64_t number : together) {
    SampleSizes& change = changes.emplace_back(attempt.sizes);
    double elements = 1;
    for (const auto& [name, size] : open) {
      if (size != attempt.sizes.other) continue;
      change.named[name] = number;
      elements *= static_cast<double>(number);
    }
    if (elements > kMostElementsTried) changes.pop_back();
  }
  return changes;
}

}  // namespace

absl::Status TryInputs(const Program& program, std::span<const Tensor> inputs) {
  ShapeEnv env;
  return ImportStatic(program.whole(), inputs, env).status();
}

absl::Status TryInputsAndIndices(const Program& program, std::span<const Tensor> inputs) {
  ShapeEnv env;
  ABSL_ASSIGN_OR_RETURN(const Imported imported, ImportStatic(program.whole(), inputs, env));
  return imported.graph_break ? absl::OkStatus() : CheckIndexRanges(imported.graph, inputs);
}

std::optional<SampleSizes> FindWorkingSizes(const Program& program, const SampleSizes& sizes,
                                            const absl::Status& conflict) {
  int64_t tries = std::clamp<int64_t>(
      kMostOperationsImported / (std::ssize(program.block(kMainBlock).operations) + 1), 10, 300);
  std::set<std::map<std::string, int64_t>> seen = {sizes.named};
  // The next best: an index may be out of range at any sizes, as for a tiny vocabulary.
  std::optional<SampleSizes> importing;
  for (std::deque<Attempt> open = {{sizes, std::string(conflict.message())}}; !open.empty();) {
    const Attempt attempt = std::move(open.front());
    open.pop_front();
    for (SampleSizes& change : ChangesOf(program, attempt)) {
      if (!seen.insert(change.named).second) continue;
      if (--tries < 0) return importing;
      const absl::StatusOr<std::vector<Tensor>> inputs = SampleInputs(program, change, 0);
      if (!inputs.ok()) continue;
      const absl::Status status = TryInputsAndIndices(program, *inputs);
      if (status.ok()) return change;
      if (!importing && TryInputs(program, *inputs).ok()) importing = change;
      // A change that moves the conflict to another node may have mended the first one.
      if (NodeIn(status.message()) != NodeIn(attempt.conflict))
        open.push_back({std::move(change), std::string(status.message())});
    }
  }
  return importing;
}

std::string DimFlagOf(const SampleSizes& sizes) {
  const std::string settings = absl::StrJoin(sizes.named, ",", absl::PairFormatter("="));
  const bool is_plain = RE2::FullMatch(settings, R"([\w.,:=/-]*)");
  return is_plain ? "--dim " + settings : "--dim '" + settings + "'";
}

absl::StatusOr<std::vector<Tensor>> GenerateInputs(const Program& program, const SampleSizes& sizes,
                                                   uint64_t seed) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, SampleInputs(program, sizes, seed));
  const absl::Status status = At("generated inputs", TryInputs(program, inputs));
  if (status.ok()) return inputs;
  const std::map<std::string, int64_t> open = OpenDimensionsOf(program, sizes);
  if (!absl::IsInvalidArgument(status) || open.empty()) return status;
  const std::optional<SampleSizes> working = FindWorkingSizes(program, sizes, status);
  return BadInput(status.message(), "; ",
                  working ? DimFlagOf(*working) + " would work"
                          : "the open sizes were taken to be " + DimFlagOf({.named = open}) +
                                ", so give the right ones");
}

}  // namespace gauntlet
