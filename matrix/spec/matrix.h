// A matrix file, checked and in its own spelling. docs/matrix-file.md describes each key.

#ifndef MATRIX_SPEC_MATRIX_H_
#define MATRIX_SPEC_MATRIX_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/spec/cell.h"
#include "matrix/spec/expression.h"

namespace gauntlet::matrix {

// The strength that asks for every cell.
inline constexpr int kAllCells = 1'000'000;
inline constexpr int kMaxStrength = 6;

inline constexpr size_t kMaxAxes = 1000;
inline constexpr size_t kMaxValuesOfAxis = 10'000;
inline constexpr size_t kMaxValueBytes = 4096;

absl::StatusOr<int> ParseStrength(std::string_view text);

// Call this after adding each value. Fails if `axis` has too many values, or if it and the
// `earlier` others are too many axes.
absl::Status CheckAxisSize(const Axis& axis, size_t earlier);

struct Exclusion {
  Expression when;
  std::string reason;
};

enum class Framework { kNone, kPytest, kGoogleTest, kCtest, kModels };

// What a suite does with a cell whose GPU is not there, from least to most.
enum class AbsentGpu { kMissing, kCompile, kInterpret };

// What a suite with `models` has in place of a command. Its `run` is made from this.
struct ModelSuite {
  std::vector<std::string> globs;  // empty for any other suite
  std::vector<std::string> requirements;
  std::vector<std::string> check_flags;
};

struct Suite {
  std::string name;
  std::string bazel;             // the label of a binary to build and run
  std::vector<std::string> run;  // the command, or the arguments of that binary
  std::string directory;         // relative to the matrix file
  std::map<std::string, std::string> environment;
  std::vector<Axis> axes;  // those that it varies over, with the values that it takes
  Expression when;
  double timeout_seconds = 3600;
  int retries = 0;
  int shards = 1;
  AbsentGpu absent_gpu = AbsentGpu::kMissing;
  std::vector<std::string> files;      // what a bundle must carry for it
  std::optional<Framework> framework;  // found from the command unless given
  double test_timeout_seconds = 0;     // 0 for none
  std::vector<std::string> artifacts;  // globs of files to keep
  std::string owner;
  // As typed, with placeholders, and empty if not given. DemandsOf reads them for a cell.
  std::string gpus;
  std::string cpus;
  std::string memory;
  std::map<std::string, std::string> needs;
  ModelSuite models;
};

// Axes that are covered at a strength of their own.
struct Group {
  std::vector<std::string> axes;
  int strength = 0;
};

struct Tier {
  std::string name = "default";
  int strength = kAllCells;
  std::vector<Group> groups;
  std::vector<Cell> pins;
  Expression when;
  std::vector<std::string> suites;  // empty for all
  Expression must_run;
  bool rotate = false;
  double budget_seconds = 0;
  int timing_rounds = 10;
};

// A waiver, or an expected refusal.
struct Expectation {
  // Whether it speaks of this test. `id` is as TestId gives it.
  bool Matches(std::string_view suite, std::string_view id, const Cell& cell) const;
  // The day of expiry is its last.
  bool ExpiredOn(std::string_view date) const { return !expires.empty() && expires < date; }

  std::string test = "*";
  Expression when;
  std::string when_text;
  std::string reason;
  std::string owner;
  std::string expires;  // "2027-03-01"
  bool strict = true;   // a matching test that passes is an unexpected pass
};

struct SlurmRule {
  Expression when;
  std::vector<std::string> arguments;
};

struct Matrix {
  // An empty name means the first tier.
  absl::StatusOr<const Tier*> FindTier(std::string_view name) const;
  absl::StatusOr<const Suite*> FindSuite(std::string_view name) const;
  // For ingested reports. If their tier is not in the file, the first tier decides.
  bool MustRun(std::string_view tier, const Cell& cell) const;
  // Empty if the suite has none, or if there is no such suite.
  std::string OwnerOf(std::string_view suite) const;

  std::string path;
  std::string text;        // stored with each run, which can then be judged without the file
  std::vector<Axis> axes;  // each has a default
  std::vector<Exclusion> exclusions;
  std::vector<std::string> build;
  std::vector<Suite> suites;
  std::vector<Tier> tiers;  // never empty
  std::vector<Expectation> waivers;
  std::vector<Expectation> refusals;
  std::vector<SlurmRule> slurm;
  std::vector<std::string> infrastructure;  // patterns of failures that are the runner's fault
  std::map<std::string, double> limits;    // by metric: the least worsening that counts, as a share
  std::string main_branch;                 // empty to leave it to git
  std::vector<std::string> flakes_across;  // axes along which a known flake is known too
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_MATRIX_H_
