#include <iostream>

#include "absl/strings/str_join.h"
#include "engine/types/status.h"
#include "tools/cli/engine/generation_flags.h"
#include "tools/cli/engine/report_output.h"

namespace gauntlet::cli {
namespace {

class GenerateCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return flags_.WithInterpretAfter(generation_.After(
        {{"MODEL", &model_, "One step of a decoder, as an .onnx file or a case folder", "", true},
         {"--tokens", &tokens_, "The most tokens to generate for each prompt", "N"},
         {"--stop", &stops_, "End a sequence at any of these token ids", "IDS"},
         RandomWeightsFlag(&random_weights_)}));
  }

  absl::StatusOr<Verdict> Run() override {
    if (tokens_ < 1) return BadInput("--tokens must be at least 1");
    ABSL_ASSIGN_OR_RETURN(const TokenLists prompts, generation_.Prompts());
    if (prompts.empty()) return BadInput("give token ids to go on from, as in --prompt 464,46371");
    GenerateOptions request{.max_tokens = tokens_};
    ABSL_ASSIGN_OR_RETURN(request.sampling, generation_.sampling());
    if (!stops_.empty()) {
      ABSL_ASSIGN_OR_RETURN(request.stop_tokens, ParseTokens(absl::StrJoin(stops_, ","), "--stop"));
    }
    ABSL_ASSIGN_OR_RETURN(const Options options, flags_.OptionsOfOnlyCell("generate"));
    flags_.SayWhatIsUnused({&options, 1}, /*judges=*/false);
    ABSL_ASSIGN_OR_RETURN(
        const std::shared_ptr<const Program> program,
        LoadForDataSets(model_, DataSetFolders(model_), {.random_weights = random_weights_}));
    ABSL_ASSIGN_OR_RETURN(const TunedModel model,
                          CompileDecoder(flags_, model_, program, options, prompts.front()));
    ABSL_ASSIGN_OR_RETURN(State state, generation_.NewState(model.compiled(), prompts, tokens_));
    ABSL_ASSIGN_OR_RETURN(const TokenLists generated, state.Generate(prompts, request));
    ABSL_RETURN_IF_ERROR(model.SaveRecipe(flags_));

    if (flags_.json()) {
      Json result = {{"tokens", generated}};
      result.update(JsonOf(model.compiled().counters(), model.report()));
      PrintJson(result);
      return Verdict::kGreen;
    }
    for (const std::vector<int64_t>& tokens : generated)
      std::cout << absl::StrJoin(tokens, " ") << "\n";
    std::cerr << NotesOf(model.report());
    return Verdict::kGreen;
  }

 private:
  ModelFlags flags_;
  GenerationFlags generation_;
  std::string model_;
  int tokens_ = 64;
  std::vector<std::string> stops_;
  bool random_weights_ = false;
};

const Registration<GenerateCommand> kGenerate(
    {.name = "generate",
     .group = "Models",
     .summary = "Continue prompts with a language model, and print the new token ids",
     .example = "gauntlet generate model.onnx --prompt 464,46371 --tokens 100 --stop 50256"});

}  // namespace
}  // namespace gauntlet::cli
