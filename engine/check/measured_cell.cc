#include "engine/check/measured_cell.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "engine/types/status.h"

namespace gauntlet {
namespace {

bool AreIdentical(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() &&
         (a.bytes() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

}  // namespace

Loss MeasuredCell::PooledLoss(size_t output) const {
  Loss pooled;
  for (const std::vector<MeasuredOutput>& data_set : outputs) pooled.Add(data_set[output].loss);
  return pooled;
}

absl::StatusOr<MeasuredCell> MeasureCell(const CompiledModel& model, Oracle& oracle,
                                         const Goal& goal, bool is_lossy,
                                         const ShowActivity& show) {
  constexpr int kCalls = 3;
  Context context = model.NewContext();
  MeasuredCell cell;
  for (size_t data_set = 0; data_set < oracle.data_sets().size(); ++data_set) {
    show(oracle.data_sets().NameOf(data_set));
    ABSL_ASSIGN_OR_RETURN(const DataSet data, oracle.Read(data_set));
    std::vector<MeasuredOutput>& worst = cell.outputs.emplace_back(data.outputs.size());
    std::vector<Tensor> previous;
    for (int call = 1; call <= kCalls; ++call) {
      const auto start = std::chrono::steady_clock::now();
      absl::StatusOr<std::vector<Tensor>> outputs = context.Run(data.inputs);
      cell.warm_seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
      if (std::ranges::equal(*outputs, previous, AreIdentical)) continue;
      std::vector<Loss> losses = goal.Measure(*outputs, data.outputs);
      for (size_t i = 0; i < losses.size(); ++i) {
        if (call == 1 || losses[i].error > worst[i].loss.error)
          worst[i] = {std::move(losses[i]), call, data.outputs[i].dtype(), data.outputs[i].size()};
        if (is_lossy) continue;
        ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> lost,
                              oracle.DescribeLostSmallValues(data_set, data, i, (*outputs)[i]));
        if (lost) cell.lost_small_values.emplace(data_set, *lost);
      }
      previous = *std::move(outputs);
    }
  }
  return cell;
}

}  // namespace gauntlet
