// What sinfo, sbatch and a node answer, and sbatch's options, one to a line. No command is run.

#include "absl/strings/str_split.h"
#include "matrix/base/status.h"
#include "matrix/slurm/commands.h"
#include "matrix/slurm/gpu_names.h"
#include "matrix/slurm/node_report.h"
#include "matrix/slurm/sbatch_options.h"
#include "matrix/slurm/site.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  matrix::ObstacleOfRefusal(input);
  const std::vector<std::string> lines = absl::StrSplit(input, '\n');
  const auto options = matrix::SbatchOptions::Read(lines);
  Demand(options.gpus >= 0 && options.seconds.value_or(0) >= 0, "it asks for less than nothing");
  options.ResourceArguments("h100", 2);

  const matrix::Site site{.kinds = matrix::ParseNodeListing(input)};
  site.Gpus();
  for (const matrix::NodeKind& kind : site.kinds) {
    Demand(kind.AllGpus() >= 0 && kind.longest_seconds >= 0, "a node has less than nothing");
    matrix::FactOfFeatures(kind.features, "driver", ">=550");
    for (const auto& [type, count] : kind.gpus) matrix::FitOfGpu(type, kind.features, "a100-80gb");
  }

  const std::optional<matrix::NodeReport> report = matrix::NodeReport::Parse(input);
  Demand(!report || matrix::NodeReport::Parse(report->Text()), "a report does not read back");
  const bool is_read = report || !site.kinds.empty() || options.gpus > 0;
  return is_read ? absl::OkStatus() : matrix::Invalid("nothing of Slurm's");
}

}  // namespace gauntlet::fuzz
