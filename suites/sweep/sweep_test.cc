// The sweep as benchmarks, so that the gate finds a new cliff.

#include <algorithm>
#include <cmath>

#include "engine/base/elements.h"
#include "suites/harness/cell_test.h"
#include "suites/sweep/cases.h"

namespace gauntlet::sweep {

void PrintTo(const Case& sweep_case, std::ostream* out) { *out << sweep_case.name; }

namespace {

class Sweep : public CellTest, public testing::WithParamInterface<Case> {};

// These sizes are too large for the reference. Other suites check the same paths against it.
TEST_P(Sweep, Runs) {
  const std::shared_ptr<const Program> program = ValueOrThrow(ProgramOf(GetParam()));
  const std::vector<Tensor> inputs = InputsOf(GetParam());
  Subject subject = Load(program);
  ASSERT_EQ(Call(subject, inputs), absl::OkStatus());
  if (!can_run()) return;
  const std::vector<double> y = ToVector<double>(ValueOrThrow(subject.context.Run(inputs))[0]);
  EXPECT_TRUE(std::ranges::all_of(y, [](double value) { return std::isfinite(value); }));
  EXPECT_TRUE(std::ranges::any_of(y, [](double value) { return value != 0; }));
  RecordLatency(program, inputs);
}

INSTANTIATE_TEST_SUITE_P(Operators, Sweep, testing::ValuesIn(AllCases()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace gauntlet::sweep
