#include "engine/state/first_call.h"

#include <algorithm>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/state/feed.h"

namespace gauntlet::state {

Tensor SampleOfPrompt(const Signature& signature, std::span<const int64_t> prompt) {
  constexpr int64_t kMostTokens = 256;
  Tensor sample = ZerosOrThrow(
      DType::kI64, {signature.sequences.value_or(1),
                    signature.tokens.value_or(std::min(std::ssize(prompt), kMostTokens))});
  for (size_t i = 0; int64_t& token : sample.mutable_values<int64_t>())
    token = prompt[i++ % prompt.size()];
  return sample;
}

absl::StatusOr<std::vector<Tensor>> FirstCallInputs(const Program& program,
                                                    std::span<const int64_t> prompt) {
  absl::StatusOr<std::vector<Tensor>> inputs =
      CatchGraphErrors([&]() -> absl::StatusOr<std::vector<Tensor>> {
        const Decoder decoder = DecoderOf(program, std::ssize(prompt));
        ABSL_RETURN_IF_ERROR(CheckIds(TokenTableOf(decoder), prompt, 0));
        const Tensor sample = SampleOfPrompt(decoder.signature, prompt);
        ShapeEnv env;
        const Feed feed(decoder, sample.shape()[1], env, /*typical_past=*/0);
        Builder builder(env);
        const Expr tokens(builder, builder.Constant(sample));
        const Expr past = tokens.Like(0).BroadcastTo({decoder.sequences()});
        std::vector<Value> values;
        for (int i = 0; i < std::ssize(feed.types()); ++i) {
          const TensorType& type = feed.types()[i];
          values.push_back(decoder.signature.inputs[i].role == Role::kCache
                               ? builder.BroadcastTo(builder.Scalar(type.dtype, 0), type.shape)
                               : feed.ValueOf(i, tokens, past).value());
        }
        return EvaluateGraph(std::move(builder).Finish(std::move(values)), {}, env.hints());
      });
  ABSL_RETURN_IF_ERROR(At(program.name(), inputs.status()));
  return inputs;
}

}  // namespace gauntlet::state
