// Shrinks a model on which something fails, for as long as it still fails.

#ifndef ENGINE_REDUCE_REDUCER_H_
#define ENGINE_REDUCE_REDUCER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cases/case_dir.h"
#include "engine/types/options.h"

namespace gauntlet {

// Whether the engine, with these passes disabled, fails on the case's data sets in their order.
// Their outputs are the reference's.
using StillFails = std::function<bool(const ModelCase& candidate,
                                      const std::vector<std::string>& disabled_passes)>;

struct Reduced {
  std::string model_bytes;
  ModelCase model_case;
  int nodes_before = 0;
  int nodes_after = 0;
  std::string first_node;  // the model passes up to this node, and fails with it
  std::string first_pass;  // likewise; empty if it fails with every pass disabled

  std::string Summary() const;
};

// `path` is the model of `failing`, whose expected outputs are not used. Takes a number of trials
// that is logarithmic in the size of the model, and linear in the size of the result.
// FailedPrecondition if the model does not fail against the reference.
absl::StatusOr<Reduced> ReduceModel(const std::string& path, const LoadOptions& options,
                                    const ModelCase& failing, const StillFails& still_fails);

// As a case folder, which must be new or empty, or hold an earlier result.
absl::Status WriteReduced(const Reduced& reduced, const std::string& folder);

}  // namespace gauntlet

#endif  // ENGINE_REDUCE_REDUCER_H_
