// Settles `--keep-fp32 auto` and `quant=auto` on samples, for the commands on models.

#ifndef ENGINE_CHECK_AUTOMATIC_H_
#define ENGINE_CHECK_AUTOMATIC_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/check/verdict.h"
#include "engine/tune/trials.h"

namespace gauntlet {

struct Chosen {
  Options options;                     // with nothing left to choose
  std::vector<std::string> decisions;  // for the report
};

// With `finds_wide_layers`, it first chooses the layers that stay fp32. quant=auto then leaves
// those alone.
absl::StatusOr<Chosen> ChooseOnSamples(const std::shared_ptr<const Program>& program,
                                       const Options& cell, bool finds_wide_layers,
                                       const DataSets& samples, const Criteria& criteria,
                                       const ShowActivity& show);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_AUTOMATIC_H_
