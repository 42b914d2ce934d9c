#include "engine/state/decoder.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "engine/state/feed.h"
#include "engine/state/find_caches.h"
#include "engine/state/find_logits.h"
#include "engine/types/dtype.h"

namespace gauntlet::state {
namespace {

constexpr int64_t kLargestHeadSize = 512;
// Longer than any window, and short enough for sums of lengths to fit in 32 bits.
constexpr int64_t kLongestSequence = int64_t{1} << 28;

Graph Import(const Decoder& decoder, Feed& feed, ShapeEnv& env) {
  absl::StatusOr<Imported> result = decoder.program->whole().Import(feed.types(), feed, env);
  // Callers name the model, before all else that they add.
  if (!result.ok()) {
    throw GraphError(
        absl::Status(result.status().code(),
                     absl::StripPrefix(result.status().message(), decoder.program->name() + ": ")));
  }
  Imported imported = *std::move(result);
  if (!imported.graph_break) return std::move(imported.graph);
  throw GraphError(Refusal(imported.graph_break->node, " breaks the graph (",
                           imported.graph_break->reason, "), and a state needs it whole"));
}

// The positions that the model's own sizes give its caches.
std::optional<int64_t> FixedRoomOf(const Decoder& decoder) {
  std::optional<int64_t> room;
  for (const DecoderInput& input : decoder.signature.inputs) {
    if (input.role != Role::kCache || !input.axes[input.length_axis].size) continue;
    const int64_t own = *input.axes[input.length_axis].size +
                        (decoder.is_static ? 0 : decoder.signature.tokens.value_or(1));
    room = std::min(room.value_or(own), own);
  }
  return room;
}

// Tests a guess about the model by importing it that way. Fills in its windows, and the axis along
// which a static cache is written.
void Probe(Decoder& decoder) {
  const int64_t tokens = decoder.signature.tokens.value_or(1);
  const std::optional<int64_t> fixed_room = FixedRoomOf(decoder);
  const bool is_open = !fixed_room && !decoder.is_static && decoder.sequences() == 1;
  decoder.room = fixed_room.value_or(is_open ? kLongestSequence : tokens + 2);
  Require(decoder.room >= tokens, "its cache is shorter than the ", tokens, " tokens of a call");
  ShapeEnv env;
  Feed feed(decoder, tokens, env, std::min<int64_t>(2, decoder.room - tokens));
  const Graph graph = Import(decoder, feed, env);
  for (const FoundCache& cache : FindCaches(graph, decoder.signature)) {
    const Node& writer = graph[cache.writer];
    DecoderInput& input = decoder.signature.inputs[cache.input];
    const bool grows = writer.op == Op::kConcat || writer.operands[0] != cache.view;
    if (grows == decoder.is_static) {
      throw GraphError(Refusal(writer.origin, grows ? " appends to" : " overwrites part of",
                               " the cache '", input.name, "', unlike what the others get"));
    }
    if (!grows && writer.op == Op::kUpdate && graph[cache.view].op == Op::kInput)
      input.length_axis = writer.attributes.axis;
    const Shape& present = graph[graph.outputs[cache.output]].type.shape;
    if (!is_open || std::ssize(present) != input.rank()) continue;
    const int64_t kept = Evaluate(present[input.length_axis], {{kPastSymbol, kLongestSequence}});
    if (kept < kLongestSequence) decoder.windows[cache.input] = kept;
  }
}

bool HasOpenHeadSize(const DecoderInput& input) {
  for (int axis = 0; input.role == Role::kCache && axis < input.rank(); ++axis) {
    if (!input.axes[axis].size && axis != input.batch_axis && axis != input.length_axis)
      return true;
  }
  return false;
}

// Declarations and names do not say for sure whether a cache grows, or how large an open head is.
// So this tries each guess, since only the right one imports.
Decoder FirstThatImports(const Program& program) {
  const Signature signature = SignatureOf(program);
  std::vector<int64_t> head_sizes = {64};
  if (std::ranges::any_of(signature.inputs, HasOpenHeadSize)) {
    head_sizes.push_back(128);
    for (int64_t size = 2; size <= kLargestHeadSize; size += size < 16 ? 2 : 4)
      head_sizes.push_back(size);
  }
  absl::Status error;
  for (const int64_t head_size : head_sizes) {
    for (const bool is_static : {false, true}) {
      Decoder decoder{&program, signature, is_static, {}, head_size};
      try {
        Probe(decoder);
        return decoder;
      } catch (const GraphError& failure) {
        // Prefer a refusal: it comes from a graph that did import, and so says more.
        if (error.ok() ||
            (!absl::IsUnimplemented(error) && absl::IsUnimplemented(failure.status())))
          error = failure.status();
      }
    }
  }
  throw GraphError(error);
}

// The model then sees a cache that is padded on the left.
void CheckCanBePadded(const Decoder& decoder) {
  if (decoder.is_static || (decoder.sequences() == 1 && !FixedRoomOf(decoder))) return;
  if (decoder.signature.Has(Role::kMask) && decoder.signature.Has(Role::kPositions) &&
      (decoder.signature.tokens || !FixedRoomOf(decoder)))
    return;
  throw GraphError(
      Refusal("it fixes its batch or the length of its past, so a state needs it to take a mask "
              "and positions, and with a fixed past a fixed number of tokens"));
}

Value TokensOf(const Graph& imported, const Decoder& decoder) {
  const std::vector<DecoderInput>& inputs = decoder.signature.inputs;
  return imported
      .inputs[std::ranges::find(inputs, Role::kTokens, &DecoderInput::role) - inputs.begin()];
}

// Copies the graph onto the standard inputs. Nodes that only rearrange a cache for the model's own
// interface are not copied.
class Standardizer {
 public:
  Standardizer(const Graph& graph, const Decoder& decoder, ShapeEnv& env)
      : graph_(graph), decoder_(decoder), builder_(env), copies_(graph.size()) {}

