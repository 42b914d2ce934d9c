// Loads a model with the data that `check` judges and tunes it on.

#ifndef ENGINE_CHECK_MODEL_DATA_H_
#define ENGINE_CHECK_MODEL_DATA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/cases/data_sets.h"
#include "engine/check/sample_inputs.h"

namespace gauntlet {

// Of the generated inputs.
inline constexpr uint64_t kCheckSeed = 1;

struct DataRequest {
  LoadOptions load;
  SampleSizes sizes;    // if it names any, inputs are generated even for a case that has its own
  std::string samples;  // a folder of them, or empty
};

struct ModelData {
  std::shared_ptr<const Program> program;
  // The case's own data sets, or else the samples, or else generated inputs. Those have the sizes
  // asked for, or two different sizes.
  DataSets data_sets;
  DataSets samples;                // empty if there are none but `data_sets`
  std::vector<std::string> notes;  // on what is there and is not used
};

absl::StatusOr<ModelData> LoadModelData(const std::string& path, const DataRequest& request);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_MODEL_DATA_H_
