"""Gives each of ATen's operations as an ONNX function, from memory, the disk or the exporter.

Operations that differ only in which tensors they are given share one function. So a model of
thousands of nodes takes a few hundred translations.
"""

import ctypes
import functools
import hashlib
import operator
import re
from dataclasses import dataclass, field
from typing import Any

import onnx
import torch
from torch import fx

from gauntlet import _native
from gauntlet._options import native_options
from gauntlet._torch_tensors import NUMBERS
from gauntlet.errors import Error
from gauntlet.torch import _recording
from gauntlet.torch._disk_cache import DiskCache
from gauntlet.torch._nodes import SYMBOLIC, hints_of, static, text_of, value_of

DOMAIN = "gauntlet"


@dataclass(frozen=True)
class Operand:
    """What a translation may know of a tensor, or of a symbolic number if `number_type` is set."""

    dtype: torch.dtype
    shape: tuple[int | str, ...] = ()
    number_type: type | None = None
    strides: tuple[int | str, ...] = ()
    offset: int | str = 0


@dataclass
class Operation:
    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Operand | None]
    inputs: list[fx.Node] = field(repr=False)
    """One for each Operand among the arguments, in order."""


@dataclass
class Translation:
    name: str
    functions: list[onnx.FunctionProto]
    """Its own, which has an output for each of `results`, and those that it calls."""
    results: list[int]
    refusal: str | None = None


NUMBER_DTYPES = {int: torch.int64, float: torch.float64, bool: torch.bool}


def operation_of(node: fx.Node) -> Operation:
    symbols: dict[str, str] = {}
    inputs: list[fx.Node] = []

    def size_of(size: Any) -> int | str:
        known = static(size)
        return symbols.setdefault(text_of(size), f"d{len(symbols)}") if known is None else known

    def operand_of(tensor: Any) -> Operand | None:
        if not isinstance(tensor, torch.Tensor):
            return None
        shape = tuple(map(size_of, tensor.shape))
        if node.target is not torch.ops.aten.as_strided.default:
            return Operand(tensor.dtype, shape)
        strides = tuple(map(size_of, tensor.stride()))
        return Operand(tensor.dtype, shape, None, strides, size_of(tensor.storage_offset()))

    def describe(argument: Any) -> Any:
        if not isinstance(argument, fx.Node):
            return "cpu" if isinstance(argument, torch.device) else argument
        value = value_of(argument)
        if not isinstance(value, torch.Tensor) and static(value) is not None:
            return static(value)
        inputs.append(argument)
        if isinstance(value, SYMBOLIC):
            return Operand(NUMBER_DTYPES[value.node.pytype], (), value.node.pytype)
        return operand_of(value)

    args, kwargs = fx.node.map_aggregate((node.args, node.kwargs), describe)
    value = value_of(node)
    if isinstance(value, torch.Tensor):
        results = [operand_of(value)]
    else:
        used = {user.args[1] for user in node.users if user.target is operator.getitem}
        results = [operand_of(each) if i in used else None for i, each in enumerate(value)]
    return Operation(node.target, args, kwargs, results, inputs)


def _refusal_of_engine(
    translation: Translation, node: fx.Node, sources: list[fx.Node]
) -> str | None:
    """Imports the function at the sizes of the traced call, and checks the shapes that it gives."""
    own = translation.functions[0]
    values = [value_of(source) for source in sources]
    numbers = [ctypes.c_int64(_number_in(value)) for value in values]
    refs = [
        (NUMBERS[value.dtype], hints_of(value.shape), 0, False)
        if isinstance(value, torch.Tensor)
        else (NUMBERS[NUMBER_DTYPES[value.node.pytype]], [], ctypes.addressof(number), False)
        for value, number in zip(values, numbers, strict=True)
    ]
    value = value_of(node)
    results = [value if isinstance(value, torch.Tensor) else value[i] for i in translation.results]
    expected = [hints_of(result.shape) for result in results]
    call = onnx.helper.make_node(own.name, own.input, own.output, "call", domain=DOMAIN)
    declare = onnx.helper.make_tensor_value_info
    inputs = [declare(name, ref[0], None) for name, ref in zip(own.input, refs, strict=True)]
    outputs = [declare(name, 1, None) for name in own.output]
    graph = onnx.helper.make_graph([call], "operation", inputs, outputs)
    try:
        model = _native.load(b"", model_bytes(graph, translation.functions), False, (), (), ())
        # A size that depends on data is not known yet.
        if any(None in shape for shape in [*expected, *(ref[1] for ref in refs)]) or any(
            isinstance(value, SYMBOLIC) and value.node.hint is None for value in values
        ):
            return None
        types = model.compile(_only_importing()).new_context().prepare(refs, 0, None)
    except Error as error:
        reason = re.sub(r"node '[^']*' \((\w+)\)|'call/[^']*'", r"\1", str(error))
        return "in ONNX" + " ".join(reason.replace("fullgraph=on, but ", "").split())
    shapes = [shape for _, shape in types]
    return None if shapes == expected else f"in ONNX it gives {shapes} in place of {expected}"


def _number_in(value: Any) -> int:
    return value.node.hint or 0 if isinstance(value, torch.SymInt) else 0


@functools.cache
def _only_importing() -> _native.Options:
    """With quant=auto, `prepare` leaves the compiling to the first call."""
    return native_options({"gpu": "cpu", "quant": "auto", "shapes": "static", "fullgraph": True})


def model_bytes(graph: onnx.GraphProto, functions: list[onnx.FunctionProto]) -> bytes:
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(DOMAIN, 1)]
    model = onnx.helper.make_model(graph, ir_version=10, opset_imports=opsets, functions=functions)
    return model.SerializeToString()


class Translator:
    def __init__(self, cache: DiskCache) -> None:
        self._cache = cache
        self._known: dict[str, Translation] = {}

    def translate(self, node: fx.Node) -> tuple[Translation, list[fx.Node]]:
        """The function, and the nodes to call it with."""
        operation = operation_of(node)
        key = repr(operation)
        if key not in self._known:
            self._known[key] = self._load_or_export(operation, key)
            if (translation := self._known[key]).refusal is None:
                translation.refusal = _refusal_of_engine(translation, node, operation.inputs)
        return self._known[key], operation.inputs

    def refuse(self, node: fx.Node, reason: str) -> bool:
        """From now on, for every node like this one. False if it was refused already."""
        translation, _ = self.translate(node)
        was_taken, translation.refusal = translation.refusal is None, reason
        return was_taken

    def _load_or_export(self, operation: Operation, key: str) -> Translation:
        name = f"{operation.target.__name__}.{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        results = [index for index, result in enumerate(operation.results) if result is not None]
        if (stored := self._cache.get(key)) is not None:
            _recording.count("cache_hits")
            functions = list(onnx.ModelProto.FromString(stored).functions)
        else:
            from gauntlet.torch._exporter import NoTranslationError, export_operation

            _recording.count("translations")
            try:
                functions = export_operation(operation, name)
            except NoTranslationError as error:
                return Translation(name, [], results, str(error))
            self._cache.put(key, onnx.ModelProto(functions=functions).SerializeToString())
        return Translation(name, functions, results)
