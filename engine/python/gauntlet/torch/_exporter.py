"""Runs PyTorch's ONNX exporter on one operation.

`torch.onnx.export` would trace the whole program three more times. This uses its last stages alone:
its rules of type promotion, its registry of translations, and its recorder of ONNX nodes.
"""

import contextlib
import functools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import onnx
import onnxscript
import torch
from onnxscript import ir
from torch import fx
from torch.onnx._internal.exporter import _building, _registration, _tensors
from torch.onnx._internal.fx.passes.type_promotion import TypePromotionTable

from gauntlet._torch_tensors import NUMBERS
from gauntlet.torch import _corrections, _indices, _numerics, _translations  # noqa: F401
from gauntlet.torch._translations import NoTranslationError as NoTranslationError
from gauntlet.torch._translations import op
from gauntlet.torch._translator import DOMAIN, Operand, Operation

_EXPORTER_OPSET = 18
_WITH_OPTIONAL_OUTPUTS = ("Attention", "LayerNormalization", "MaxPool")


@contextlib.contextmanager
def _silencing(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@functools.cache
def _registry() -> _registration.ONNXRegistry:
    # It warns of each operator of torchvision, if that is not installed.
    with _silencing(_registration.__name__):
        return _registration.ONNXRegistry.from_torchlib(_EXPORTER_OPSET)


@functools.cache
def _promotions() -> TypePromotionTable:
    return TypePromotionTable()


def _function_for(target: Any) -> Any:
    for meta in _registry().get_decomps(target):
        if not meta.is_complex:
            return meta.onnx_function
    raise NoTranslationError("PyTorch's ONNX exporter has no translation for it")


def _example_of(argument: Any) -> Any:
    """Enough of it for the rules of type promotion."""
    if not isinstance(argument, Operand):
        return argument
    if argument.number_type is not None:
        return argument.number_type(1)
    return torch.empty([1] * len(argument.shape), dtype=argument.dtype, device="meta")


def _promoted_dtypes(operation: Operation) -> dict[int | str, torch.dtype]:
    """By position or keyword: the type that PyTorch converts an argument to before it computes."""
    target = operation.target
    if target is torch.ops.aten.cat.default:
        return {0: _translations.result_of(operation).dtype}
    rule = _promotions().get_rule(target.overloadpacket)
    if rule is None:
        # Such as `angle`, which takes integers and computes in floats.
        is_unary = torch.Tag.pointwise in target.tags and len(operation.args) == 1
        dtype = _translations.result_of(operation).dtype
        return {0: dtype} if is_unary and dtype.is_floating_point else {}
    args, kwargs = fx.node.map_aggregate((operation.args, operation.kwargs), _example_of)
    snapshot = rule.preview_type_promotion(args, kwargs)
    dtypes = {**snapshot.args_dtypes, **snapshot.kwargs_dtypes}
    # PyTorch keeps a number in f32 beside a tensor of f16, where 1e5 is infinite and 1e-8 is zero.
    numbers = [args[key] for key in snapshot.args_dtypes if isinstance(args[key], int | float)]
    if torch.float16 in dtypes.values() and any(map(_translations.is_beyond_f16, numbers)):
        return dict.fromkeys(dtypes, torch.float32)
    return dtypes


def _converted(value: Any, dtype: torch.dtype, wants_tensor: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_converted(each, dtype, wants_tensor) for each in value]
    if isinstance(value, ir.Value):
        return _translations.cast(value, dtype)
    if not isinstance(value, int | float):
        return value
    if wants_tensor:
        return _translations.constant(value, dtype)
    return float(value) if dtype.is_floating_point else value if dtype == torch.bool else int(value)


def _call(operation: Operation, inputs: list[ir.Value], opset: Any) -> Any:
    def to_onnx(argument: Any) -> Any:
        if isinstance(argument, Operand):
            dtype = ir.TensorType(ir.DataType(NUMBERS[argument.dtype]))
            name, shape = f"input{len(inputs)}", ir.Shape(argument.shape)
            inputs.append(_tensors.SymbolicTensor(opset, name=name, shape=shape, type=dtype))
            return inputs[-1]
        if isinstance(argument, list | tuple):
            return [to_onnx(each) for each in argument]
        if isinstance(argument, torch.memory_format | torch.layout):
            return str(argument)
        return ir.DataType(NUMBERS[argument]) if isinstance(argument, torch.dtype) else argument

    target = operation.target
    args = to_onnx(operation.args)
    kwargs = {name: to_onnx(value) for name, value in operation.kwargs.items()}
    parameters = target._schema.arguments
    for key, dtype in _promoted_dtypes(operation).items():
        parameter = parameters[key] if isinstance(key, int) else None
        wants_tensor = parameter is not None and "Tensor" in str(parameter.type)
        given: Any = args if isinstance(key, int) else kwargs
        given[key] = _converted(given[key], dtype, wants_tensor)
    _indices.forbid_wrapping(operation, args)
    if own := _translations.OWN.get(target.name()):
        defaults = {each.name: each.default_value for each in parameters}
        named = defaults | dict(zip(defaults, args, strict=False)) | kwargs
        if (results := own(operation, **named)) is not NotImplemented:
            return results
    if "dtype" in kwargs and kwargs["dtype"] is None:
        kwargs["dtype"] = -1
    return _function_for(target)(*args, **kwargs)


def _outputs_of(operation: Operation, results: Any) -> list[ir.Value]:
    outputs = []
    returns = operation.target._schema.returns
    is_list = len(returns) == 1 and isinstance(returns[0].type, torch.ListType)
    for index, wanted in enumerate(operation.results):
        if wanted is None:
            continue
        if isinstance(results, Sequence):
            result = results[index] if index < len(results) else None
        else:
            result = op.SequenceAt(results, index) if is_list else results if index == 0 else None
        if result is None:
            raise NoTranslationError(f"its result {index} has no translation")
        # Translations do not always give PyTorch's type. The engine drops a cast that does nothing.
        outputs.append(op.Cast(result, to=NUMBERS[wanted.dtype]))
    return outputs


def _tidy(function: onnx.FunctionProto) -> None:
    """Drops the optional outputs that nothing reads, and names each node after its operator."""
    del function.value_info[:]
    read = {*function.output, *(name for node in function.node for name in node.input)}
    counts: Counter[str] = Counter()
    for node in function.node:
        # Attention that gives its scores, for one, could not be a single kernel.
        while (
            node.op_type in _WITH_OPTIONAL_OUTPUTS
            and node.output[1:]
            and node.output[-1] not in read
        ):
            del node.output[-1]
        counts[node.op_type] += 1
        node.name = node.op_type + (str(counts[node.op_type]) if counts[node.op_type] > 1 else "")


def export_operation(operation: Operation, name: str) -> list[onnx.FunctionProto]:
    """The function `name`, and then those that it calls."""
    is_newer = operation.target.name() in _translations.NEED_NEWER_OPSET
    version = _translations.newer.version if is_newer else _EXPORTER_OPSET
    opset = onnxscript.values.Opset("", version)
    recorder = _building.OpRecorder(opset, {})
    inputs: list[ir.Value] = []
    try:
        with onnxscript.evaluator.default_as(recorder), _silencing("onnx_ir"):
            outputs = _outputs_of(operation, _call(operation, inputs, opset))
        imports = {node.domain: 1 for node in recorder.nodes} | {"": version}
        graph = ir.Graph(inputs, outputs, nodes=recorder.nodes, opset_imports=imports)
        own = ir.serde.serialize_function(ir.Function(DOMAIN, name, graph=graph, attributes=()))
    except NoTranslationError:
        raise
    except Exception as error:
        while error.__cause__ is not None:
            error = error.__cause__  # type: ignore[assignment]
        detail = str(error).partition("\n")[0][:200]
        raise NoTranslationError(f"PyTorch's ONNX exporter failed on it: {detail}") from error
    _tidy(own)
    called = [
        ir.serde.serialize_function(each)
        if isinstance(each, ir.Function)
        else each.to_function_proto()
        for each in recorder.functions.values()
    ]
    return [own, *called]
