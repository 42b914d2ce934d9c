#include "engine/api/recipe.h"

#include <fstream>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace gauntlet {
namespace {

Quantizer Parsed(std::string_view text) { return Quantizer::Parse(text).value(); }

TEST(RecipeFile, TheFirstFormatStillOpens) {
  const Recipe expected = {
      {"/encoder/layer.0/MatMul", Parsed("fp8-block+pow2:off+amax_epsilon:1e-6")},
      {"lm_head", Quantizer()},
      {"naïve \"name\"\n", Parsed("nvfp4+rht")},
      {"proj", Parsed("int4-weight")}};
  EXPECT_TRUE(LoadRecipe("engine/api/testdata/recipe-v1.txt").value() == expected);
}

TEST(RecipeFile, AnyNameRoundTrips) {
  const Recipe recipe = {
      {"naïve \"b\"\n# c", Parsed("nvfp4+rht")},
      {"/encoder/layer.0/MatMul", Parsed("fp8-block+pow2:off+amax_epsilon:1e-6")},
      {"lm_head", Quantizer()},
      {"proj", Parsed("int4-weight")}};
  const std::string path = ::testing::TempDir() + "recipe";
  ASSERT_TRUE(SaveRecipe(recipe, path).ok());
  EXPECT_TRUE(LoadRecipe(path).value() == recipe);
}

TEST(RecipeFile, AnEditedOneIsReadOrItsMistakeIsNamed) {
  const std::string path = ::testing::TempDir() + "edited";
  std::ofstream(path) << "\xEF\xBB\xBFgauntlet-recipe 1\r\n\r\n# tuned\r\nFP8-row\t\"x\"\r\n";
  EXPECT_TRUE(LoadRecipe(path).value() == (Recipe{{"x", Parsed("fp8-row")}}));
  std::ofstream(path) << "gauntlet-recipe 1\nfp9 \"x\"\n";
  const absl::Status status = LoadRecipe(path).status();
  EXPECT_TRUE(status.message().starts_with(path + ":2: there is no quantizer 'fp9'")) << status;
}

TEST(RecipeFile, ANewerFormatIsRefused) {
  const std::string path = ::testing::TempDir() + "newer";
  std::ofstream(path) << "gauntlet-recipe 2\nwhatever it holds\n";
  EXPECT_EQ(LoadRecipe(path).status().message(),
            path + ":1: the recipe is of version 2, and this release reads up to 1");
}

}  // namespace
}  // namespace gauntlet
