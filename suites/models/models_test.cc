// Exported models against their exporters' outputs, across the engine's axes.

#include "engine/cases/case_dir.h"
#include "engine/check/tolerance.h"
#include "engine/compare/compare.h"
#include "suites/harness/cell_test.h"
#include "suites/harness/definition.h"

namespace gauntlet {
namespace {

constexpr double kF32Error = 1e-5;

class ModelsTest : public CellTest {
 protected:
  // The cell may lose what its types and scheme lose by definition, and little more. A fixed
  // tolerance would have to allow for the worst model, and so would pass outputs scaled by 0.8.
  void ExpectRight(Subject& subject, const DataSet& data) {
    if (!can_run()) return ExpectOutputs(subject, data.inputs, data.outputs);
    const std::vector<Tensor> defined = DefinedOutputs(*subject.program, options(), data.inputs);
    const double loss = DeviationOf(defined, data.outputs).error;
    // Two ways of rounding differ by about 1.4 times what each loses.
    const double tolerance = std::min(2 * loss + kF32Error, ToleranceOf(options()));
    ExpectOutputs(subject, data.inputs, data.outputs, tolerance);
    const Deviation from_definition =
        DeviationOf(ValueOrThrow(subject.context.Run(data.inputs)), defined);
    EXPECT_LE(from_definition.error, tolerance)
        << "against the definition: " << from_definition.detail;
  }

  Subject Check(const std::string& name) {
    const ModelCase model = ValueOrThrow(ReadCase("suites/models/cases/" + name));
    Subject subject = Load(model.program);
    // Further sizes show nothing new about a GPU that is not here, and each costs its own kernels.
    const auto data_sets = std::span(model.data_sets).last(can_run() ? model.data_sets.size() : 1);
    for (const DataSet& data : data_sets) ExpectRight(subject, data);
    RecordLatency(model.program, data_sets.back().inputs);

    const Counters counters = subject.model.counters();
    EXPECT_EQ(counters.graph_breaks, 0);
    if (options().shapes == ShapeMode::kStatic) {
      EXPECT_EQ(counters.compiles, std::ssize(data_sets));
    } else if (options().shapes == ShapeMode::kDynamic) {
      EXPECT_EQ(counters.compiles, 1);
    }
    if (options().cudagraph == GraphMode::kOff || !on_gpu()) {
      EXPECT_EQ(counters.captures, 0);
    } else if (options().cudagraph == GraphMode::kOn && can_run()) {
      EXPECT_EQ(counters.captures, std::ssize(data_sets));
      EXPECT_EQ(counters.replays, 3 * std::ssize(data_sets));
    }
    return subject;
  }

  void CheckTransformer(const std::string& name) {
    const Subject subject = Check(name);
    EXPECT_EQ(HasPath(subject, "pass:fuse-attention"), options().fusion);
    EXPECT_EQ(HasPath(subject, "attention:"), options().fusion);
    ExpectPath(subject, "fused:reduction");
    ExpectPath(subject, on_gpu() ? "cublaslt:" : "onednn:matmul:");
    if (options().quant.quantizer != Quantizer())
      ExpectPath(subject, "quant:" + options().quant.quantizer.ToString());
  }
};

TEST_F(ModelsTest, Bert) { CheckTransformer("bert"); }

TEST_F(ModelsTest, Gpt2WithPast) { CheckTransformer("gpt2_past"); }

TEST_F(ModelsTest, TensorProduct) {
  const Subject subject = Check("tensor_product");
  if (options().sparse == SparseMode::kCsr) ExpectPath(subject, "sparse:csr");
  if (options().sparse == SparseMode::kDense)
    ExpectPath(subject, on_gpu() ? "cublaslt:" : "onednn:matmul:");
}

}  // namespace
}  // namespace gauntlet
