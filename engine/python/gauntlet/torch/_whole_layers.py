"""Keeps linear layers and attention whole, which tracing would take apart."""

from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn import functional

from gauntlet.torch._nodes import text_of, value_of
from gauntlet.torch._operators import ATTENTION, LINEAR


def keep_layers_whole(graph: fx.Graph) -> None:
    """In Dynamo's graph. The calls that this leaves as they are still compile, in parts."""
    for node in graph.nodes:
        target, arguments = None, None
        if node.target is functional.linear:
            target, arguments = LINEAR, _of_linear(node, *node.args, **node.kwargs)
        elif node.target is functional.scaled_dot_product_attention:
            target, arguments = ATTENTION, _of_attention(node, *node.args, **node.kwargs)
        if arguments is not None:
            node.target, node.args, node.kwargs = target, arguments, {}


def _are_like(result: fx.Node, *operands: fx.Node | None) -> bool:
    """Not so under autocast, or for a subclass of Tensor with its own arithmetic."""
    values = [value_of(node) for node in (result, *operands) if node is not None]
    return all(
        type(value) is FakeTensor and value.dtype == values[0].dtype and value.is_floating_point()
        for value in values
    )


def _of_linear(node: fx.Node, input: Any, weight: Any, bias: Any = None) -> tuple[Any, ...] | None:
    is_usual = _are_like(node, input, weight, bias) and value_of(weight).ndim == 2
    return (input, weight, bias) if is_usual else None


def _of_attention(
    node: fx.Node,
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: Any = 0,
    is_causal: Any = False,
    scale: Any = None,
    enable_gqa: Any = False,
) -> tuple[Any, ...] | None:
    is_bool_mask = attn_mask is not None and value_of(attn_mask).dtype == torch.bool
    if not _are_like(node, query, key, value, None if is_bool_mask else attn_mask):
        return None
    if dropout_p != 0 or isinstance(is_causal, fx.Node) or isinstance(scale, fx.Node):
        return None
    q, k, v = ([text_of(size) for size in value_of(each).shape] for each in (query, key, value))
    if not (len(q) == len(k) == len(v) == 4 and q[0] == k[0] and k[:2] == v[:2]):
        return None
    if q[1] != k[1] and enable_gqa is not True:
        return None
    return query, key, value, attn_mask, is_causal, scale
