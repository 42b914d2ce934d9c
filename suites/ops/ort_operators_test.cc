// ONNX Runtime's own operators, against that runtime's outputs.

#include <filesystem>

#include "engine/cases/case_dir.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

constexpr char kCases[] = "suites/models/ort_operators/";

class OrtOperatorsTest : public CellTest {
 protected:
  Subject Check(const std::string& name) {
    SCOPED_TRACE(name);
    const ModelCase model = ValueOrThrow(ReadCase(kCases + name));
    EXPECT_FALSE(model.data_sets.empty());
    Subject subject = Load(model.program);
    for (const DataSet& data : model.data_sets) ExpectOutputs(subject, data.inputs, data.outputs);
    EXPECT_EQ(subject.model.counters().graph_breaks, 0);
    return subject;
  }
};

TEST_F(OrtOperatorsTest, GroupQueryAttentionIsOneStep) {
  const Subject subject = Check("gqa_packed_rotary");
  EXPECT_EQ(HasPath(subject, "attention:"), options().fusion);
}

TEST_F(OrtOperatorsTest, ATableIsDecodedOnlyWhereItIsRead) { Check("gather_block_quantized"); }

TEST_F(OrtOperatorsTest, EveryForm) {
  if (on_gpu() && !on_real_gpu()) GTEST_SKIP() << "they have hundreds of kernels for each GPU";
  for (const auto& entry : std::filesystem::directory_iterator(kCases)) {
    if (entry.is_directory()) Check(entry.path().filename());
  }
}

}  // namespace
}  // namespace gauntlet
