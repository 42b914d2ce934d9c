// What the matrix file's `slurm` rules, and the user's SBATCH_ variables, ask of sbatch.

#ifndef MATRIX_SLURM_SBATCH_OPTIONS_H_
#define MATRIX_SLURM_SBATCH_OPTIONS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gauntlet::matrix {

struct SbatchOptions {
  auto operator<=>(const SbatchOptions&) const = default;

  // The arguments override the variables. Variables about GPUs are ignored, since each cell chooses
  // its own.
  static SbatchOptions Read(std::span<const std::string> arguments);

  // Asks for these GPUs in the way that the rules chose, along with their other resources:
  //   --gres=tmp:10G, h100, 2       --gres=tmp:10G,gpu:h100:2
  //   --gpus-per-node=1, "", 4      --gpus-per-node=4
  std::vector<std::string> ResourceArguments(const std::string& type, int count) const;

  std::string cluster;
  std::string partition;  // may be a list
  std::string exclude;
  std::string gpu_flag = "--gres";
  std::string gpu_type;
  int gpus = 0;
  std::vector<std::string> other_gres;
  std::vector<std::string> other_tres;
  std::optional<double> seconds;  // 0 for no limit
  bool has_cpus = false;
  bool has_memory = false;
  std::vector<std::string> passed_on;  // all but those for the cluster, the nodes and the GPUs
};

bool IsReadAsSbatchOption(std::string_view variable);

// Seconds of "30", "30:00", "2:00:00", "1-12" or "1-12:00:00". 0 for "infinite" and all else.
double ParseSlurmTime(std::string_view text);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SLURM_SBATCH_OPTIONS_H_
