// A back end that takes only static shapes keeps working under every `shapes` mode.

#include "engine/check/accuracy.h"
#include "engine/onnx/case_dir.h"
#include "engine/runtime/caller.h"
#include "suites/downstream/static_backend.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

using DownstreamTest = CellTest;

TEST_F(DownstreamTest, GetsAPlanPerShapeAndNoSymbol) {
  const ModelCase bert = ValueOrThrow(ReadCase("suites/models/cases/bert"));
  const auto ledger = std::make_shared<Ledger>();
  Options marked = options();
  marked.dimensions["sequence"].mode = ShapeMode::kDynamic;
  Caller caller(
      ValueOrThrow(Engine::Create(bert.program, marked, MakeStaticBackend(*ledger), ledger)));
  for (const int index : {0, 1, 0}) {
    const DataSet& data = bert.data_sets.at(index);
    ExpectClose(ValueOrThrow(caller.Run(data.inputs)), data.outputs, ToleranceOf(options()));
  }
  EXPECT_EQ(ledger->counters().compiles, 2);
  Record(ledger->report());
}

}  // namespace
}  // namespace gauntlet
