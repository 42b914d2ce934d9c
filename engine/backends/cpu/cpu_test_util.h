// Runs small models on the CPU back end, against the reference evaluator.

#ifndef ENGINE_BACKENDS_CPU_CPU_TEST_UTIL_H_
#define ENGINE_BACKENDS_CPU_CPU_TEST_UTIL_H_

#include <string>
#include <vector>

#include "engine/api/model_access.h"
#include "engine/check/sample_inputs.h"
#include "engine/compare/compare.h"
#include "engine/reference/run_reference.h"
#include "engine/testing/onnx_text.h"
#include "engine/types/dtype.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet::cpu {

inline Tensor Random(std::vector<int64_t> shape, DType dtype = DType::kF32) {
  return RandomTensor(dtype, shape, shape.back() + shape.size() * shape.front());
}

inline CompiledModel Compile(const std::shared_ptr<const Program>& program, int threads,
                             Options options = {}) {
  options.gpu = "cpu";
  options.cpu_threads = threads;
  options.poison_buffers = options.verify_passes = true;
  return ModelAccess::FromProgram(program).Compile(options).value();
}

// Right with one thread, exactly so if the first output is of integers, and the same to the last
// bit with more threads.
inline void ExpectRight(const std::string& text, const std::vector<Tensor>& inputs,
                        const std::string& path, const TextModelOptions& parts = {},
                        const Options& options = {}) {
  SCOPED_TRACE(text);
  const auto program = ProgramFromText(text, parts).value();
  const CompiledModel alone = Compile(program, 1, options);
  const absl::StatusOr<std::vector<Tensor>> outputs = alone.NewContext().Run(inputs);
  ASSERT_EQ(outputs.status(), absl::OkStatus());
  EXPECT_THAT(alone.report().launched, ::testing::Contains(::testing::StartsWith(path)));
  EXPECT_EQ(FirstDifference(*outputs, RunReference(*program, inputs).value(),
                            {.of_largest = IsFloat(outputs->front().dtype()) ? 1e-5 : 0}),
            std::nullopt);
  for (int threads : {2, 5, 16}) {
    EXPECT_EQ(FirstDifference(Compile(program, threads, options).NewContext().Run(inputs).value(),
                              *outputs),
              std::nullopt);
  }
}

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_CPU_TEST_UTIL_H_
