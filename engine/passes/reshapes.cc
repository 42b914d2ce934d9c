#include "engine/passes/reshapes.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace gauntlet {
namespace {

// Axes before and after a reshape that hold the same elements. One side is empty only if the other
// is an axis of size 1.
struct AxisGroup {
  std::vector<int> from;
  std::vector<int> to;
};

std::optional<std::vector<AxisGroup>> GroupsOf(const Expr& reshape) {
  const Shape from = reshape.operand(0).shape();
  const Shape to = reshape.shape();
  if (Product(from) == 0) return {};
  std::vector<AxisGroup> groups;
  int i = 0;
  int j = 0;
  while (i < std::ssize(from) || j < std::ssize(to)) {
    AxisGroup& group = groups.emplace_back();
    const bool from_is_one = i < std::ssize(from) && from[i] == 1;
    const bool to_is_one = j < std::ssize(to) && to[j] == 1;
    if (from_is_one) group.from.push_back(i++);
    if (to_is_one) group.to.push_back(j++);
    if (from_is_one || to_is_one) continue;
    Dim taken = 1;
    Dim given = 1;
    do {
      if (i < std::ssize(from) && (j == std::ssize(to) || ExactDiv(given, taken))) {
        taken = taken * from[i];
        group.from.push_back(i++);
      } else if (j < std::ssize(to)) {
        given = given * to[j];
        group.to.push_back(j++);
      } else {
        return {};
      }
    } while (taken != given);
  }
  return groups;
}

}  // namespace

std::optional<Expr> ReshapeBeforeBroadcast(const Expr& reshape) {
  const Expr broadcast = reshape.operand(0);
  const Expr source = broadcast.operand(0);
  Shape small(reshape.rank(), 1);
  if (Product(source.shape()) != 1) {
    const auto groups = GroupsOf(reshape);
    if (!groups) return {};
    for (const AxisGroup& group : *groups) {
      if (std::ranges::all_of(group.from, [&](int axis) { return source.dim(axis) == 1; }))
        continue;
      for (int axis : group.from) {
        if (source.dim(axis) != broadcast.dim(axis)) return {};
      }
      for (int axis : group.to) small[axis] = reshape.dim(axis);
    }
  }
  return source.Reshape(std::move(small)).BroadcastTo(reshape.shape());
}

std::optional<Expr> ReshapeBeforeTranspose(const Expr& reshape) {
  const Expr transpose = reshape.operand(0);
  const std::vector<int> axes = transpose.node().attributes.axes;
  const auto groups = GroupsOf(reshape);
  if (!groups) return {};
  // For each axis of x, the axes of the result that it splits into.
  std::vector<std::vector<int>> parts(axes.size());
  int source = axes[0];
  for (const AxisGroup& group : *groups) {
    if (group.from.size() > 1) return {};
    if (!group.from.empty()) source = axes[group.from[0]];
    parts[source].insert(parts[source].end(), group.to.begin(), group.to.end());
  }
  std::vector<int> order;
  Shape split;
  for (const std::vector<int>& part : parts) {
    for (int axis : part) {
      order.push_back(axis);
      split.push_back(reshape.dim(axis));
    }
  }
  return transpose.operand(0).Reshape(std::move(split)).Transpose(InversePermutation(order));
}

std::optional<Expr> CancelTransposesAroundReshape(const Expr& transpose) {
  const Expr reshape = transpose.operand(0);
  const Expr inner = reshape.operand(0);
  const auto groups = GroupsOf(reshape);
  if (!groups) return {};
  // For each axis after the reshape, what it holds: axes of x, and which part of each.
  std::vector<std::vector<std::pair<int, int>>> held(reshape.rank());
  for (const AxisGroup& group : *groups) {
    if (group.from.size() > 1 && group.to.size() > 1) return {};
    for (int to : group.to) {
      for (int from : group.from) {
        if (reshape.dim(to) == 1 || inner.dim(from) == 1) continue;
        held[to].emplace_back(inner.node().attributes.axes[from], to);
      }
    }
  }
  std::vector<std::pair<int, int>> order;
  for (int axis : transpose.node().attributes.axes) {
    order.insert(order.end(), held[axis].begin(), held[axis].end());
  }
  if (!std::ranges::is_sorted(order)) return {};
  return inner.operand(0).Reshape(transpose.shape());
}

bool KeepsElementOrder(const Expr& transpose) {
  std::vector<int> axes = transpose.node().attributes.axes;
  std::erase_if(axes, [&](int axis) { return transpose.operand(0).dim(axis) == 1; });
  return std::ranges::is_sorted(axes);
}

}  // namespace gauntlet
