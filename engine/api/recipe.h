// A recipe is a text file with a quantizer for each layer, and the layers that stay fp32.
// docs/quantization.md has the format.
//
// The functions keep nothing of their arguments, and may be called from several threads at once.

#ifndef ENGINE_API_RECIPE_H_
#define ENGINE_API_RECIPE_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "engine/api/options.h"
#include "engine/api/quantizer.h"

namespace gauntlet {

// As Quantization::layers.
using Recipe = std::map<std::string, Quantizer>;

absl::Status SaveRecipe(const Recipe& recipe, const std::string& path);
// An error names the line. A file of a later version is refused. So is a file that holds more than
// the layers' quantizers: read that with ApplyRecipe.
absl::StatusOr<Recipe> LoadRecipe(const std::string& path);

// Saves `quant.layers`, `quant.quantizer` and `keep_fp32`. If only the first is set, every release
// can read the file.
absl::Status SaveRecipeOf(const Options& options, const std::string& path);
// Sets `quant.layers`, adds to `keep_fp32`, and turns `quant.automatic` off. If the file has a
// quantizer for all other layers, that applies unless `options` already has one.
absl::Status ApplyRecipe(const std::string& path, Options& options);

}  // namespace gauntlet

#endif  // ENGINE_API_RECIPE_H_