  Graph Run(const Feed& feed, const Dim& token_count, const std::vector<FoundCache>& caches,
            Value logits) && {
    const Expr tokens(builder_, builder_.Input({DType::kI64, {decoder_.sequences(), token_count}}));
    const Expr past(builder_, builder_.Input({DType::kI64, {decoder_.sequences()}}));
    for (const FoundCache& cache : caches) {
      builder_.set_origin(decoder_.signature.inputs[cache.input].name);
      copies_[cache.view] = tokens.With(builder_.Input(graph_[cache.view].type));
    }
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      builder_.set_origin(node.origin);
      if (copies_[value]) continue;
      if (node.op != Op::kInput) {
        copies_[value] = Copy(node);
      } else if (decoder_.signature.inputs[node.attributes.index].role != Role::kCache) {
        copies_[value] = feed.ValueOf(node.attributes.index, tokens, past);
      }
    }
    std::vector<Value> outputs = {Needed(logits)};
    for (const FoundCache& cache : caches) outputs.push_back(Needed(cache.writer));
    return std::move(builder_).Finish(std::move(outputs));
  }

 private:
  std::optional<Expr> Copy(const Node& node) {
    std::vector<Expr> operands;
    for (Value operand : node.operands) {
      if (!copies_[operand]) return {};
      operands.push_back(*copies_[operand]);
    }
    if (operands.empty()) return Expr(builder_, builder_.AddLike(node, {}));
    if (std::optional<Expr> folded = FoldUniform(node, operands)) return folded;
    return NodeOn(node, operands);
  }

  Value Needed(Value value) const {
    if (copies_[value]) return copies_[value]->value();
    Value reader = value;
    while (graph_[value].op != Op::kInput) {
      reader = value;
      value = *std::ranges::find_if(graph_[value].operands,
                                    [&](Value operand) { return !copies_[operand]; });
    }
    throw GraphError(Refusal(graph_[reader].origin, " reads the cache '", graph_[value].origin,
                             "' in another form than the one that is written"));
  }

  const Graph& graph_;
  const Decoder& decoder_;
  Builder builder_;
  std::vector<std::optional<Expr>> copies_;
};

}  // namespace

Decoder DecoderOf(const Program& program, int64_t capacity) {
  Require(capacity >= 0 && capacity <= kLongestSequence, "a capacity of ", capacity,
          " is not between 1 and ", kLongestSequence);
  Decoder decoder = FirstThatImports(program);
  CheckCanBePadded(decoder);
  // A call of fixed size writes that many entries, though only the first may count.
  const int64_t spare = decoder.signature.tokens.value_or(1) - 1;
  if (const std::optional<int64_t> room = FixedRoomOf(decoder)) {
    Require(capacity <= *room - spare, "a capacity of ", capacity, " is more than the ",
            *room - spare, " tokens that the model's cache of fixed size holds");
    decoder.room = *room;
    decoder.capacity = capacity == 0 ? *room - spare : capacity;
  } else {
    Require(capacity > 0, "the model leaves the length of its cache open, so give a capacity");
    decoder.room = capacity + spare;
    decoder.capacity = capacity;
  }
  return decoder;
}

DecoderGraph ImportDecoder(const Decoder& decoder, const Dim& tokens, ShapeEnv& env,
                           std::optional<int64_t> typical_past) {
  Feed feed(decoder, tokens, env, typical_past);
  const Graph graph = NamingErrors(absl::StrCat("at a length of ", decoder.room),
                                   [&] { return Import(decoder, feed, env); });
  const std::vector<FoundCache> caches = FindCaches(graph, decoder.signature);
  DecoderGraph result{.token_table = TokenTableOf(graph, TokensOf(graph, decoder))};
  const int logits = FindLogits(graph, decoder, caches, result.token_table);
  for (const FoundCache& cache : caches) {
    CheckComesBack(graph, cache, decoder.signature, env);
    const auto window = decoder.windows.find(cache.input);
    result.windows.push_back(window == decoder.windows.end() ? std::nullopt
                                                             : std::optional(window->second));
  }
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    if (i != logits && std::ranges::count(caches, i, &FoundCache::output) == 0)
      result.unused_outputs.push_back(decoder.program->outputs()[i].name);
  }
  result.graph = Standardizer(graph, decoder, env).Run(feed, tokens, caches, graph.outputs[logits]);
  return result;
}

std::optional<Table> TokenTableOf(const Decoder& decoder) {
  ShapeEnv env;
  Feed feed(decoder, decoder.signature.tokens.value_or(1), env, /*typical_past=*/0);
  const Graph graph = Import(decoder, feed, env);
  return TokenTableOf(graph, TokensOf(graph, decoder));
}

std::optional<int64_t> LargestCapacityOf(Decoder decoder) {
  const int64_t tokens = decoder.signature.tokens.value_or(1);
  const auto fails = [&](int64_t capacity) {
    decoder.room = capacity + tokens - 1;
    return !CatchGraphErrors([&] {
              ShapeEnv env;
              Feed feed(decoder, tokens, env, {});
              Import(decoder, feed, env);
              return absl::OkStatus();
            }).ok();
  };
  if (FixedRoomOf(decoder) || !fails(decoder.capacity)) return {};
  const int64_t first = FirstThatFails(0, decoder.capacity, fails);
  return first > 1 ? std::optional(first - 1) : std::nullopt;
}

}  // namespace gauntlet::state
