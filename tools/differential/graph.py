"""A graph that grows node by node, with ONNX Runtime's result for each value.

Two right implementations round differently, and a later Floor, or the difference of two close
numbers, can make much of that. So each value also has a few shadows: what ONNX Runtime gives when
every operator that rounds has its operands and its result disturbed. How far an element's shadows
stray is how far the engine's result may.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array: TypeAlias = np.ndarray[Any, Any]

OPSET = 23
SHADOWS = 8
# Relative to an element. Each is several times the rounding error of its type.
NOISE = {np.dtype("f2"): 2.0**-9, np.dtype("f4"): 2.0**-18}
# Past these, a square or a sum inside an operator may overflow in one implementation alone.
LARGEST = {np.dtype("f2"): 1e4, np.dtype("f4"): 1e15}
MOST_ELEMENTS = 50_000

ROUNDING = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Sum", "Mean", "LeakyRelu", "PRelu"),
    *("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "AveragePool", "GlobalAveragePool"),
    *("ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "CumSum", "Softsign"),
    *("BatchNormalization", "Exp", "ScatterElements"),
}
# ONNX Runtime computes these with an error that does not shrink with the result.
APPROXIMATE = {
    *("Sigmoid", "Tanh", "Erf", "Gelu", "Softplus", "Elu", "HardSigmoid", "Sin", "Cos", "Log"),
    *("Softmax", "LogSoftmax", "Attention", "LayerNormalization", "RMSNormalization", "Resize"),
    *("InstanceNormalization", "ReduceLogSumExp"),
}


class Unusable(Exception):
    """ONNX Runtime refuses the node, or its result would prove nothing."""


@dataclass(eq=False)
class Value:
    name: str
    # By data set: the value itself, and then its shadows.
    versions: list[list[Array]]
    is_constant: bool = False

    @property
    def arrays(self) -> list[Array]:
        return [versions[0] for versions in self.versions]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.arrays[0].dtype

    @property
    def shape(self) -> list[tuple[int, ...]]:
        """For each axis, its size in each data set."""
        return list(zip(*(array.shape for array in self.arrays), strict=True))

    @property
    def rank(self) -> int:
        return self.arrays[0].ndim


@dataclass(eq=False)
class Node:
    proto: onnx.NodeProto
    inputs: list[Value]
    outputs: list[Value]


def model_of(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    constants: Sequence[Value],
    outputs: Sequence[str],
) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes,
        "random",
        inputs,
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(value.arrays[0], value.name) for value in constants],
    )
    return helper.make_model(graph, ir_version=11, opset_imports=[helper.make_opsetid("", OPSET)])


def declare(value: Value, shape: Sequence[int | str] | None) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, element, shape)


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


class Graph:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.nodes: list[Node] = []
        self.names = 0

    def value(self, arrays: Sequence[Array], is_constant: bool = False) -> Value:
        self.names += 1
        versions = [[array] * (1 + SHADOWS) for array in arrays]
        return Value(f"v{self.names}", versions, is_constant)

    def add(self, op: str, inputs: Sequence[Value], outputs: int, **attributes: Any) -> list[Value]:
        """Raises Unusable, and then adds nothing."""
        results = [self.value([]) for _ in range(outputs)]
        names = [result.name for result in results]
        proto = helper.make_node(op, [value.name for value in inputs], names, **attributes)
        distinct = list(dict.fromkeys(inputs))
        model = model_of([proto], [declare(value, None) for value in distinct], [], names)
        try:
            session = session_of(model)
            for data_set in range(len(inputs[0].versions)):
                runs = [self.run(session, op, inputs, data_set, i) for i in range(1 + SHADOWS)]
                for result, versions in zip(results, zip(*runs, strict=True), strict=True):
                    result.versions.append(list(versions))
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise Unusable(op) from error
        for result in results:
            check_usable(op, result, inputs)
        if op == "Softmax":
            for weights in results[0].versions:
                open_ties(weights, attributes.get("axis", -1))
        self.nodes.append(Node(proto, list(inputs), results))
        return results

    def run(
        self, session: Any, op: str, inputs: Sequence[Value], data_set: int, version: int
    ) -> list[Array]:
        feeds = {value.name: value.versions[data_set][version] for value in inputs}
        if version == 0:
            return session.run(None, feeds)
        # A shadow is a copy of a value with a small disturbance. They come in pairs that are
        # disturbed in opposite ways, so that they lie on both sides of it.
        pair, side = divmod(version - 1, 2)
        noise = Noise(np.random.default_rng([self.seed, self.names, data_set, pair]), 2 * side - 1)
        rounds = op in ROUNDING or op in APPROXIMATE
        if rounds:
            # An exponent or a scale is not rounded, and would change the kind of result.
            for value in inputs[:1] if op in ("Pow", "Resize") else dict.fromkeys(inputs):
                feeds[value.name] = noise.disturb(feeds[value.name])
        # Shadows at -4e-6 and 4e-6 put 1/x within 250,000 of zero, yet between them it has no
        # bound. So one pair lands on the pole itself.
        if pair == 0 and (divisor := operand_with_pole(op, inputs, data_set)):
            array = feeds[divisor.name]
            may_vanish = cancels(divisor.versions[data_set])
            feeds[divisor.name] = np.where(may_vanish, noise.zeros(array), array)
        results = session.run(None, feeds)
        if rounds:
            # ONNX Runtime's Resize rounds its coordinates, so a large neighbour leaks in.
            unit = peak(feeds[inputs[0].name]) if op == "Resize" else float(op in APPROXIMATE)
            results = [noise.disturb(array, unit) for array in results]
        if op == "Softmax":
            return [np.abs(array) for array in results]
        # The engine does not promise the sign of a zero.
        return [noise.sign_zeros(array) for array in results]


@dataclass
class Noise:
    numbers: np.random.Generator
    sign: int

    def signs(self, array: Array) -> Array:
        return np.where(self.numbers.random(array.shape) < 0.5, self.sign, -self.sign)

    def disturb(self, array: Array, unit: float = 0) -> Array:
        """In proportion to each element's magnitude plus `unit`."""
        if array.dtype not in NOISE:
            return array
        size = NOISE[array.dtype] * (magnitudes(array) + unit)
        size += np.where(array != 0, np.finfo(array.dtype).tiny, 0)
        change = size * self.numbers.uniform(0.5, 1, array.shape) * self.signs(array)
        return np.where(size == 0, array, array + change).astype(array.dtype)

    def zeros(self, array: Array) -> Array:
        return np.asarray(0.0 * self.signs(array), array.dtype)

    def sign_zeros(self, array: Array) -> Array:
        """Sets the signs, as two flips in a row would leave both shadows of a pair alike."""
        if array.dtype not in NOISE:
            return array
        return np.where(array == 0, self.zeros(array), array)


