// The work of `gauntlet check`: judges models under a grid of options. It reads no flags and prints
// nothing.

#ifndef ENGINE_CHECK_CHECK_MODELS_H_
#define ENGINE_CHECK_CHECK_MODELS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/check/model_checker.h"
#include "engine/check/model_data.h"
#include "engine/types/options.h"

namespace gauntlet {

// The axes to vary when the user names none: the paths that must all give the model's own results.
std::map<std::string, std::vector<std::string>> DefaultGrid(bool has_gpu);

struct CheckRequest {
  std::vector<std::string> paths;  // models or case folders; one that is repeated is checked once
  std::vector<Options> cells;
  DataRequest data;
  Criteria criteria;
  CheckEffort effort;
  // Other models of the same suite, which are checked elsewhere. A requirement may name their
  // outputs.
  std::vector<std::string> peers;
  // If set, gets a small case that fails as the first failing cell does.
  std::optional<std::string> reduced_folder;
};

struct CheckedCell {
  std::string path;
  size_t cell = 0;  // its position in the request
  CheckResult result;
  std::string reduction;  // what came of reducing it, if that was tried
};

// Told what is about to happen.
class CheckObserver {
 public:
  virtual ~CheckObserver() = default;

  virtual void OnLoad(const std::string& /*path*/) {}
  virtual void OnCheck(const std::string& /*path*/, size_t /*cell*/) {}
  // A step within that cell.
  virtual void OnActivity(std::string_view /*activity*/) {}
  // Something that the user gave and that is not used, or is weaker than it looks.
  virtual void OnNote(const std::string& /*note*/) {}
  virtual void OnResult(const CheckedCell& /*checked*/) {}
};

// By model, then by cell. An error means bad input or a broken machine.
absl::StatusOr<std::vector<CheckedCell>> CheckModels(const CheckRequest& request,
                                                     CheckObserver& observer);

// The best of one model's cells that computed values and passed. That is the fastest one that ran
// on its own device, or if none did, the smallest. A cell whose scheme quantized no layer comes
// last. Null if there is none.
const CheckedCell* BestCellOf(std::span<const CheckedCell> of_one_model);

// Returns a refusal if every cell was refused, since nothing was then shown to work.
absl::Status RefusalIfAllRefused(std::span<const CheckedCell> checked);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_CHECK_MODELS_H_
