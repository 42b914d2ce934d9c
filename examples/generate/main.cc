// Prints a decoder's greedy continuation of some tokens. docs/generation.md explains the calls.

#include <chrono>
#include <iostream>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/str_join.h"
#include "engine/api/state.h"

namespace {

struct Request {
  std::string path;
  std::vector<int64_t> prompt;
  int64_t length = 1024;
  std::vector<std::string> settings;
  gauntlet::LoadOptions load;
};

absl::Status Generate(const Request& request) {
  gauntlet::Options options;
  for (std::string_view setting : request.settings) {
    const size_t equals = setting.find('=');
    if (absl::Status set = options.Set(setting.substr(0, equals), setting.substr(equals + 1));
        !set.ok())
      return set;
  }
  const absl::StatusOr<gauntlet::Model> model = gauntlet::Model::Load(request.path, request.load);
  if (!model.ok()) return model.status();
  const absl::StatusOr<gauntlet::CompiledModel> compiled = model->Compile(options);
  if (!compiled.ok()) return compiled.status();

  const auto start = std::chrono::steady_clock::now();
  std::vector<int64_t> tokens = request.prompt;
  if (const int64_t missing = request.length - std::ssize(tokens); missing > 0) {
    auto state = gauntlet::State::Create(*compiled, {.capacity = request.length});
    if (!state.ok()) return state.status();
    const auto generated = state->Generate({tokens}, {.max_tokens = missing});
    if (!generated.ok()) return generated.status();
    tokens.insert(tokens.end(), generated->front().begin(), generated->front().end());
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const gauntlet::Counters counters = compiled->counters();
  std::cout << absl::StrJoin(tokens, " ") << "\n";
  std::cerr << counters.calls << " steps on " << compiled->report().device << " in "
            << elapsed.count() << " s: " << counters.compiles << " compiles, " << counters.captures
            << " captures, " << counters.graph_evictions << " graph evictions, "
            << (counters.peak_memory_bytes >> 20) << " MiB at the peak\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  CLI::App app("Greedy generation with a key/value cache on the device");
  app.add_option("MODEL", request.path, "One step of the decoder, as an .onnx file")->required();
  app.add_option("TOKEN", request.prompt, "The prompt's token ids")->required();
  app.add_option("--length", request.length, "Tokens in all")
      ->capture_default_str()
      ->check(CLI::Range(1, 1 << 24));
  const CLI::Option* sizes = app.add_option("--heads,--head-size", "Ignored: the model says both")
                                 ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.add_option("--set", request.settings, "An engine axis, as in gpu=cpu")
      ->allow_extra_args(false);
  app.add_flag("--random-weights", request.load.random_weights,
               "Stand in for an absent weights file");
  CLI11_PARSE(app, argc, argv);
  if (!sizes->empty()) std::cerr << "generate: --heads and --head-size are ignored\n";
  const absl::Status status = Generate(request);
  if (!status.ok()) std::cerr << "generate: " << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
