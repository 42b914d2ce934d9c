// A recipe that is read can be saved, and then reads the same.

#include "engine/api/recipe.h"

#include "engine/types/status.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  Options options;
  ABSL_RETURN_IF_ERROR(ApplyRecipe(AsFile(input), options));
  const std::string path = ScratchFolder() / "recipe";
  DemandOk(SaveRecipeOf(options, path));
  Options again;
  DemandOk(ApplyRecipe(path, again));
  Demand(again == options, "it reads back otherwise");
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
