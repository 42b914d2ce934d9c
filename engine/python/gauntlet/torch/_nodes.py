"""Questions about FX nodes and their fake values. None of them adds a guard."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: fx.Node) -> Any:
    return node.meta.get("val", node.meta.get("example_value"))


def is_scalar(node: fx.Node) -> bool:
    return isinstance(value_of(node), (*SYMBOLIC, int, float))


def tensors_of(node: fx.Node) -> list[torch.Tensor]:
    value = value_of(node)
    if isinstance(value, torch.Tensor):
        return [value]
    return [leaf for leaf in _pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def static(size: Any) -> Any:
    """The number that a size or another scalar always is, or None."""
    if not isinstance(size, SYMBOLIC):
        return size
    expression = size.node.expr
    return None if expression.free_symbols else size.node.pytype(expression)


def text_of(size: Any) -> str:
    return str(size.node.expr if isinstance(size, SYMBOLIC) else size)


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False) or (
        node.target is torch.ops.aten._unsafe_view.default
    )


def base_of(node: fx.Node) -> fx.Node:
    """The node that owns this one's memory."""
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def memory_order(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """The axes from the outermost in memory, or None if the tensor has gaps or overlaps.

    A channels-last image gives (0, 2, 3, 1). Symbols count as their sizes in the traced call.
    """
    shape, strides = hints_of(tensor.shape), hints_of(tensor.stride())
    axes = list(range(tensor.ndim))
    if None in shape or None in strides or 0 in shape:
        return tuple(axes)
    long_axes = [axis for axis in axes if shape[axis] > 1]
    ordered = sorted(long_axes, key=lambda axis: -strides[axis])
    for place, axis in enumerate(ordered):
        if strides[axis] != math.prod(shape[inner] for inner in ordered[place + 1 :]):
            return None
        axes[long_axes[place]] = axis
    return tuple(axes)


def permutation_of(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """Its `memory_order`, if that is not the usual one."""
    order = memory_order(tensor)
    return None if order == tuple(range(tensor.ndim)) else order


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def hints_of(sizes: Sequence[Any]) -> list[Any]:
    """The sizes in the traced call, with None for one that depends on data."""
    return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]


def results_of(graph: fx.Graph) -> list[fx.Node]:
    """The nodes that it returns, with repeats."""
    leaves = _pytree.tree_leaves(graph.output_node().args)
    return [leaf for leaf in leaves if isinstance(leaf, fx.Node)]


def drop_needless_nodes(graph: fx.Graph) -> None:
    # Dynamo's guards have checked what these assert.
    check = torch.ops.aten._assert_tensor_metadata.default
    for node in graph.find_nodes(op="call_function", target=check):
        graph.erase_node(node)
    graph.eliminate_dead_code()


def crossing(nodes: Sequence[fx.Node]) -> tuple[list[fx.Node], list[fx.Node]]:
    """What these nodes read from the rest of their graph, and which of them the rest reads."""
    inside = set(nodes)
    read = {source: None for node in nodes for source in node.all_input_nodes}
    given = [node for node in nodes if not inside.issuperset(node.users)]
    return [source for source in read if source not in inside], given


def extract(
    nodes: Sequence[fx.Node], inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]
) -> fx.Graph:
    """A copy of the nodes as a graph of their own, under the same names."""
    graph = fx.Graph()
    copies = {}
    for source in inputs:
        copies[source] = graph.placeholder(source.name)
        copies[source].meta = dict(source.meta)
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(tuple(copies[node] for node in outputs))
    return graph
