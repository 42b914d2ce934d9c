#include <chrono>
#include <iostream>
#include <random>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/cases/data_sets.h"
#include "engine/check/latency.h"
#include "engine/check/size_advice.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"
#include "matrix/base/progress.h"
#include "matrix/base/text.h"
#include "support/quantile.h"
#include "tools/cli/engine/bench_generation.h"
#include "tools/cli/engine/model_flags.h"
#include "tools/cli/engine/profile_output.h"
#include "tools/cli/engine/tuned_model.h"

namespace gauntlet::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kLeastCalls = 5;
constexpr int kCallsPerBatch = 20;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

class BenchCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return flags_.After(generation_.After(
        {{"MODEL", &model_, "An .onnx file or a case folder", "", true},
         DimFlag(&dims_),
         RandomWeightsFlag(&random_weights_),
         {"--seconds", &seconds_, "How long to time calls for", "SECONDS"},
         {"--shapes", &shapes_,
          "Time passes over this many random sizes, from ranges such as --dim batch=1..16", "N"},
         {"--back-to-back", &back_to_back_, "Also time calls that do not wait for one another"},
         {"--profile", &profile_, "Also time each step"},
         {"--trace", &trace_, "Write the steps' times as a Chrome trace", "FILE"}}));
  }

  absl::StatusOr<Verdict> Run() override {
    if (shapes_ < 0 || !(seconds_ >= 0))
      return BadInput("--shapes and --seconds cannot be negative");
    ABSL_RETURN_IF_ERROR(generation_.CheckFlags());
    if (generation_.is_wanted() && back_to_back_)
      SayNote("--back-to-back does nothing with --generate");
    if (generation_.is_wanted() && (shapes_ > 0 || !dims_.empty()))
      return BadInput("--generate decides the sizes itself: leave out --shapes and --dim");
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Axis> axes, flags_.Axes());
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Cell> cells, matrix::Product(axes));
    std::vector<Options> all_options;
    for (const matrix::Cell& cell : cells) {
      ABSL_ASSIGN_OR_RETURN(all_options.emplace_back(), flags_.OptionsOf(cell));
    }
    flags_.SayWhatIsUnused(all_options, /*judges=*/false);
    Json results = Json::array();
    for (const matrix::Cell& cell : cells) {
      std::string text;
      ABSL_ASSIGN_OR_RETURN(Json result, Measure(cell, text));
      result["cell"] = cell;
      results.push_back(std::move(result));
      if (!flags_.json())
        std::cout << matrix::Printable(model_) << "  "
                  << matrix::CellText(matrix::WithoutDefaults(cell, axes)) << "\n"
                  << text << std::flush;
    }
    if (flags_.json()) {
      // One cell's figures also stand at the top, for scripts that ask for one.
      Json all = results.size() == 1 ? results.front() : Json::object();
      all["results"] = std::move(results);
      PrintJson(all);
    }
    return Verdict::kGreen;
  }

 private:
  absl::StatusOr<std::vector<std::vector<Tensor>>> InputSets(const Program& program,
                                                             Json& figures) const {
    ABSL_ASSIGN_OR_RETURN(const auto dims, ParseDims(dims_, shapes_ > 0));
    std::vector<std::vector<Tensor>> sets;
    if (const std::vector<std::string> folders = DataSetFolders(model_);
        dims.empty() && !folders.empty()) {
      ABSL_ASSIGN_OR_RETURN(DataSet data, ReadDataSet(folders.front(), program, Reading::kInputs));
      sets.push_back(std::move(data.inputs));
      return sets;
    }
    std::mt19937_64 random(1);  // NOLINT(cert-msc*): every run times the same sizes
    while (std::ssize(sets) < std::max(shapes_, 1)) {
      SampleSizes sizes;
      for (const auto& [name, range] : dims)
        sizes.named[name] =
            range.low + static_cast<int64_t>(random() % (range.high - range.low + 1));
      ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, sets.empty()
                                                            ? GenerateInputs(program, sizes, 1)
                                                            : SampleInputs(program, sizes, 1));
      sets.push_back(std::move(inputs));
      if (shapes_ > 0) figures["sizes"].push_back(sizes.named);
    }
    return sets;
  }

  absl::StatusOr<Json> Measure(const matrix::Cell& cell, std::string& text) const {
    ABSL_ASSIGN_OR_RETURN(const Options options, flags_.OptionsOf(cell));
    matrix::Progress progress(2, "stages");
    progress.Show("loading and compiling");
    Clock::time_point start = Clock::now();
    ABSL_ASSIGN_OR_RETURN(
        const std::shared_ptr<const Program> program,
        LoadForDataSets(model_, DataSetFolders(model_), {.random_weights = random_weights_}));
    const double load_ms = MillisecondsSince(start);
    if (generation_.is_wanted()) return MeasureGeneration(program, options, start, progress, text);
    Json figures;
    ABSL_ASSIGN_OR_RETURN(const auto sets, InputSets(*program, figures));

    start = Clock::now();
    const std::vector<std::string> folders = DataSetFolders(model_);
    const DataSets samples = folders.empty() || !dims_.empty()
                                 ? DataSets({{"generated inputs", sets.front()}})
                                 : DataSets(program, folders, Reading::kInputs);
    ABSL_ASSIGN_OR_RETURN(const TunedModel tuned,
                          TunedModel::Compile(flags_, program, options, samples));
    const CompiledModel& model = tuned.compiled();
    Context context = model.NewContext();
    std::vector<ResidentCall> calls;
    for (const std::vector<Tensor>& inputs : sets) {
      ABSL_ASSIGN_OR_RETURN(
          ResidentCall call,
          ResidentCall::Create(context, inputs, calls.empty() ? nullptr : &calls.back()));
      calls.push_back(std::move(call));
      ABSL_RETURN_IF_ERROR(calls.back().Time(context).status());
      if (calls.size() == 1) figures["first_result_ms"] = load_ms + MillisecondsSince(start);
    }
    const double first_pass_ms = load_ms + MillisecondsSince(start);
    progress.Advance();
    progress.Show("timing");

    absl::StrAppendFormat(&text, "  %-13s %s\n", "device", model.report().device);
    figures["timed_on"]["data_set"] = samples.NameOf(0);
    absl::StrAppendFormat(&text, "  %-13s %s%s\n", "timed on", matrix::Printable(samples.NameOf(0)),
                          samples.size() > 1 ? absl::StrCat(", the first of ", samples.size(),
                                                            " data sets; --dim gives other sizes")
                                             : "");
    if (shapes_ > 0) {
      ABSL_RETURN_IF_ERROR(TimePasses(context, calls, first_pass_ms, figures, text));
    } else {
      ABSL_RETURN_IF_ERROR(TimeCalls(context, calls.front(), sets.front(), figures, text));
      if (back_to_back_) {
        ABSL_RETURN_IF_ERROR(TimeBackToBack(context, calls.front(), figures, text));
      }
    }
    return Finish(
        tuned, options, [&] { return context.Profile(sets.front()); }, std::move(figures), text);
  }

  absl::StatusOr<Json> MeasureGeneration(const std::shared_ptr<const Program>& program,
                                         const Options& options, Clock::time_point start,
                                         matrix::Progress& progress, std::string& text) const {
    ABSL_ASSIGN_OR_RETURN(const TokenLists prompts, generation_.Prompts(*program));
    ABSL_ASSIGN_OR_RETURN(const TunedModel tuned,
                          CompileDecoder(flags_, model_, program, options, prompts.front()));
    ABSL_ASSIGN_OR_RETURN(State state, generation_.Start(tuned.compiled(), prompts));
    Json figures = {{"first_result_ms", MillisecondsSince(start)}};
    progress.Advance();
    progress.Show("timing");
    absl::StrAppendFormat(&text, "  %-13s %s\n", "device", tuned.report().device);
    ABSL_RETURN_IF_ERROR(generation_.Time(tuned.compiled(), state, prompts, figures, text));
    return Finish(
        tuned, options, [&] { return generation_.Profile(state, prompts); }, std::move(figures),
        text);
  }

  // Adds what every kind of measurement reports.
  absl::StatusOr<Json> Finish(const TunedModel& tuned, const Options& options,
                              absl::FunctionRef<absl::StatusOr<std::vector<StepProfile>>()> profile,
                              Json figures, std::string& text) const {
    Counters counters = tuned.compiled().counters();
    counters.peak_memory_bytes = figures.value("peak_memory_bytes", counters.peak_memory_bytes);
    absl::StrAppendFormat(
        &text, "  %-13s %s (%s compiled, %d from the cache)\n  %-13s %s\n%s", "first result",
        matrix::FormatDuration(figures["first_result_ms"].get<double>() / 1e3),
        matrix::Count(counters.kernel_compiles, "kernel"), counters.kernel_cache_hits,
        "peak memory", BytesText(counters.peak_memory_bytes), NotesOf(tuned.report()));
    figures.update(JsonOf(counters, tuned.report()));
    ABSL_RETURN_IF_ERROR(tuned.SaveRecipe(flags_));
    if (!profile_ && trace_.empty()) return figures;

    ABSL_ASSIGN_OR_RETURN(const std::vector<StepProfile> steps, profile());
    if (!trace_.empty()) {
      ABSL_RETURN_IF_ERROR(WriteChromeTrace(steps, trace_));
    }
    std::optional<Roofline> roofline;
    if (const auto measured = MeasureRoofline(tuned.compiled(), options); measured.ok()) {
      roofline = *measured;
      figures["roofline"] = JsonOf(*measured);
    } else {
      SayNote(absl::StrCat("the roofline is not known: ", measured.status().message()));
    }
    figures["profile"] = JsonOf(steps, roofline);
    text += ProfileTable(steps, roofline);
    return figures;
  }

  absl::Status TimeCalls(Context& context, const ResidentCall& call, std::span<const Tensor> inputs,
                         Json& figures, std::string& text) const {
    ABSL_ASSIGN_OR_RETURN(const std::vector<double> times,
                          MeasureLatencies(context, call, kLeastCalls, seconds_));
    figures["latency_ms"] = Median(times);
    figures["latency_p10_ms"] = Quantile(times, 0.1);
    figures["latency_p90_ms"] = Quantile(times, 0.9);
    figures["calls"] = times.size();
    std::vector<std::string> types;
    for (const Tensor& input : inputs) types.push_back(TypeText(input.dtype(), input.shape()));
    figures["timed_on"]["inputs"] = types;
    absl::StrAppendFormat(
        &text, "  %-13s %s\n  %-13s %.4g ms (median of %d; 10%% to 90%%: %.4g to %.4g)\n", "inputs",
        matrix::FirstLine(absl::StrJoin(types, " "), 100), "latency", Median(times), times.size(),
        Quantile(times, 0.1), Quantile(times, 0.9));
    return absl::OkStatus();
  }

  // The wait for a single call would be much of a time of microseconds.
  absl::Status TimeBackToBack(Context& context, const ResidentCall& call, Json& figures,
                              std::string& text) const {
    std::vector<double> times;
    for (const Clock::time_point begin = Clock::now();
         std::ssize(times) < kLeastCalls || MillisecondsSince(begin) < seconds_ * 1e3;) {
      const Clock::time_point start = Clock::now();
      for (int i = 0; i < kCallsPerBatch; ++i) ABSL_RETURN_IF_ERROR(call.Enqueue(context));
      ABSL_RETURN_IF_ERROR(context.Synchronize());
      times.push_back(MillisecondsSince(start) / kCallsPerBatch);
    }
    figures["back_to_back_ms"] = Median(times);
    absl::StrAppendFormat(&text, "  %-13s %.4g ms (in batches of %d)\n", "back to back",
                          Median(times), kCallsPerBatch);
    return absl::OkStatus();
  }

  static absl::Status TimePasses(Context& context, std::span<const ResidentCall> calls,
                                 double first_pass_ms, Json& figures, std::string& text) {
    std::vector<double> passes = {first_pass_ms};
    while (passes.size() < 4) {
      const Clock::time_point start = Clock::now();
      for (const ResidentCall& call : calls) ABSL_RETURN_IF_ERROR(call.Time(context).status());
      passes.push_back(MillisecondsSince(start));
    }
    figures["first_pass_ms"] = first_pass_ms;
    figures["pass_ms"] = passes;
    const auto duration = [](std::string* out, double milliseconds) {
      *out += matrix::FormatDuration(milliseconds / 1e3);
    };
    absl::StrAppendFormat(&text, "  %-13s %s, over %s; the first includes loading\n", "passes",
                          absl::StrJoin(passes, ", ", duration),
                          matrix::Count(std::ssize(calls), "shape"));
    return absl::OkStatus();
  }

  ModelFlags flags_;
  std::string model_;
  std::vector<std::string> dims_;
  bool random_weights_ = false;
  double seconds_ = 1;
  int shapes_ = 0;
  bool back_to_back_ = false;
  GenerationBench generation_;
  bool profile_ = false;
  std::string trace_;
};

const Registration<BenchCommand> kBench(
    {.name = "bench",
     .group = "Models",
     .summary = "Measure a model's latency, time to first result and peak memory",
     .example = "gauntlet bench model.onnx --dim batch=8 --dim sequence=128 --set dtype=fp16"});

}  // namespace
}  // namespace gauntlet::cli
