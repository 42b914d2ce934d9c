// A decoder's graph becomes a state's graphs in five steps, none of which recognizes an
// architecture:
//
// 1. decoder.h imports one sequence with a symbolic past, and computes the masks and positions from
//    that. The ordinary passes follow.
// 2. store_caches.h gives each cache its whole room, and turns appending into an update in place.
// 3. pad_past.h gives every axis that depends on the past its largest size. Attention gets lengths,
//    and reductions get masks.
// 4. map_sequences.h adds an axis of sequences, each with its own past.
// 5. This file appends the choice of a token, and the bookkeeping of positions and stops.

#include "engine/state/state_graphs.h"

#include <bit>
#include <cstddef>

#include "engine/passes/passes.h"
#include "engine/state/map_sequences.h"
#include "engine/state/pad_past.h"
#include "engine/state/progress.h"
#include "engine/state/store_caches.h"

namespace gauntlet::state {
namespace {

constexpr int64_t ColumnAt(size_t offset) { return static_cast<int64_t>(offset / sizeof(int64_t)); }

constexpr int64_t kToken = ColumnAt(offsetof(Progress, token));
constexpr int64_t kPosition = ColumnAt(offsetof(Progress, position));
constexpr int64_t kHasStopped = ColumnAt(offsetof(Progress, has_stopped));
constexpr int64_t kSteps = ColumnAt(offsetof(Progress, steps));
constexpr int64_t kSeed = ColumnAt(offsetof(Progress, seed));
constexpr int64_t kTemperature = ColumnAt(offsetof(Progress, temperature));
constexpr int64_t kTopP = ColumnAt(offsetof(Progress, top_p));
constexpr int64_t kRecent = ColumnAt(offsetof(Progress, recent));
constexpr int64_t kStopTokens = ColumnAt(offsetof(Progress, stop_tokens));

Dim SequencesOf(const Graph& graph) { return graph[graph.inputs[1]].type.shape[0]; }

// Adds the graph's caches as inputs, and its nodes on one token of each sequence. Gives that
// token's logits, and then the caches.
std::vector<Value> AddOneToken(const Graph& graph, const Expr& token, const Expr& past) {
  Builder& builder = token.builder();
  const Dim sequences = SequencesOf(graph);
  const Shape& tokens = graph[graph.inputs[0]].type.shape;
  std::vector<Value> copies(graph.size());
  copies[graph.inputs[0]] =
      token.Along(0, static_cast<int>(tokens.size())).BroadcastTo(tokens).value();
  copies[graph.inputs[1]] = past.Reshape(graph[graph.inputs[1]].type.shape).value();
  for (Value cache : std::span(graph.inputs).subspan(kInputsBeforeCaches))
    copies[cache] = builder.Input(graph[cache].type);
  for (Value value = 0; value < graph.size(); ++value) {
    if (graph[value].op == Op::kInput) continue;
    std::vector<Value> operands;
    for (Value operand : graph[value].operands) operands.push_back(copies[operand]);
    copies[value] = builder.AddLike(graph[value], operands);
  }
  std::vector<Value> outputs;
  for (Value output : graph.outputs) outputs.push_back(copies[output]);

  const Expr logits = token.With(outputs[0]);
  if (logits.Count(0, logits.rank() - 1) != Product(tokens)) {
    throw GraphError(Refusal(logits.node().origin, " does not give logits for each of the ",
                             tokens.back(), " tokens of a call"));
  }
  builder.set_origin("the next token");
  outputs[0] =
      logits.Reshape({sequences, tokens.back(), logits.dim(-1)}).At(1, 0).Cast(DType::kF32).value();
  return outputs;
}

Expr Advanced(const Expr& progress, const Expr& token) {
  const auto field = [&](int64_t column) { return progress.Slice(1, column, 1); };
  const Expr column = progress.Positions(1);
  const Expr is_stop_token = (column >= Dim(kStopTokens)) & progress.Equals(token);
  const Expr had_stopped = field(kHasStopped) > 0;
  const Expr stops = had_stopped | (is_stop_token.Cast(DType::kI32).Sum({1}) > 0);
  Expr next = progress;
  const auto set = [&](const Expr::Operand& at, const Expr& value) {
    next = column.Equals(at).Select(value, next);
  };
  set(Dim(kToken), stops.Select(progress, token));
  set(Dim(kPosition), stops.Select(progress, progress + 1));
  set(Dim(kHasStopped), stops.Select(progress.Like(1), progress));
  set(Dim(kSteps), progress + 1);
  static_assert(std::has_single_bit(unsigned{kRecentTokens}));
  set((field(kSteps) & Dim(kRecentTokens - 1)) + Dim(kRecent),
      had_stopped.Select(Dim(kNoToken), token));
  return next;
}

}  // namespace

Graph ForSequences(const DecoderGraph& optimized, const Decoder& decoder, const Dim& sequences,
                   const Capabilities& capabilities, ShapeEnv& env) {
  const Dim tokens = optimized.graph[optimized.graph.inputs[0]].type.shape[1];
  Graph graph =
      PadPast(StoreCaches(optimized, decoder, capabilities, env), decoder.room - tokens, env);
  if (decoder.sequences() == 1) graph = MapOverSequences(graph, sequences, env);
  return Simplify(graph, env);
}

Graph PromptGraph(Graph for_sequences) {
  for_sequences.outputs.erase(for_sequences.outputs.begin());
  return WithoutDeadNodes(std::move(for_sequences));
}

Graph LogitsGraph(const Graph& for_sequences, ShapeEnv& env) {
  Builder builder(env);
  const TensorType of_each{DType::kI64, {SequencesOf(for_sequences)}};
  const Expr token(builder, builder.Input(of_each));
  const Expr past(builder, builder.Input(of_each));
  std::vector<Value> outputs = AddOneToken(for_sequences, token, past);
  return std::move(builder).Finish(std::move(outputs));
}

Graph StepGraph(const Graph& for_sequences, const Sampler& sampler, ShapeEnv& env) {
  Builder builder(env);
  const Expr progress(builder,
                      builder.Input({DType::kI64, {SequencesOf(for_sequences), kProgressColumns}}));
  const auto field = [&](int64_t column) { return progress.Slice(1, column, 1); };
  const auto real = [&](int64_t column) {
    return field(column).Bitcast(DType::kF64).Cast(DType::kF32);
  };
  std::vector<Value> outputs = AddOneToken(for_sequences, field(kToken), field(kPosition));
  // Scrambling leaves 0 as it is, and the usual seed is 0.
  const Expr seed = field(kSeed).Apply(ScalarFn::kXor, Dim(0x2545F4914F6CDD1D));
  const Expr draw = (seed.Apply(ScalarFn::kScramble) + field(kPosition)).Apply(ScalarFn::kScramble);
  const Expr token =
      Sample(progress.With(outputs[0]), sampler, {draw, real(kTemperature), real(kTopP)});
  outputs[0] = Advanced(progress, token).value();
  return std::move(builder).Finish(std::move(outputs));
}

}  // namespace gauntlet::state
