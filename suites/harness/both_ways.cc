// After each step, the interpreter's results are compared with the GPU's, and then replaced by them
// so that errors do not add up. The GPU runs its own plans, and emulates those of older models.
//
// A kernel whose every bit PTX defines must agree exactly. Any other kernel, or a library call, may
// differ by two units in the last place of its largest result. For that, an f32 counts as having 16
// bits, or 10 if it comes from tf32 or fp8 operands. An 8-bit integer may differ by one.

#include "suites/harness/both_ways.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "engine/backends/cuda/cuda_backend.h"
#include "engine/backends/cuda/interpreted/launch_log.h"
#include "engine/backends/cuda/interpreted/operation.h"
#include "engine/base/elements.h"
#include "engine/runtime/context_impl.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

using cuda::StepBounds;
using cuda::interpreted::LoggedLaunch;
using Launches = std::set<LoggedLaunch>;

bool AreExact(const Launches& launches) {
  return std::ranges::all_of(launches, &LoggedLaunch::is_exact);
}

std::string NameOfStep(const StepBounds& step) {
  return absl::StrCat(step.origin, " [", step.path, "]");
}

std::vector<StepBounds::Buffer> ResultsOf(const StepBounds& step) {
  std::vector<StepBounds::Buffer> results;
  // cuSPARSELt's compressed form is its secret, so only the product that reads it can be compared.
  if (step.path == "compress") return results;
  for (const StepBounds::Buffer& buffer : step.buffers) {
    if (buffer.is_writable && buffer.dtype && buffer.bytes > 0) results.push_back(buffer);
  }
  return results;
}

// How many bits below the leading one are comparable. Sums of f32 and f64 lose some to their order.
// Tensor cores keep 10 bits of a tf32 operand, and about as few of a sum of fp8 products.
int ComparableBits(DType dtype, const Launches& launches) {
  constexpr int kLostInSums = 7;
  if (dtype == DType::kF64) return 52 - kLostInSums;
  if (dtype == DType::kBF16) return 7;
  if (ElementBits(dtype) <= 8) return dtype == DType::kF8E4M3 ? 3 : 1;
  const bool is_rounded_inside = std::ranges::any_of(launches, [](const LoggedLaunch& launch) {
    return absl::StrContains(launch.variant, "tf32") || absl::StrContains(launch.variant, "e4m3");
  });
  return dtype == DType::kF16 || is_rounded_inside ? 10 : 23 - kLostInSums;
}

// For a step whose last bits are open: two units in the last comparable place of the largest value.
// A quantized code may fall on the other side of a tie.
double BoundOf(DType dtype, const Launches& launches, std::span<const double> values) {
  if (!IsFloat(dtype)) return IsInteger(dtype) && ElementBits(dtype) <= 8 ? 1 : 0;
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return std::ldexp(2 * largest, -ComparableBits(dtype, launches));
}

struct Distance {
  bool is_identical = true;
  double share_of_bound = 0;
  std::string worst;
};

// Leaves the recorded values in `buffer`. Elements that no step has written yet are left out.
Distance CompareAndReplace(const StepBounds::Buffer& buffer, const Tensor& recorded,
                           const Launches& launches) {
  const bool is_exact = AreExact(launches);
  const int64_t width = ElementBytes(recorded.dtype());
  const auto memory = *cuda::interpreted::Memory().Find(buffer.data);
  char* const data = static_cast<char*>(buffer.data);
  const uint8_t* const is_written = memory.written + (data - memory.data);
  const char* const recorded_data = static_cast<const char*>(recorded.data());
  const std::vector<double> theirs = ToVector<double>(recorded);
  std::vector<double> ours(theirs.size());
  ReadElements(*buffer.dtype, data, 1, recorded.size(), ours.data());
  for (int64_t i = 0; i < recorded.size(); ++i) {
    if (is_written[i * width] == 0) ours[i] = NAN;
  }
  const double bound = is_exact ? 0 : BoundOf(*buffer.dtype, launches, ours);

  Distance distance;
  for (int64_t i = 0; i < recorded.size(); ++i) {
    const int64_t at = i * width;
    if (is_written[at] == 0 || std::memcmp(data + at, recorded_data + at, width) == 0) continue;
    std::memcpy(data + at, recorded_data + at, width);
    if (std::isnan(ours[i]) && std::isnan(theirs[i])) continue;
    distance.is_identical = false;
    const bool differs_in_sign_of_zero = IsFloat(*buffer.dtype) && ours[i] == theirs[i];
    if (differs_in_sign_of_zero && !is_exact) continue;
    const double ratio = std::abs(ours[i] - theirs[i]) / bound;
    const double share = std::isnan(ratio) ? INFINITY : ratio;
    if (share <= distance.share_of_bound) continue;
    distance.share_of_bound = share;
    distance.worst = absl::StrFormat(
        "element %d of %s is %.9g on the GPU and %.9g interpreted, and they may differ by %.3g", i,
        buffer.name, theirs[i], ours[i], bound);
  }
  return distance;
}

}  // namespace