def operand_with_pole(op: str, inputs: Sequence[Value], data_set: int) -> Value | None:
    """The operand near whose zero the result has no bound."""
    if op == "Div" and inputs[1].dtype in NOISE:
        return inputs[1]
    if op in ("Reciprocal", "Log") or (op == "Pow" and (inputs[1].arrays[data_set] < 0).all()):
        return inputs[0]
    return None


def cancels(versions: Sequence[Array]) -> Array:
    """Where rounding moves an element by half its size or more."""
    strays = strays_of(versions)
    return np.isfinite(strays) & (strays > 0) & (2 * strays >= magnitudes(versions[0]))


def open_ties(versions: list[Array], axis: int) -> None:
    """Where rounding picks a softmax's winner, a few shadows cannot show all who could win."""
    is_tied = (strays_of(versions) > 0.5).any(axis, keepdims=True)
    versions[-1] = np.where(is_tied, 0.5, versions[-1])


def has_infinity_of_either_sign(versions: Sequence[Array]) -> bool:
    return bool((np.isposinf(versions).any(axis=0) & np.isneginf(versions).any(axis=0)).any())


def strays_of(versions: Sequence[Array]) -> Array:
    """Not finite where a shadow is finite and the value is not, or the other way round."""
    wide = np.array(versions, "f8")
    return np.where(same(wide, wide[0]), 0, np.abs(wide - wide[0])).max(axis=0)


def check_usable(op: str, result: Value, inputs: Sequence[Value]) -> None:
    for data_set, versions in enumerate(result.versions):
        array = versions[0]
        if array.size > MOST_ELEMENTS or array.ndim != result.rank:
            raise Unusable("its size")
        if any(shadow.shape != array.shape for shadow in versions):
            raise Unusable("its shape depends on rounding")
        if array.dtype not in NOISE:
            continue
        # Fills of attention masks are that large on purpose, and only selected.
        largest_operand = max(peak(value.arrays[data_set]) for value in inputs)
        if peak(array) > max(LARGEST[array.dtype], largest_operand):
            raise Unusable("its values are too large")
        # A sum of such infinities is NaN in every shadow, yet their signs may all agree.
        operands = (value.versions[data_set] for value in inputs if value.dtype in NOISE)
        if np.isnan(array).any() and any(map(has_infinity_of_either_sign, operands)):
            raise Unusable("it depends on the sign of a zero")
        # Between fused operators, the engine may hold in f32 what overflows f16.
        can_overflow = largest_operand > 200 or op in ("Exp", "Div", "Pow", "Reciprocal")
        if array.dtype == np.float16 and op in ROUNDING and can_overflow and np.isinf(array).any():
            raise Unusable("it may have overflowed")


def magnitudes(array: Array) -> Array:
    """Zero for NaN and the infinities."""
    return np.nan_to_num(np.abs(array.astype("f8")), posinf=0)


def peak(array: Array) -> float:
    return float(np.max(magnitudes(array), initial=0))


def first_difference(actual: Array, versions: Sequence[Array]) -> str | None:
    """Compares with a value in one data set, wherever its shadows say that it is stable."""
    expected = versions[0]
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype in NOISE:
        strays = strays_of(versions)
        # In f16, an element's disturbances may all happen to cancel.
        strays += NOISE[expected.dtype] / 4 * magnitudes(expected) * strays.any()
        is_right = same(actual, expected) | ~np.isfinite(strays)
        is_right |= np.abs(actual - expected.astype("f8")) <= 8 * strays
    else:
        is_right = (actual == expected) | (np.array(versions) != expected).any(axis=0)
    if is_right.all():
        return None
    at = int(np.argmin(is_right))
    return f"element {at} is {actual.flat[at]}, not {expected.flat[at]}"


def same(a: Array, b: Array) -> Array:
    return (a == b) | (np.isnan(a) & np.isnan(b))
