#include "engine/api/recipe.h"

#include <fstream>
#include <iterator>

#include "gtest/gtest.h"

namespace gauntlet {
namespace {

TEST(RecipeFile, TheFirstFormatStillOpens) {
  const auto parse = [](const char* text) { return Quantizer::Parse(text).value(); };
  const Recipe expected = {
      {"/encoder/layer.0/MatMul", parse("fp8-block+pow2:off+amax_epsilon:1e-6")},
      {"lm_head", Quantizer()},
      {"naïve \"name\"\n", parse("nvfp4+rht")},
      {"proj", parse("int4-weight")}};
  EXPECT_TRUE(LoadRecipe("engine/api/testdata/recipe-v1.txt").value() == expected);

  const std::string path = ::testing::TempDir() + "recipe";
  ASSERT_TRUE(SaveRecipe(expected, path).ok());
  EXPECT_TRUE(LoadRecipe(path).value() == expected);
}

TEST(RecipeFile, ANewerFormatIsRefused) {
  const std::string path = ::testing::TempDir() + "newer";
  std::ofstream(path) << "gauntlet-recipe 2\nwhatever it holds\n";
  EXPECT_EQ(LoadRecipe(path).status().message(),
            path + ":1: the recipe is of version 2, and this release reads up to 1");
}

}  // namespace
}  // namespace gauntlet
