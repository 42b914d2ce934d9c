// The most arithmetic that a device can do.

#ifndef ENGINE_TARGET_PEAKS_H_
#define ENGINE_TARGET_PEAKS_H_

#include <optional>
#include <string_view>

namespace gauntlet {

// Dense operations per second, by the type of the operands. A multiply-add counts as two.
struct Peaks {
  double f64 = 0;
  double f32 = 0;
  double tf32 = 0;
  double half = 0;  // 16-bit floats, summed in f32
  double byte = 0;  // int8, or fp8 where there is that
  double nibble = 0;

  // For a name as in StepProfile::arithmetic.
  double Of(std::string_view arithmetic) const;
};

// As its maker states them. Nothing if `gpu` is not a catalogued model that CUDA compiles for.
std::optional<Peaks> PeaksOfGpu(std::string_view gpu);

// Times multiply-adds in the widest vectors of this core, for some milliseconds.
Peaks MeasurePeaksOfCpu(int threads);

}  // namespace gauntlet

#endif  // ENGINE_TARGET_PEAKS_H_
