// Data sets that are read one at a time, so that together they may be larger than memory.

#ifndef ENGINE_CASES_DATA_SETS_H_
#define ENGINE_CASES_DATA_SETS_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cases/case_dir.h"

namespace gauntlet {

class DataSets {
 public:
  explicit DataSets(std::vector<DataSet> held = {}) : held_(std::move(held)) {}
  DataSets(std::shared_ptr<const Program> program, std::vector<std::string> paths, Reading reading)
      : program_(std::move(program)), paths_(std::move(paths)), reading_(reading) {}

  size_t size() const { return held_.size() + paths_.size(); }
  bool empty() const { return size() == 0; }
  // Without the folders above it.
  std::string NameOf(size_t index) const;
  absl::StatusOr<DataSet> Read(size_t index) const;

  // Reads every data set, so that bad input shows before any work is done. Returns the unused
  // files.
  absl::StatusOr<std::vector<std::string>> Validate() const;

 private:
  std::vector<DataSet> held_;
  std::shared_ptr<const Program> program_;
  std::vector<std::string> paths_;
  Reading reading_ = Reading::kInputs;
};

// The data sets of a case folder, or else each folder, .npz, .npy and .pb in `folder`, or else the
// file itself. The other entries are added to `unused`. It is an error if there are none.
absl::StatusOr<std::vector<std::string>> SamplesIn(const std::string& folder,
                                                   std::vector<std::string>& unused);

// Lists what looks like data but will not be used: stray entries of a case folder, or data sets
// that lie beside a model's file.
std::vector<std::string> UnusedDataOf(const std::string& path);

// "a.npy is not used", or "a.npy, b.npy, c.npy and 5 more are not used".
std::string DescribeUnused(std::span<const std::string> paths);

}  // namespace gauntlet

#endif  // ENGINE_CASES_DATA_SETS_H_
