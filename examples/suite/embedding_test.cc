// A suite of another workspace. It runs once per cell, and model.onnx is any BERT.

#include <algorithm>
#include <cstdlib>

#include "engine/api/model.h"
#include "gtest/gtest.h"
#include "matrix/properties.h"

namespace {

TEST(Embedding, HasARowPerToken) {
  gauntlet::Options options;
  for (const auto& [axis, variable] :
       {std::pair("gpu", "GAUNTLET_GPU"), std::pair("shapes", "GAUNTLET_SHAPES")}) {
    const char* value = std::getenv(variable);
    ASSERT_TRUE(value != nullptr && options.Set(axis, value).ok()) << variable;
  }
  const gauntlet::Model model = gauntlet::Model::Load("model.onnx").value();
  const gauntlet::CompiledModel compiled = model.Compile(options).value();
  RecordProperty(gauntlet::matrix::property::kDevice, compiled.report().device);

  for (const int64_t tokens : {5, 9}) {
    gauntlet::Tensor ones = gauntlet::Tensor::Zeros(gauntlet::DType::kI64, {1, tokens}).value();
    std::ranges::fill(ones.mutable_values<int64_t>(), 1);
    const std::vector<gauntlet::Tensor> inputs(model.input_names().size(), ones);
    EXPECT_EQ(compiled.NewContext().Run(inputs).value()[0].shape()[1], tokens);
  }
  EXPECT_EQ(compiled.counters().compiles, options.shapes == gauntlet::ShapeMode::kStatic ? 2 : 1);
}

}  // namespace
