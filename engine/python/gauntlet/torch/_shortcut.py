"""Leaves out AOTAutograd's wrappers of a compiled graph, where they would have nothing to do.

They run before each launch, while the GPU waits. They unpack subclasses, merge repeated arguments,
apply mutations, make views again, mark symbolic sizes, and switch off gradients and autocast.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.descriptors import PlainAOTInput, PlainAOTOutput
from torch._functorch._aot_autograd.schemas import OutputType
from torch._functorch.aot_autograd import make_boxed_func
from torch._guards import TracingContext

Compiled = Callable[..., Any]


class Shortcut:
    def __init__(self, compiler: Callable[[fx.GraphModule], Compiled], argument_count: int) -> None:
        self._compiler = compiler
        self._argument_count = argument_count
        # Dynamo guards both.
        self._is_plain_mode = not (torch.is_grad_enabled() or torch._C._is_any_autocast_enabled())
        self.compiled: Compiled | None = None
        """Set if it does all that the wrapped graph does."""

    def compile(self, traced: fx.GraphModule, _: object) -> Any:
        """As AOTAutograd's compiler for inference."""
        is_plain = self._is_plain_mode and _is_plain(traced.graph, self._argument_count)
        compiled = self._compiler(traced)
        self.compiled = compiled if is_plain else None
        return make_boxed_func(compiled)


def _is_plain(graph: fx.Graph, argument_count: int) -> bool:
    facts = TracingContext.get().fw_metadata
    if facts is None or facts.grad_enabled_mutation is not None:
        return False
    inputs = [node.meta.get("desc") for node in graph.find_nodes(op="placeholder")]
    outputs = list(graph.output_node().meta.get("desc", [None]))
    return (
        inputs == list(map(PlainAOTInput, range(argument_count)))
        and outputs == list(map(PlainAOTOutput, range(len(facts.output_info))))
        and not any(each.mutates_data or each.mutates_metadata for each in facts.input_info)
        and not facts.mutated_graph_handled_indices
        and all(
            each.output_type is OutputType.non_alias and not each.dynamic_dims
            for each in facts.output_info
        )
    )
