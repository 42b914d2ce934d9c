// The worked example of fused_kernel.cc, against the source that it is known to give. After a
// change that is meant to alter that source, write it again and read the difference:
//
//   UPDATE_GOLDEN=1 tools/bazel run //engine/backends/cuda/lower:lower_test

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "engine/backends/cuda/lower/fused_kernel.h"
#include "gtest/gtest.h"

namespace gauntlet::cuda {
namespace {

constexpr char kGolden[] = "engine/backends/cuda/lower/testdata/normalize_rows.golden";

// y = x / sum(x), over rows of 128 floats.
Kernel NormalizeRows() {
  using Kind = Instruction::Kind;
  const Dim index = LoopVariable(0) * 128 + LoopVariable(1);
  return {.extents = {Dim::Symbol("rows"), 128},
          .reduced_axes = 1,
          .instructions = {{.kind = Kind::kLoad, .buffer = 0, .index = index},
                           {.kind = Kind::kReduce, .fn = ScalarFn::kAdd, .operands = {0}},
                           {.kind = Kind::kMap, .fn = ScalarFn::kDiv, .operands = {0, 1}},
                           {.kind = Kind::kStore, .operands = {2}, .buffer = 1, .index = index}}};
}

TEST(Printer, TheWorkedExampleGivesItsGoldenFile) {
  const Schedule schedule{
      .lanes = 4, .block_threads = 128, .row_threads = 32, .resident_chunks = 1};
  const std::string source = LowerFusedKernel(NormalizeRows(), schedule).source.text;
  if (const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY");
      checkout != nullptr && std::getenv("UPDATE_GOLDEN") != nullptr) {
    std::ofstream(std::string(checkout) + "/" + kGolden) << source;
  }
  std::ostringstream golden;
  golden << std::ifstream(kGolden).rdbuf();
  EXPECT_EQ(source, golden.str()) << "The top of this test's file says how to update " << kGolden;
}

}  // namespace
}  // namespace gauntlet::cuda
