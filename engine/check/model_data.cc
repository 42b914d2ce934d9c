#include "engine/check/model_data.h"

#include <algorithm>
#include <iterator>

#include "engine/cases/stored_tensors.h"
#include "engine/check/size_advice.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

// If the default sizes put an index out of range, this tries others. Sizes that the user chose
// stay.
absl::StatusOr<std::vector<Tensor>> InputsInRange(const Program& program, const SampleSizes& sizes,
                                                  std::vector<std::string>& notes) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, GenerateInputs(program, sizes, kCheckSeed));
  const absl::Status conflict = TryInputsAndIndices(program, inputs);
  const std::optional<SampleSizes> working =
      conflict.ok() ? std::nullopt : FindWorkingSizes(program, sizes, conflict);
  if (!working) return inputs;
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> others, SampleInputs(program, *working, kCheckSeed));
  if (!TryInputsAndIndices(program, others).ok()) return inputs;
  if (!sizes.named.empty())
    return BadInput("generated inputs: ", conflict.message(), "; ", DimFlagOf(*working),
                    " would work");
  notes.push_back(absl::StrCat("inputs are generated with ", DimFlagOf(*working),
                               ", since the usual sizes fail at ", conflict.message()));
  return others;
}

absl::StatusOr<DataSets> GenerateDataSets(const Program& program, const SampleSizes& sizes,
                                          std::vector<std::string>& notes) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> first, InputsInRange(program, sizes, notes));
  std::vector<DataSet> data_sets = {{"generated inputs", std::move(first)}};
  if (sizes.named.empty()) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> second,
                          SampleInputs(program, {.batch = 2, .other = 16}, kCheckSeed + 1));
    // A model need not take every size that it leaves open.
    if (TryInputsAndIndices(program, second).ok())
      data_sets.push_back({"other generated inputs", std::move(second)});
  }
  return DataSets(std::move(data_sets));
}

absl::StatusOr<std::shared_ptr<const Program>> Load(const std::string& path,
                                                    std::span<const std::string> data_sets,
                                                    const LoadOptions& options,
                                                    std::vector<std::string>& notes) {
  LoadOptions own_weights = options;
  own_weights.random_weights = false;
  auto program = LoadForDataSets(path, data_sets, own_weights);
  if (!options.random_weights) return program;
  if (!program.ok()) return LoadForDataSets(path, data_sets, options);
  notes.emplace_back("--random-weights is not used, since the model has all its weights");
  return program;
}

bool HasExpectedOutputs(const DataSets& data_sets) {
  for (size_t i = 0; i < data_sets.size(); ++i) {
    if (const auto data = data_sets.Read(i); data.ok() && !data->outputs.empty()) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<ModelData> LoadModelData(const std::string& path, const DataRequest& request) {
  ModelData data;
  std::vector<std::string> unused;
  std::vector<std::string> samples;
  std::vector<std::string> beside;
  if (!request.samples.empty()) {
    ABSL_ASSIGN_OR_RETURN(samples, SamplesIn(request.samples, unused));
  } else if (beside = UnusedDataOf(path); !beside.empty()) {
    data.notes.push_back(
        DescribeUnused(beside) +
        ": give a case folder, whose data sets are called test_data_set_N, or --samples");
  }
  std::vector<std::string> own = DataSetFolders(path);
  const bool generates = !request.sizes.named.empty() || (own.empty() && samples.empty());
  if (generates && !own.empty())
    data.notes.push_back(DescribeUnused(own) + ", since --dim asks for generated inputs");
  if (generates) own.clear();
  if (!generates && own.empty()) own.swap(samples);

  std::vector<std::string> all = own;
  all.insert(all.end(), samples.begin(), samples.end());
  ABSL_ASSIGN_OR_RETURN(data.program, Load(path, all, request.load, data.notes));
  data.data_sets = DataSets(data.program, own, Reading::kInputsAndOutputs);
  data.samples = DataSets(data.program, samples, Reading::kInputs);
  for (const DataSets* sets : {&data.data_sets, &data.samples}) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files, sets->Validate());
    std::ranges::copy(files, std::back_inserter(unused));
  }
  if (IsFolder(path) && request.sizes.named.empty() && !beside.empty() &&
      !HasExpectedOutputs(data.data_sets)) {
    ABSL_RETURN_IF_ERROR(RejectStrayOutputs(beside, *data.program));
  }
  if (!unused.empty()) data.notes.push_back(DescribeUnused(unused));
  if (generates) {
    ABSL_ASSIGN_OR_RETURN(data.data_sets,
                          GenerateDataSets(*data.program, request.sizes, data.notes));
  }
  return data;
}

}  // namespace gauntlet
