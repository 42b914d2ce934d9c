// One operator at one realistic size, as a model in fp16.

#ifndef SUITES_SWEEP_SWEEP_CASE_H_
#define SUITES_SWEEP_SWEEP_CASE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/program/program.h"

namespace gauntlet::sweep {

using Sizes = std::vector<int64_t>;

struct Input {
  std::string name;
  Sizes shape;
  DType dtype = DType::kF16;
  double scale = 1;  // as for RandomTensor
};

struct Case {
  std::string name;  // letters, digits and underscores
  std::vector<Input> inputs;
  std::string nodes;  // in ONNX's text syntax. They give `y`.
  std::map<std::string, Sizes> weights;
  DType result = DType::kF16;
};

// Starts the names of convolutions that are there only to put an operator where networks have it.
inline constexpr std::string_view kSurroundings = "around";

// Gives a case on images inputs and a result with channels last, which cost a network nothing.
Case WithChannelsLast(Case image_case);
// The same, with a 1x1 convolution on each input and on the result, which has `channels`.
Case BetweenConvolutions(Case image_case, int64_t channels);

absl::StatusOr<std::shared_ptr<const Program>> ProgramOf(const Case& sweep_case);
std::vector<Tensor> InputsOf(const Case& sweep_case);

}  // namespace gauntlet::sweep

#endif  // SUITES_SWEEP_SWEEP_CASE_H_
