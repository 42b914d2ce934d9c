"""Symbolic sizes as expressions over the sizes of a graph's inputs."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._sympy import functions

from gauntlet.torch._nodes import SYMBOLIC, is_scalar, static, value_of

_ONNX_OPERATORS = {
    sympy.Add: "Add",
    sympy.Mul: "Mul",
    functions.Max: "Max",
    functions.Min: "Min",
    functions.Mod: "Mod",
    functions.PythonMod: "Mod",
    functions.FloorDiv: "Div",
    functions.CleanDiv: "Div",
}


def free_sizes_from_tensors(graph: fx.Graph) -> None:
    """Computes the size of an intermediate tensor from the graph's symbols, without that tensor.

    Otherwise PyTorch would need the tensor, and the engine's graph would have to end there.
    """
    known: dict[Any, fx.Node] = {}
    for node in list(graph.nodes):
        value = value_of(node)
        if not is_scalar(node):
            continue
        reads_tensor = any(not is_scalar(source) for source in node.all_input_nodes)
        if reads_tensor and static(value) is not None:
            for user in list(node.users):
                user.args, user.kwargs = _replacing(node, static(value), (user.args, user.kwargs))
            graph.erase_node(node)
        elif isinstance(value, SYMBOLIC):
            expression = value.node.expr
            if reads_tensor and expression.free_symbols <= known.keys():
                symbols = sorted(expression.free_symbols, key=str)
                node.target = _evaluator(expression, symbols, value.node.pytype)
                node.args, node.kwargs = tuple(known[symbol] for symbol in symbols), {}
            known.setdefault(expression, node)


def fix_windows(graph: fx.Graph) -> None:
    """ONNX has a convolution's strides and padding as attributes, so Dynamo must guard on them."""
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.convolution.default):
        fixed = fx.node.map_arg(node.args[3:], lambda number: int(value_of(number)))
        node.args = (*node.args[:3], *fixed)


def _replacing(node: fx.Node, number: Any, arguments: Any) -> Any:
    return fx.node.map_arg(arguments, lambda each: number if each is node else each)


def _evaluator(expression: Any, symbols: list[Any], kind: type) -> Callable[..., Any]:
    @functools.lru_cache(maxsize=1024)
    def evaluate(*values: int) -> Any:
        return kind(
            expression.xreplace(dict(zip(symbols, map(sympy.sympify, values), strict=True)))
        )

    # FX can call only a plain function.
    def size(*values: int) -> Any:
        return evaluate(*values)

    return size


class SizeWriter:
    """Writes sizes in ONNX. `add(operator, inputs, **attributes)` gives a new node's output."""

    def __init__(
        self, add: Callable[..., str], tensors: Iterable[tuple[str, torch.Tensor]]
    ) -> None:
        self._add = add
        self._written: dict[Any, str] = {}
        self._axes: dict[Any, tuple[str, int]] = {}
        for name, tensor in tensors:
            for axis, size in enumerate(tensor.shape):
                if static(size) is None:
                    self._axes.setdefault(size.node.expr, (name, axis))

    def write(self, size: torch.SymInt) -> str | None:
        """None if the inputs' shapes do not tell it."""
        if not self._can_write(size.node.expr, size.node.shape_env):
            return None
        return self._write(size.node.expr)

    def size_of(self, tensor: str, axis: int) -> str:
        position = self._add("Constant", [], value_int=axis)
        return self._add("Gather", [self._add("Shape", [tensor]), position])

    def _can_write(self, expression: Any, sizes: Any) -> bool:
        if expression in self._axes or expression.is_Integer:
            return True
        if expression.is_Pow:
            is_whole = expression.exp.is_Integer and expression.exp > 0
            return is_whole and self._can_write(expression.base, sizes)
        operator = _ONNX_OPERATORS.get(type(expression))
        # ONNX rounds a negative quotient up, and Python down.
        if operator == "Div" and any(sizes.bound_sympy(part).lower < 0 for part in expression.args):
            return False
        return bool(operator) and all(self._can_write(part, sizes) for part in expression.args)

    def _write(self, expression: Any) -> str:
        if expression not in self._written:
            self._written[expression] = self._write_anew(expression)
        return self._written[expression]

    def _write_anew(self, expression: Any) -> str:
        if expression in self._axes:
            return self.size_of(*self._axes[expression])
        if expression.is_Integer:
            return self._add("Constant", [], value_int=int(expression))
        if expression.is_Pow:
            operator, parts = "Mul", [expression.base] * int(expression.exp)
        else:
            operator, parts = _ONNX_OPERATORS[type(expression)], expression.args
        return functools.reduce(lambda a, b: self._add(operator, [a, b]), map(self._write, parts))
