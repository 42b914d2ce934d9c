#include "engine/tune/trials.h"

#include <algorithm>
#include <numeric>

#include "engine/types/status.h"

namespace gauntlet {

Options TrialOptionsOf(Options cell, Evidence evidence) {
  if (evidence == Evidence::kCompiled || evidence == Evidence::kInterpreted) {
    cell.gpu = "cpu";
    cell.emulate = cell.interpret = cell.compile_only = false;
  }
  cell.cudagraph = GraphMode::kOff;
  cell.autotune = cell.poison_buffers = cell.fail_at_recompile_limit = cell.quant.automatic = false;
  cell.dump_directory.clear();
  return cell;
}

Options PlainOptionsOf(const Options& trial) {
  return {.gpu = trial.emulate && trial.gpu != "cpu" ? "" : trial.gpu,
          .cudagraph = GraphMode::kOff,
          .device = trial.device,
          .cpu_threads = trial.cpu_threads,
          .cache_directory = trial.cache_directory};
}

bool QuantizesNothing(const Options& options, const Report& report) {
  return options.quant.quantizer != Quantizer() &&
         std::ranges::none_of(report.paths,
                              [](const std::string& path) { return path.starts_with("quant:"); });
}

std::vector<size_t> Trials::AllSamples() const {
  std::vector<size_t> all(samples_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

absl::StatusOr<std::vector<Tensor>> Trials::ExpectedOf(size_t sample, const DataSet& data) {
  if (!data.outputs.empty() && baseline_ == PlainOptionsOf(baseline_)) return data.outputs;
  if (const std::vector<Tensor>* kept = expected_.Find(sample)) return *kept;
  if (!baseline_context_) {
    ABSL_ASSIGN_OR_RETURN(const CompiledModel model, model_.Compile(baseline_));
    baseline_context_ = model.NewContext();
  }
  absl::StatusOr<std::vector<Tensor>> outputs = baseline_context_->Run(data.inputs);
  ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
  expected_.Offer(sample, *outputs);
  return outputs;
}

absl::StatusOr<TrialOutcome> Trials::Run(const Options& options, std::span<const size_t> samples) {
  ++count_;
  ABSL_ASSIGN_OR_RETURN(const CompiledModel model, model_.Compile(options));
  Context context = model.NewContext();
  TrialOutcome outcome{.losses = std::vector<Loss>(model_.output_names().size())};
  for (const size_t sample : samples) {
    if (show_) {
      show_(absl::StrCat("trial ", count_, ", sample ", outcome.shares.size() + 1, " of ",
                         samples.size()));
    }
    ABSL_ASSIGN_OR_RETURN(const DataSet data, samples_.Read(sample));
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> expected, ExpectedOf(sample, data));
    const absl::StatusOr<std::vector<Tensor>> outputs = context.Run(data.inputs);
    ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
    const std::vector<Loss> losses = goal_.Measure(*outputs, expected);
    for (size_t i = 0; i < losses.size(); ++i) outcome.losses[i].Add(losses[i]);
    outcome.shares.push_back(goal_.ShareUsedBy(losses));
  }
  outcome.worst_sample = samples[std::ranges::max_element(outcome.shares) - outcome.shares.begin()];
  outcome.quantizes_nothing = QuantizesNothing(options, model.report());
  return outcome;
}

}  // namespace gauntlet
