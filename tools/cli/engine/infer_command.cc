#include <iostream>

#include "absl/strings/str_format.h"
#include "engine/cases/data_sets.h"
#include "engine/types/status.h"
#include "matrix/base/progress.h"
#include "matrix/base/text.h"
#include "tools/cli/engine/model_flags.h"
#include "tools/cli/engine/report_output.h"
#include "tools/cli/engine/tuned_model.h"

namespace gauntlet::cli {
namespace {

std::string PlaceOf(const Report& report) {
  return report.evidence == Evidence::kInterpreted ? "an interpreted " + report.gpu : report.device;
}

class InferCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return flags_.WithInterpretAfter(
        {{"MODEL", &model_, "An .onnx file or a case folder", "", true},
         {"DATA_DIR", &data_folders_,
          "Folders of .pb, .npy or .npz files, or .npz files, run in order", "", true},
         {"--out", &out_, "Gets a numbered folder of outputs for each", "DIR", true}});
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_ASSIGN_OR_RETURN(const Options options, flags_.OptionsOfOnlyCell("infer"));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Program> program,
                          LoadForDataSets(model_, data_folders_));
    flags_.SayWhatIsUnused({&options, 1}, /*judges=*/false);
    ABSL_ASSIGN_OR_RETURN(const TunedModel model,
                          TunedModel::Compile(flags_, program, options,
                                              DataSets(program, data_folders_, Reading::kInputs)));
    ABSL_RETURN_IF_ERROR(RunAll(*program, model.compiled().NewContext()));
    ABSL_RETURN_IF_ERROR(model.SaveRecipe(flags_));

    const Counters counters = model.compiled().counters();
    if (flags_.json()) {
      PrintJson(JsonOf(counters, model.report()));
    } else {
      std::cout << absl::StrFormat("Ran %s on %s into %s: %s, %s, %s, %s\n",
                                   matrix::Count(counters.calls, "data set"),
                                   PlaceOf(model.report()), out_,
                                   matrix::Count(counters.compiles, "compile"),
                                   matrix::Count(counters.captures, "capture"),
                                   matrix::Count(counters.replays, "replay"),
                                   matrix::Count(counters.graph_breaks, "graph break"))
                << NotesOf(model.report());
    }
    return Verdict::kGreen;
  }

 private:
  absl::Status RunAll(const Program& program, Context context) const {
    matrix::Progress progress(std::ssize(data_folders_), "data sets");
    for (size_t i = 0; i < data_folders_.size(); ++i) {
      progress.Show(data_folders_[i]);
      ABSL_ASSIGN_OR_RETURN(const DataSet data,
                            ReadDataSet(data_folders_[i], program, Reading::kInputs));
      if (!data.unused.empty()) progress.Note("note: " + DescribeUnused(data.unused));
      absl::StatusOr<std::vector<Tensor>> outputs = context.Run(data.inputs);
      ABSL_RETURN_IF_ERROR(At(data_folders_[i], outputs.status()));
      ABSL_RETURN_IF_ERROR(WriteDataSet(
          {.path = absl::StrCat(out_, "/", i), .outputs = *std::move(outputs)}, program));
      progress.Advance();
    }
    return absl::OkStatus();
  }

  ModelFlags flags_;
  std::string model_;
  std::vector<std::string> data_folders_;
  std::string out_;
};

const Registration<InferCommand> kInfer(
    {.name = "infer",
     .group = "Models",
     .summary = "Run data sets through one loaded model and write the outputs",
     .example = "gauntlet infer model.onnx first/ second/ --out results --set dtype=fp16"});

}  // namespace
}  // namespace gauntlet::cli
