"""Which nodes of a traced graph the engine takes."""

import operator
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensor

from gauntlet._torch_tensors import NUMBERS
from gauntlet.torch import _nodes
from gauntlet.torch._export import WEIGHT_NAME, can_be_weight
from gauntlet.torch._nodes import static, value_of
from gauntlet.torch._operators import CSR_LINEAR, QUANTIZED_LINEAR
from gauntlet.torch._translator import Translator

aten = torch.ops.aten
# What PyTorch does for every back end, and so is no fallback: checks, and writing results back.
_BOOKKEEPING = frozenset(
    getattr(aten, name)
    for name in (
        "_assert_async",
        "_assert_scalar",
        "_functional_assert_async",
        "copy_",
        "sym_constrain_range",
        "sym_constrain_range_for_size",
        "sym_numel",
        "sym_size",
        "sym_storage_offset",
        "sym_stride",
    )
)
# The reason for a node that stays in PyTorch and deserves no warning.
NO_FALLBACK = ""


def main_device(graph: fx.Graph) -> torch.device:
    """The first GPU that the graph computes on, or else the CPU."""
    for node in graph.nodes:
        for tensor in _nodes.tensors_of(node) if node.op == "call_function" else ():
            if tensor.is_cuda:
                return tensor.device
    return torch.device("cpu")


def _obstacle_in(tensor: torch.Tensor, device: torch.device) -> str | None:
    if tensor.dtype not in NUMBERS:
        return f"the engine has no {tensor.dtype}"
    if tensor.device != device and tensor.device.type != "cpu":
        return f"it uses {tensor.device}, and the rest of the graph {device}"
    if tensor.layout != torch.strided or type(tensor) is not FakeTensor:
        return "it uses a tensor that is not a plain dense one"
    return None


def _is_argument(node: Any) -> bool:
    return node.op in ("placeholder", "get_attr")


def _depends_on_data(node: fx.Node) -> bool:
    pending, seen = [node], {node}
    while pending:
        node = pending.pop()
        if node.op == "placeholder" and WEIGHT_NAME not in node.meta and not _nodes.is_scalar(node):
            return True
        pending += set(node.all_input_nodes) - seen
        seen.update(node.all_input_nodes)
    return False


def _draws_numbers(target: Any) -> bool:
    # Attention is tagged for its dropout, which its translation looks at.
    return torch.Tag.nondeterministic_seeded in target.tags and "attention" not in target.name()


def reason_against(node: fx.Node, translator: Translator, device: torch.device) -> str | None:
    """Why PyTorch runs this call, or None if the engine does. A `getitem` goes with its source."""
    target = node.target
    if not isinstance(target, torch._ops.OpOverload):
        if _nodes.is_scalar(node) or target is operator.getitem:
            return NO_FALLBACK
        return "PyTorch's ONNX exporter has no translation for it"
    if target.overloadpacket in _BOOKKEEPING:
        return NO_FALLBACK
    if node.meta.get("unbacked_bindings") or _nodes.is_scalar(node):
        return "it reads the values of a tensor to give a number or a size"
    if _draws_numbers(target):
        return "it draws random numbers"
    if target._schema.is_mutable or not _nodes.tensors_of(node):
        return "it has a side effect"
    for each in (node, *node.all_input_nodes):
        if not _nodes.is_scalar(each) and not _nodes.tensors_of(each):
            return "it takes an object that is neither a tensor nor a number"
        for tensor in _nodes.tensors_of(each):
            if obstacle := _obstacle_in(tensor, device):
                return obstacle
    if target is CSR_LINEAR:
        is_static = isinstance(node.args[4], int) and static(value_of(node).shape[-1]) is not None
        if is_static and all(map(_is_argument, node.args[1:4])):
            return None
        return "its matrix is computed in the graph, or has a symbolic size"
    if target is QUANTIZED_LINEAR:
        x, weight = node.args[:2]
        # Otherwise the operator runs as a model of its own.
        is_shared = _is_argument(weight) and can_be_weight(value_of(weight), device)
        if not is_shared or not _depends_on_data(x):
            return NO_FALLBACK
    return translator.translate(node)[0].refusal
