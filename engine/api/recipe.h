// A quantizer for each layer, as a text file: see docs/quantization.md.

#ifndef ENGINE_API_RECIPE_H_
#define ENGINE_API_RECIPE_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "engine/api/quantizer.h"

namespace gauntlet {

// As Quantization::layers.
using Recipe = std::map<std::string, Quantizer>;

absl::Status SaveRecipe(const Recipe& recipe, const std::string& path);
// An error names the line. A file of a later version is refused.
absl::StatusOr<Recipe> LoadRecipe(const std::string& path);

}  // namespace gauntlet

#endif  // ENGINE_API_RECIPE_H_
