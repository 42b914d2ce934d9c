"""Tracing some nodes apart from their graph, and putting such a trace in their place."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._functorch.aot_autograd import aot_export_module
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from gauntlet.torch import _nodes
from gauntlet.torch._nodes import text_of, value_of


def like(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=value.device)


def _type_of(node: fx.Node) -> object:
    value = value_of(node)
    if isinstance(value, torch.SymInt):
        return text_of(value)
    if type(value) is not FakeTensor or value.layout != torch.strided:
        return None
    return value.dtype, value.device, *map(text_of, (*value.shape, *value.stride()))


def signature_of(
    nodes: Sequence[fx.Node], inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]
) -> object:
    """Equal for nodes that trace alike. None if they cannot be traced apart."""
    types = tuple(map(_type_of, [*inputs, *outputs]))
    if None in types or not outputs or any(map(_nodes.is_scalar, outputs)):
        return None
    places = {node: place for place, node in enumerate([*inputs, *nodes])}
    steps = tuple(
        (node.target, repr(fx.node.map_arg((node.args, node.kwargs), lambda n: {places[n]})))
        for node in nodes
    )
    return types, steps, tuple(places[node] for node in outputs)


def trace_apart(
    nodes: Sequence[fx.Node],
    inputs: Sequence[fx.Node],
    outputs: Sequence[fx.Node],
    decompositions: Mapping[Any, Any] | None = None,
) -> fx.GraphModule | None:
    """The nodes in ATen's operators, if those only compute the outputs from the inputs."""
    module = fx.GraphModule({}, _nodes.extract(nodes, inputs, outputs))
    try:
        with TracingContext.get().fake_mode:
            examples = [like(value_of(node)) for node in inputs]
        with torch.no_grad():
            trace, _ = aot_export_module(
                module, examples, trace_joint=False, decompositions=decompositions
            )
    except Exception:
        # In their place, they either work or give the error that the user should see.
        logging.getLogger(__name__).debug("nodes could not be traced apart", exc_info=True)
        return None
    _nodes.drop_needless_nodes(trace.graph)
    results = _nodes.results_of(trace.graph)
    # A mutated input shows as one more result.
    if len(results) != len(outputs) or free_unbacked_symbols(list(map(value_of, results))):
        return None
    return None if any(map(_depends_on_its_place, trace.graph.nodes)) else trace


def _depends_on_its_place(node: fx.Node) -> bool:
    if node.op != "call_function":
        return False
    if node.target is torch.ops.aten.as_strided.default:
        # The offsets of the inputs in their memory were not traced.
        return _nodes.base_of(node).op == "placeholder"
    return (
        not node.users
        or torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        or isinstance(node.target, torch._ops.HigherOrderOperator)
    )


def copy_trace(
    module: fx.GraphModule, before: fx.Node, trace: fx.GraphModule, arguments: Sequence[Any]
) -> Any:
    """Gives the copies of its results."""
    graph = module.graph
    copies = dict(zip(trace.graph.find_nodes(op="placeholder"), arguments, strict=True))
    with graph.inserting_before(before):
        for node in trace.graph.nodes:
            if node.op in ("placeholder", "output"):
                continue
            copies[node] = copy = graph.node_copy(node, copies.__getitem__)
            if node.op == "get_attr":
                copy.target = f"_inlined_{copy.name}"
                setattr(module, copy.target, getattr(trace, node.target))
    return fx.node.map_arg(trace.graph.output_node().args[0], copies.__getitem__)
