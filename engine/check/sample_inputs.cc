#include "engine/check/sample_inputs.h"

#include <cmath>
#include <numbers>
#include <random>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "engine/base/elements.h"
#include "engine/check/decoder_mask.h"
#include "engine/check/size_formula.h"
#include "engine/ir/graph_error.h"
#include "engine/shape/saturating.h"
#include "engine/types/dtype.h"
#include "support/hash.h"

namespace gauntlet {
namespace {

// Making one takes up to twelve bytes for each element.
constexpr int64_t kMostGeneratedElements = int64_t{1} << 30;

class SizeChooser {
 public:
  SizeChooser(const Program& program, const SampleSizes& sizes) : program_(program), sizes_(sizes) {
    // A first axis may count tokens. So a name is no batch if any input has it on a later axis.
    for (const DeclaredTensor& input : program.inputs()) {
      for (size_t axis = 1; input.shape && axis < input.shape->size(); ++axis)
        inner_names_.insert((*input.shape)[axis].name);
    }
  }

  int64_t SizeOf(const DeclaredTensor& input, size_t axis) {
    const DeclaredAxis& declared = (*input.shape)[axis];
    if (declared.size) return *declared.size;
    const std::string position = absl::StrCat(input.name, ":", axis);
    const std::string& name = declared.name.empty() ? position : declared.name;
    if (sizes_.named.contains(position) || sizes_.named.contains(name))
      return Named(sizes_.named.contains(position) ? position : name, false);
    const auto size_of = [&](const std::string& part) {
      const std::optional<MaskParts> sum = PartsOfMask(program_, {&input, axis});
      if (sum && part == name) {
        const int64_t past = SizeOf(*sum->past.input, sum->past.axis);
        chosen_.emplace(name, SaturatingAdd(past, SizeOf(*sum->tokens.input, sum->tokens.axis)));
      }
      return Named(part, axis == 0);
    };
    const std::optional<int64_t> size = EvaluateSizeFormula(declared.name, size_of);
    return size ? *size : size_of(name);
  }

  const std::map<std::string, int64_t>& chosen() const { return chosen_; }

  absl::Status CheckAllUsed() const {
    for (const auto& entry : sizes_.named) {
      if (used_.contains(entry.first)) continue;
      return BadInput("there is no dimension '", entry.first, "'; ",
                      used_.empty() ? "every size is fixed" : "there are ",
                      absl::StrJoin(used_, ", "));
    }
    return absl::OkStatus();
  }

 private:
  int64_t Named(const std::string& name, bool is_first_axis) {
    used_.insert(name);
    if (const auto given = sizes_.named.find(name); given != sizes_.named.end())
      return given->second;
    const bool is_batch = absl::StrContainsIgnoreCase(name, "batch") ||
                          (is_first_axis && !inner_names_.contains(name));
    return chosen_.emplace(name, is_batch ? sizes_.batch : sizes_.other).first->second;
  }

  const Program& program_;
  const SampleSizes& sizes_;
  std::set<std::string> inner_names_;
  std::set<std::string> used_;
  std::map<std::string, int64_t> chosen_;
};

Tensor SampleOf(const std::string& name, DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  Require(ValueOrThrow(CheckedBytes(DType::kU8, shape)) <= kMostGeneratedElements, "input '", name,
          "' is ", TypeText(dtype, shape), ", too large to generate: the limit is ",
          kMostGeneratedElements, " elements");
  const auto is_named = [&](std::string_view part) {
    return absl::StrContainsIgnoreCase(name, part);
  };
  const bool is_position = !IsFloat(dtype) && is_named("position") && !shape.empty();
  if (!is_named("mask") && !is_position)
    return RandomTensor(dtype, std::move(shape), seed, is_named("input_ids") ? 15 : 1);
  std::vector<int64_t> values(ElementCount(shape), 1);
  for (int64_t i = 0; is_position && i < std::ssize(values); ++i) values[i] = i % shape.back();
  return FromVector(dtype, std::move(shape), values);
}

}  // namespace

std::map<std::string, int64_t> OpenDimensionsOf(const Program& program, const SampleSizes& sizes) {
  SizeChooser chooser(program, sizes);
  for (const DeclaredTensor& input : program.inputs()) {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis)
      chooser.SizeOf(input, axis);
  }
  return chooser.chosen();
}

Tensor RandomTensor(DType dtype, std::vector<int64_t> shape, uint64_t seed, double scale) {
  // The standard fixes this generator's output, but not that of its distributions.
  std::mt19937_64 random(seed);
  const auto uniform = [&] { return (static_cast<double>(random() >> 11) + 0.5) * 0x1p-53; };
  std::vector<double> values(ElementCount(shape));
  for (double& value : values) {
    const double first = uniform();
    value = IsFloat(dtype) ? scale * std::sqrt(-2 * std::log(first)) *
                                 std::cos(2 * std::numbers::pi * uniform())
                           : std::floor(first * (scale + 1));
  }
  return FromVector(dtype, std::move(shape), values);
}

absl::StatusOr<std::vector<Tensor>> SampleInputs(const Program& program, const SampleSizes& sizes,
                                                 uint64_t seed) {
  const absl::StatusOr<std::vector<Tensor>> inputs =
      CatchGraphErrors([&]() -> absl::StatusOr<std::vector<Tensor>> {
        SizeChooser chooser(program, sizes);
        std::vector<Tensor> samples;
        for (const DeclaredTensor& input : program.inputs()) {
          if (!input.shape || !input.dtype)
            return BadInput("input '", input.name, "' declares no shape, so it needs a data set");
          std::vector<int64_t> shape;
          while (shape.size() < input.shape->size())
            shape.push_back(chooser.SizeOf(input, shape.size()));
          samples.push_back(
              SampleOf(input.name, *input.dtype, std::move(shape), StableHash(input.name, seed)));
        }
        ABSL_RETURN_IF_ERROR(chooser.CheckAllUsed());
        return samples;
      });
  ABSL_RETURN_IF_ERROR(At(program.name(), inputs.status()));
  return inputs;
}

}  // namespace gauntlet
