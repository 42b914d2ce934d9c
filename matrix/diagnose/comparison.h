// Runs the base beside the head on one machine, so that the gate can compare like with like.

#ifndef MATRIX_DIAGNOSE_COMPARISON_H_
#define MATRIX_DIAGNOSE_COMPARISON_H_

#include <string>
#include <vector>

#include "matrix/remote/work_order.h"
#include "matrix/runner/checkout.h"

namespace gauntlet::matrix {

// Cells of the head.
struct ComparisonNeeds {
  // A cell needs a baseline if it fails and the base has no result for it. It needs timing if it
  // reports a timing and ran on its own device.
  void Consider(const CellResult& cell, bool has_timing, const BaseResults& known);
  bool empty() const { return baselines.empty() && timings.empty(); }

  std::vector<CellResult> baselines;
  std::vector<CellResult> timings;
};

struct ComparisonRequest {
  const Run& head;
  const Tier& tier;
  std::string base_commit;
  ComparisonNeeds needs;
  std::string lacking;  // as in BundledBase
};

// A run made only for comparison with the head's: a baseline, or one side of a timing.
struct Companion {
  Run run;
  std::vector<JobResult> jobs;
};

struct Compared {
  std::vector<Companion> companions;  // as far as it got
  // FailedPrecondition if the base cannot be kept apart from the head.
  absl::Status status;
  // If that is not OK: a run that says so, and plans the cells that were not compared.
  Run refusal;
  std::vector<std::string> untimed;  // the titles of cells that this machine is not fit for
};

// Store this before comparing, so that a killed process leaves a refusal. The results of
// CompareSides replace it.
Run RefusalUntilCompared(const ComparisonRequest& request, Checkout& head, Checkout& base);

Compared CompareSides(const ComparisonRequest& request, Checkout& head, Checkout& base);

}  // namespace gauntlet::matrix

#endif  // MATRIX_DIAGNOSE_COMPARISON_H_
