// Lists the cases of the sweep by their distance from the roofline, the worst first.
// Usage: report [AXIS=VALUE]... [REGEX]

#include <algorithm>
#include <iostream>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "engine/api/model_access.h"
#include "engine/check/roofline.h"
#include "engine/threads/cores.h"
#include "engine/threads/thread_pool.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"
#include "re2/re2.h"
#include "suites/sweep/cases.h"

namespace gauntlet::sweep {
namespace {

// A case that has compiled and run once.
struct Warm {
  CompiledModel model;
  Context context;
  std::vector<Tensor> inputs;
  double bytes = 0;  // of its inputs, weights and result
};

absl::StatusOr<Warm> WarmUp(const Case& sweep_case, const Options& options) {
  ABSL_ASSIGN_OR_RETURN(const auto program, ProgramOf(sweep_case));
  ABSL_ASSIGN_OR_RETURN(const CompiledModel model,
                        ModelAccess::FromProgram(program).Compile(options));
  Warm warm{model, model.NewContext(), InputsOf(sweep_case)};
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, warm.context.Run(warm.inputs));
  int64_t bytes = outputs[0].bytes();
  for (const Tensor& input : warm.inputs) bytes += input.bytes();
  for (const auto& [name, shape] : sweep_case.weights)
    bytes += ElementCount(shape) * ElementBytes(DType::kF16);
  warm.bytes = static_cast<double>(bytes);
  return warm;
}

// The operator's steps as one, whose path lists them. What they pass to one another is no part of
// its floor.
absl::StatusOr<StepProfile> Measure(const Case& sweep_case, Warm& warm) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<StepProfile> steps, warm.context.Profile(warm.inputs));
  StepProfile whole{.origin = sweep_case.name};
  for (const StepProfile& step : steps) {
    if (step.flops > 0 && absl::StrContains(step.origin, kSurroundings)) continue;
    whole.seconds += step.seconds;
    whole.flops += step.flops;
    whole.bytes += step.bytes;
    if (step.flops > 0) whole.arithmetic = step.arithmetic;
    absl::StrAppendFormat(&whole.path, " %s=%.0f", step.path, step.seconds * 1e6);
  }
  whole.bytes = std::min(whole.bytes, warm.bytes);
  return whole;
}

void PrintWorstFirst(std::vector<StepProfile> results, const Roofline& roofline) {
  std::ranges::sort(results, std::greater(),
                    [&](const StepProfile& result) { return roofline.DistanceOf(result); });
  absl::PrintF("%8s %9s %9s %-10s  %-58s %s\n", "distance", "us", "floor us", "bound", "case",
               "steps, in us");
  int far = 0;
  for (const StepProfile& result : results) {
    const Floor floor = roofline.FloorOf(result);
    far += roofline.DistanceOf(result) >= kFarFromRoofline ? 1 : 0;
    absl::PrintF("%8.1f %9.1f %9.1f %-10s  %-58s%s\n", roofline.DistanceOf(result),
                 result.seconds * 1e6, floor.seconds * 1e6, floor.bound, result.origin,
                 result.path);
  }
  absl::PrintF("%d of %d cases take %g times their roofline or more. A copy moves %.0f GB/s.\n",
               far, results.size(), kFarFromRoofline, roofline.bytes_per_second * 1e-9);
}

// Cases compile side by side, some at a time, and are then timed one by one.
absl::Status Sweep(std::span<const Case> cases, const Options& options) {
  const size_t at_once = size_t{2} * UsableCores();
  std::optional<Roofline> roofline;
  std::vector<StepProfile> results;
  int failures = 0;
  while (!cases.empty()) {
    std::vector<absl::StatusOr<Warm>> warm(std::min(at_once, cases.size()));
    RunSideBySide(std::ssize(warm), [&](int64_t i) { warm[i] = WarmUp(cases[i], options); });
    for (size_t i = 0; i < warm.size(); ++i) {
      const absl::StatusOr<StepProfile> result =
          warm[i].ok() ? Measure(cases[i], *warm[i]) : warm[i].status();
      if (!result.ok()) {
        std::cerr << cases[i].name << ": " << result.status().message() << "\n";
        ++failures;
        continue;
      }
      results.push_back(*result);
      if (roofline) continue;
      ABSL_ASSIGN_OR_RETURN(roofline, MeasureRoofline(warm[i]->model, options));
      std::cout << warm[i]->model.report().device << "\n";
    }
    cases = cases.subspan(warm.size());
  }
  if (roofline) PrintWorstFirst(std::move(results), *roofline);
  return failures == 0 ? absl::OkStatus() : absl::UnknownError(absl::StrCat(failures, " failed"));
}

absl::Status Main(std::span<char*> arguments) {
  Options options;
  std::vector<Case> cases = AllCases();
  for (const std::string_view argument : arguments) {
    if (absl::StrContains(argument, '=')) {
      const std::pair<std::string, std::string> setting = absl::StrSplit(argument, '=');
      ABSL_RETURN_IF_ERROR(options.Set(setting.first, setting.second));
      continue;
    }
    const RE2 pattern(argument);
    std::erase_if(cases, [&](const Case& each) { return !RE2::PartialMatch(each.name, pattern); });
    if (cases.empty())
      return BadInput("no case matches '", argument, "'. Usage: report [AXIS=VALUE]... [REGEX]");
  }
  return Sweep(cases, options);
}

}  // namespace
}  // namespace gauntlet::sweep

int main(int argc, char** argv) {
  const absl::Status status = gauntlet::sweep::Main(std::span(argv, argc).subspan(1));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : absl::IsInvalidArgument(status) ? 2 : 1;
}
