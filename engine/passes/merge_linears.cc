#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/base/elements.h"
#include "engine/ir/packed_linear.h"
#include "engine/passes/passes.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

// A product this large fills a GPU already, and merging holds a second copy of its weights.
constexpr int64_t kMaxMergedWeights = int64_t{1} << 26;
constexpr size_t kMaxMembers = 16;

// What the members of a group share.
struct MergeKey {
  Value input;
  ScalarFn activation;
  DType dtype;
  // The type and the length of a row, for the weights, or for the codes, scales and zeros.
  std::vector<std::pair<DType, int64_t>> matrices;

  auto operator<=>(const MergeKey&) const = default;
};

struct Group {
  std::vector<NodeView> members;
  int64_t weights = 0;
  std::optional<Expr> merged;
};

bool IsMergeable(NodeView x) {
  if ((!x.Is(Op::kLinear) && !x.Is(Op::kPackedLinear)) || x.node().is_weight) return false;
  for (int i = 1; i < std::ssize(x.node().operands); ++i) {
    if (!x[i].node().is_weight) return false;
  }
  return true;
}

MergeKey KeyOf(const Graph& graph, NodeView linear) {
  MergeKey key{linear[0].value(), linear.attributes().fn, linear.dtype()};
  for (int i = 1; i < OperandsBeforeBias(graph, linear.node().operands); ++i)
    key.matrices.emplace_back(linear[i].dtype(), linear[i].shape()[1].constant());
  return key;
}

Expr Merge(Rewriting& rewriting, const std::vector<NodeView>& members, int before_bias) {
  const Expr x = rewriting.Moved(members[0][0]);
  const auto has_bias = [&](NodeView member) {
    return std::ssize(member.node().operands) > before_bias;
  };
  std::vector<Expr> operands = {x};
  for (int i = 1; i < before_bias + (std::ranges::any_of(members, has_bias) ? 1 : 0); ++i) {
    std::vector<Expr> parts;
    for (NodeView member : members) {
      parts.push_back(
          i < before_bias || has_bias(member)
              ? rewriting.Moved(member[i])
              : x.Constant(ScalarTensor(member.dtype(), 0.0)).BroadcastTo({member.shape().back()}));
    }
    operands.push_back(Concat(parts, 0));
  }
  return NodeOn(members[0].node(), operands);
}

}  // namespace

Graph MergeLinears(const Graph& graph, ShapeEnv& env) { return MergeLinearsExcept(graph, env, {}); }

Graph MergeLinearsExcept(const Graph& graph, ShapeEnv& env,
                         const std::function<bool(const Graph&, Value)>& stays_apart) {
  std::vector<Group> groups;
  std::unordered_map<Value, size_t> group_of;
  std::map<MergeKey, size_t> open;  // the group that may still grow
  for (Value value = 0; value < graph.size(); ++value) {
    const NodeView linear(graph, value);
    if (!IsMergeable(linear) || (stays_apart && stays_apart(graph, value))) continue;
    const int64_t weights = Product(linear[1].shape()).constant();
    size_t& index = open.try_emplace(KeyOf(graph, linear), groups.size()).first->second;
    if (index == groups.size() || groups[index].weights + weights > kMaxMergedWeights ||
        groups[index].members.size() == kMaxMembers) {
      index = groups.size();
      groups.emplace_back();
    }
    groups[index].members.push_back(linear);
    groups[index].weights += weights;
    group_of[value] = index;
  }
  return Rewriting::Run(graph, env, [&](Rewriting& rewriting, NodeView old) -> std::optional<Expr> {
    const auto found = group_of.find(old.value());
    if (found == group_of.end() || groups[found->second].members.size() == 1) return {};
    Group& group = groups[found->second];
    if (!group.merged)
      group.merged =
          Merge(rewriting, group.members, OperandsBeforeBias(graph, old.node().operands));
    Dim start = 0;
    for (size_t i = 0; group.members[i] != old; ++i)
      start = start + group.members[i].shape().back();
    return group.merged->Slice(-1, start, old.shape().back());
  });
}

}  // namespace gauntlet
