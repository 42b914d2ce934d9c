"""Traces a repeated block once.

Tracing Dynamo's graph down to ATen's operators costs milliseconds for each node, and a transformer
is mostly one block over and over. So calls of modules that do the same to operands of the same
types become calls of one opaque operator. The block is traced once, the rest is traced around it,
and then the block's trace is copied into each place.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from gauntlet.torch import _nodes, _operators, _recording, _tracing
from gauntlet.torch._nodes import value_of

_FEWEST_NODES = 8
_ENTER_AUTOCAST, _EXIT_AUTOCAST = "_enter_autocast", "_exit_autocast"
# These change a fake value in place, so that a node no longer says what its tensor was like.
_RESHAPING_IN_PLACE = frozenset(
    [
        "as_strided_",
        "resize_",
        "resize_as_",
        "set_",
        "squeeze_",
        "swapaxes_",
        "swapdims_",
        "t_",
        "transpose_",
        "unsqueeze_",
    ]
)
_numbers = itertools.count()
# The blocks of the graphs that are being compiled.
_traces: dict[int, fx.GraphModule] = {}


def _fake_block(number: int, *_: object) -> list[torch.Tensor]:
    return [_tracing.like(value_of(node)) for node in _nodes.results_of(_traces[number].graph)]


def _run_block(number: int, tensors: list[torch.Tensor], sizes: list[int]) -> list[torch.Tensor]:
    return list(_traces[number](*tensors, *sizes))


BLOCK = _operators.define(
    "block(int number, Tensor[] tensors, SymInt[] sizes) -> Tensor[]", _run_block, _fake_block
)


@dataclass
class _Call:
    """The nodes of one call of a module, `depth` modules down."""

    nodes: list[fx.Node]
    depth: int

    def ends(self) -> tuple[list[fx.Node], list[fx.Node]]:
        """Its inputs, with the tensors first, and its outputs."""
        inputs, outputs = _nodes.crossing(self.nodes)
        return sorted(inputs, key=_nodes.is_scalar), outputs

    def inner_calls(self) -> Iterator["_Call"]:
        def module_of(node: fx.Node) -> str | None:
            stack = node.meta.get("nn_module_stack") or ()
            return next(itertools.islice(stack, self.depth, None), None)

        for module, group in itertools.groupby(self.nodes, module_of):
            nodes = list(group)
            if module is not None and len(nodes) >= _FEWEST_NODES:
                yield _Call(nodes, self.depth + 1)


def _name_of(node: fx.Node) -> str:
    return getattr(node.target, "__name__", str(node.target))


def _signature_of(call: _Call, under_autocast: set[fx.Node]) -> object:
    """Equal for calls that trace alike. None if this one must be traced in its place."""
    for node in call.nodes:
        if node.op not in ("call_function", "call_method") or node in under_autocast:
            return None
        if node.meta.get("unbacked_bindings") or _name_of(node) == "_set_grad_enabled":
            return None
    return _tracing.signature_of(call.nodes, *call.ends())


def _gives_new_tensors(trace: fx.GraphModule) -> bool:
    """As the opaque operator claims to."""
    results = _nodes.results_of(trace.graph)
    bases = {_nodes.base_of(node) for node in results}
    return len(bases) == len(results) and all(base.op != "placeholder" for base in bases)


class Blocks:
    """The repeated blocks of one graph. It must be closed once that has been traced."""

    def __init__(self) -> None:
        self._numbers: list[int] = []

    def close(self) -> None:
        for number in self._numbers:
            del _traces[number]

    def outline(self, graph: fx.Graph) -> None:
        """Replaces them in Dynamo's graph, the outermost that can be."""
        nodes = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
        if any(_name_of(node) in _RESHAPING_IN_PLACE for node in nodes):
            return
        under_autocast, depth = set(), 0
        for node in nodes:
            depth += _name_of(node) == _ENTER_AUTOCAST
            if depth > 0:
                under_autocast.add(node)
            depth -= _name_of(node) == _EXIT_AUTOCAST

        calls = list(_Call(nodes, 0).inner_calls())
        while calls:
            alike = defaultdict(list)
            for call in calls:
                alike[_signature_of(call, under_autocast)].append(call)
            calls = []
            for signature, group in alike.items():
                number = self._trace(group[0]) if signature and len(group) > 1 else None
                if number is None:
                    calls += [inner for call in group for inner in call.inner_calls()]
                    continue
                for call in group:
                    _replace(graph, call, number)
                _recording.count("repeated_blocks", len(group) - 1)

    def _trace(self, call: _Call) -> int | None:
        trace = _tracing.trace_apart(call.nodes, *call.ends())
        if trace is None or not _gives_new_tensors(trace):
            return None
        self._numbers.append(next(_numbers))
        _traces[self._numbers[-1]] = trace
        return self._numbers[-1]


def _replace(graph: fx.Graph, call: _Call, number: int) -> None:
    inputs, outputs = call.ends()
    tensors = [node for node in inputs if not _nodes.is_scalar(node)]
    with graph.inserting_before(call.nodes[0]):
        block = graph.call_function(BLOCK, (number, tensors, inputs[len(tensors) :]))
        for index, output in enumerate(outputs):
            item = graph.call_function(operator.getitem, (block, index))
            item.meta["example_value"] = value_of(output)
            output.replace_all_uses_with(item)
    for node in reversed(call.nodes):
        graph.erase_node(node)


def inline_blocks(module: fx.GraphModule) -> None:
    """In the traced graph. Also those that the user marked with `nested_compile_region`."""
    # A node that is inserted after the present one is visited too.
    for node in module.graph.nodes:
        if node.target is BLOCK:
            number, tensors, sizes = node.args
            _inline(module, node, _traces[number], [*tensors, *sizes])
        elif node.target is torch.ops.higher_order.invoke_subgraph:
            _inline(module, node, getattr(module, node.args[0].target), node.args[2:])


def _inline(
    module: fx.GraphModule, call: fx.Node, trace: fx.GraphModule, arguments: Sequence[Any]
) -> None:
    graph = module.graph
    results = _tracing.copy_trace(module, call.next, trace, arguments)
    for item in list(call.users):
        item.replace_all_uses_with(results[item.args[1]])
        graph.erase_node(item)
    graph.erase_node(call)
