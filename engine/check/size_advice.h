// When the sizes of generated inputs conflict, finds ones that work.

#ifndef ENGINE_CHECK_SIZE_ADVICE_H_
#define ENGINE_CHECK_SIZE_ADVICE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/check/sample_inputs.h"

namespace gauntlet {

// `sizes` with a few more named, so that the model takes its inputs. Nothing if a short search
// finds none. `conflict` is the error that `sizes` gave.
std::optional<SampleSizes> FindWorkingSizes(const Program& program, const SampleSizes& sizes,
                                            const absl::Status& conflict);

// "--dim channels=3,height=224"
std::string DimFlagOf(const SampleSizes& sizes);

// Whether the model takes the inputs, as far as their sizes show.
absl::Status TryInputs(const Program& program, std::span<const Tensor> inputs);

// The same, and whether the indices that follow from them are in range.
absl::Status TryInputsAndIndices(const Program& program, std::span<const Tensor> inputs);

// SampleInputs, or if the model does not take those, an error with the --dim that would work.
absl::StatusOr<std::vector<Tensor>> GenerateInputs(const Program& program, const SampleSizes& sizes,
                                                   uint64_t seed);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_SIZE_ADVICE_H_