cuda::StepObserver StepComparison::Recorder() {
  return
      [this](const cuda::Device& device, CUstream stream, const StepBounds& step) -> absl::Status {
        RecordedStep& recorded = recorded_.emplace_back(NameOfStep(step));
        for (const StepBounds::Buffer& buffer : ResultsOf(step)) {
          const int64_t count = buffer.bytes / ElementBytes(*buffer.dtype);
          Tensor& copy = recorded.results.emplace_back(ZerosOrThrow(*buffer.dtype, {count}));
          ABSL_RETURN_IF_ERROR(device.Copy(cuda::OnDevice(buffer.data),
                                           {.data = copy.mutable_data()}, buffer.bytes, stream));
        }
        return device.Await(stream);
      };
}

cuda::StepObserver StepComparison::Checker(Agreement& agreement) {
  cuda::interpreted::TakeLaunches();
  return [this, &agreement](const cuda::Device& /*device*/, CUstream /*stream*/,
                            const StepBounds& step) -> absl::Status {
    const std::string name = NameOfStep(step);
    const std::vector<StepBounds::Buffer> results = ResultsOf(step);
    if (recorded_.empty() || recorded_.front().name != name ||
        !std::ranges::equal(results, recorded_.front().results, {}, &StepBounds::Buffer::bytes,
                            &Tensor::bytes)) {
      return EngineBug("the interpreter runs ", name, " where the GPU ran ",
                       recorded_.empty() ? "nothing" : recorded_.front().name);
    }
    const Launches launches = cuda::interpreted::TakeLaunches();
    bool is_identical = true;
    for (size_t i = 0; i < results.size(); ++i) {
      const Distance distance =
          CompareAndReplace(results[i], recorded_.front().results[i], launches);
      is_identical &= distance.is_identical;
      if (distance.share_of_bound > 1) {
        agreement.differences.push_back(absl::StrCat(name, ": ", distance.worst));
      } else {
        agreement.largest_share_of_bound =
            std::max(agreement.largest_share_of_bound, distance.share_of_bound);
      }
    }
    recorded_.pop_front();
    if (results.empty()) return absl::OkStatus();
    ++agreement.steps;
    agreement.exact_steps += AreExact(launches);
    agreement.identical_steps += is_identical;
    return absl::OkStatus();
  };
}

absl::Status RunObserved(std::shared_ptr<const Program> program, Options options,
                         const ProbedGpu* gpu, std::span<const Tensor> inputs,
                         cuda::StepObserver observer) {
  options.interpret = gpu == nullptr;
  // A graph cannot stop between steps, and a choice made by timing would differ between the two.
  options.cudagraph = GraphMode::kOff;
  options.autotune = false;
  const Target& target = *FindTarget(options.gpu);
  auto reporter = std::make_shared<Reporter>();
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend,
                        cuda::MakeBackend(target, gpu, options, reporter, std::move(observer)));
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Engine> engine,
                        Engine::Create(std::move(program), std::move(options), std::move(backend),
                                       std::move(reporter)));
  return ContextImpl(std::move(engine)).Run(inputs).status();
}

absl::Status RunBothWays(const std::shared_ptr<const Program>& program, const Options& options,
                         std::span<const Tensor> inputs, Agreement& agreement) {
  if (FindTarget(options.gpu) == nullptr) return BadInput("no GPU is called ", options.gpu);
  const Probe& probe = ProbeMachine();
  if (probe.gpus.empty()) return MachineFailure("comparing needs a GPU: ", probe.problem);
  StepComparison comparison;
  ABSL_RETURN_IF_ERROR(
      RunObserved(program, options, &probe.gpus.front(), inputs, comparison.Recorder()));
  ABSL_RETURN_IF_ERROR(
      RunObserved(program, options, nullptr, inputs, comparison.Checker(agreement)));
  if (comparison.is_all_checked()) return absl::OkStatus();
  return EngineBug("the GPU ran more steps than the interpreter");
}

}  // namespace gauntlet
