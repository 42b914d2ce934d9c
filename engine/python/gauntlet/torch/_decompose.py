"""Replaces an operation that has no translation by PyTorch's own parts for it.

That is done only if the engine takes every part. Otherwise PyTorch runs the operation whole, which
is quicker, gives what eager mode gives, and lets the warning name what the user wrote.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from gauntlet.torch import _nodes, _tracing
from gauntlet.torch._fast_paths import DECOMPOSITIONS
from gauntlet.torch._support import reason_against
from gauntlet.torch._translator import Translator

_DEEPEST = 5


def _with_checked_indices(node: fx.Node, function: Any) -> Callable[..., Any]:
    """The parts of these operators count a negative index from the end, which they do not."""
    aten, packet = torch.ops.aten, node.target.overloadpacket

    def along_axis(x: Any, dim: int, index: Any, *rest: Any, **keywords: Any) -> Any:
        size = x.shape[dim] if x.ndim > 0 else 1
        return function(x, dim, index.masked_fill(index < 0, size), *rest, **keywords)

    def of_classes(x: Any, target: Any, weight: Any, reduction: int, ignored: int) -> Any:
        classes = x.shape[min(1, x.ndim - 1)]
        beyond = classes + 1 if ignored == classes else classes
        target = target.masked_fill((target < 0) & (target != ignored), beyond)
        return function(x, target, weight, reduction, ignored)

    def from_the_end(x: Any, dim: int, index: Any, value: Any) -> Any:
        size = x.shape[dim] if x.ndim > 0 else 1
        return function(x, dim, torch.where(index < 0, index + size, index), value)

    def of_a_plane(x: Any, index: Any, sizes: Any, *rest: Any) -> Any:
        # Its parts index all planes as one, where too large an index would land in the next.
        count = math.prod(sizes)
        index = index.masked_fill((index < 0) | (index >= count), x.numel() * count)
        return function(x, index, sizes, *rest)

    if packet in (aten.max_unpool2d, aten.max_unpool3d):
        return of_a_plane
    # This one does, and its part `index_copy` does not.
    if packet is aten.index_fill:
        return from_the_end
    if packet in (aten.index_add, aten.index_copy):
        return along_axis
    return of_classes if packet in (aten.nll_loss_forward, aten.nll_loss2d_forward) else function


class Decomposer:
    def __init__(self, translator: Translator, device: torch.device) -> None:
        self._translator = translator
        self._device = device
        self._parts: dict[object, fx.GraphModule | None] = {}

    def decompose(self, module: fx.GraphModule, depth: int = 0) -> bool:
        """Whether no fallback is left."""
        calls = [node for node in module.graph.nodes if hasattr(node.target, "overloadpacket")]
        refused = [node for node in calls if reason_against(node, self._translator, self._device)]
        return all([self._replace(module, node, depth) for node in refused])  # noqa: C419

    def _replace(self, module: fx.GraphModule, node: fx.Node, depth: int) -> bool:
        function = DECOMPOSITIONS.get(node.target) or torch._decomp.decomposition_table.get(
            node.target
        )
        if function is None or depth == _DEEPEST:
            return False
        # On integers, its parts round otherwise than it does.
        is_linspace = node.target.overloadpacket is torch.ops.aten.linspace
        if is_linspace and not _nodes.value_of(node).is_floating_point():
            return False
        function = _with_checked_indices(node, function)
        items = [user for user in node.users if user.target is operator.getitem]
        nodes, inputs, outputs = [node, *items], node.all_input_nodes, items or [node]
        signature = _tracing.signature_of(nodes, inputs, outputs)
        if signature is not None and signature not in self._parts:
            # While this is None, a part that is the operation itself ends the attempt.
            self._parts[signature] = None
            trace = _tracing.trace_apart(nodes, inputs, outputs, {node.target: function})
            if trace is not None and self.decompose(trace, depth + 1):
                self._parts[signature] = trace
        if (parts := self._parts.get(signature)) is None:
            return False

        graph = module.graph
        results = _tracing.copy_trace(module, node, parts, inputs)
        for output, result in zip(outputs, results, strict=True):
            if not _nodes.is_view(node):
                # It stands for a new tensor with the strides that later views rely on.
                with graph.inserting_before(node):
                    result = graph.call_function(torch.ops.aten.clone.default, (result,))
                result.meta = output.meta
            output.replace_all_uses_with(result)
        for replaced in reversed(nodes):
            graph.erase_node(replaced)
        return True
