#include "engine/state/find_caches.h"

#include <algorithm>
#include <random>

#include "engine/indexing/indexing.h"
#include "engine/ir/graph_error.h"

namespace gauntlet::state {
namespace {

constexpr int kCheckedElements = 16;

bool OnlyMoves(Op op) {
  return op == Op::kReshape || op == Op::kTranspose || op == Op::kSlice || op == Op::kCast;
}

// The cache among the inputs that `value` is a view of.
std::optional<int> CacheBelow(const Graph& graph, Value value, const Signature& signature) {
  while (OnlyMoves(graph[value].op)) value = graph[value].operands[0];
  const int index = graph[value].attributes.index;
  if (graph[value].op != Op::kInput || signature.inputs[index].role != Role::kCache) return {};
  return index;
}

std::optional<FoundCache> AsWriter(const Graph& graph, Value value, const Signature& signature) {
  const Node& node = graph[value];
  const bool appends = node.op == Op::kConcat && node.operands.size() == 2;
  const bool overwrites = node.op == Op::kScatter && node.attributes.fn == ScalarFn::kIdentity;
  if (!appends && !overwrites && node.op != Op::kUpdate) return {};
  Value view = node.operands[0];
  if (node.op == Op::kUpdate && graph[view].op == Op::kPad) view = graph[view].operands[0];
  const std::optional<int> input = CacheBelow(graph, view, signature);
  if (!input || CacheBelow(graph, node.operands[1], signature)) return {};
  return FoundCache{.input = *input, .view = view, .writer = value};
}

// False unless `value` is made of writers alone.
bool CollectWriters(const Graph& graph, Value value, const Signature& signature,
                    std::vector<FoundCache>& found) {
  while (OnlyMoves(graph[value].op)) value = graph[value].operands[0];
  if (const std::optional<FoundCache> cache = AsWriter(graph, value, signature)) {
    found.push_back(*cache);
    return true;
  }
  return graph[value].op == Op::kConcat &&
         std::ranges::all_of(graph[value].operands, [&](Value part) {
           return CollectWriters(graph, part, signature, found);
         });
}

std::string FirstReaderOf(const Graph& graph, int input, const Signature& signature) {
  for (const Node& node : graph.nodes) {
    if (!OnlyMoves(node.op) && std::ranges::any_of(node.operands, [&](Value operand) {
          return CacheBelow(graph, operand, signature) == input;
        }))
      return node.origin + " reads it";
  }
  return "nothing reads it";
}

// One element of a value, followed down to where it comes from.
struct Element {
  Value value = 0;
  Coordinates at;

  void StepDown(const Graph& graph, const ShapeEnv& env) {
    const Node& node = graph[value];
    value = node.operands[0];
    if (node.op == Op::kConcat) {
      Dim& position = at[node.attributes.axis];
      for (Value part : node.operands) {
        value = part;
        const int64_t size = env.Hint(graph[part].type.shape[node.attributes.axis]);
        if (position.constant() < size) break;
        position = position - size;
      }
    } else if (node.op != Op::kCast) {
      at = ToShape(Evaluate(OperandCoordinates(graph, node, at, {}), env.hints()));
    }
  }
};

// Whether the node drops the oldest entries of what a writer has just added to.
bool Trims(const Graph& graph, const Node& node, Value writer, const ShapeEnv& env) {
  if (node.op != Op::kSlice || graph[writer].op != Op::kConcat) return false;
  Value source = node.operands[0];
  while (graph[source].op == Op::kCast) source = graph[source].operands[0];
  if (source != writer) return false;
  const int axis = graph[writer].attributes.axis;
  Shape whole = node.type.shape;
  whole[axis] = whole[axis] + node.attributes.dims[axis];
  return Evaluate(whole, env.hints()) == Evaluate(graph[writer].type.shape, env.hints()) &&
         std::ranges::all_of(node.attributes.steps, [](int64_t step) { return step == 1; });
}

}  // namespace

std::vector<FoundCache> FindCaches(const Graph& graph, const Signature& signature) {
  std::vector<FoundCache> caches;
  for (int output = 0; output < std::ssize(graph.outputs); ++output) {
    std::vector<FoundCache> parts;
    if (!CollectWriters(graph, graph.outputs[output], signature, parts)) continue;
    for (FoundCache& part : parts) {
      part.output = output;
      if (std::ranges::count(caches, part.view, &FoundCache::view) == 0) caches.push_back(part);
    }
  }
  for (int input = 0; input < std::ssize(signature.inputs); ++input) {
    if (signature.inputs[input].role != Role::kCache ||
        std::ranges::count(caches, input, &FoundCache::input) > 0)
      continue;
    throw GraphError(
        Refusal("input '", signature.inputs[input].name,
                "' is not a cache that a state can keep: ", FirstReaderOf(graph, input, signature),
                ", and no output is that input with new entries appended or written"));
  }
  return caches;
}

void CheckComesBack(const Graph& graph, const FoundCache& cache, const Signature& signature,
                    const ShapeEnv& env) {
  const std::vector<int64_t> shape = Evaluate(graph[cache.view].type.shape, env.hints());
  if (std::ranges::count(shape, 0) > 0) return;
  const Value output = graph.outputs[cache.output];
  std::mt19937_64 random(1);  // NOLINT(cert-msc*): the same verdict every time
  for (int trial = 0; trial < kCheckedElements; ++trial) {
    Coordinates start;
    for (int64_t size : shape) start.emplace_back(static_cast<int64_t>(random() % size));
    Element element{cache.view, start};
    while (graph[element.value].op != Op::kInput) element.StepDown(graph, env);

    const bool has_same_rank = graph[output].type.rank() == std::ssize(element.at);
    for (element.value = output; has_same_rank && !AsWriter(graph, element.value, signature);) {
      if (Trims(graph, graph[element.value], cache.writer, env)) {
        element.value = cache.writer;
      } else {
        element.StepDown(graph, env);
      }
    }
    if (has_same_rank && element.value == cache.writer && element.at == start) continue;
    throw GraphError(Refusal(graph[output].origin, " gives the cache '",
                             signature.inputs[cache.input].name,
                             "' back in another order than it came in"));
  }
}

}  // namespace gauntlet::state
