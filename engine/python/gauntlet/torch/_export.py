"""Puts the translations of a graph's nodes together as one ONNX model, which holds no weight."""

import operator
from typing import Any

import onnx
import torch
from torch import fx

from gauntlet._torch_tensors import NUMBERS
from gauntlet.torch import _nodes
from gauntlet.torch._nodes import static, text_of, value_of
from gauntlet.torch._operators import CSR_LINEAR, QUANTIZED_LINEAR
from gauntlet.torch._program import Input, Output, Program
from gauntlet.torch._sizes import SizeWriter
from gauntlet.torch._translator import DOMAIN, NUMBER_DTYPES, Translator, model_bytes

# Keys of a placeholder's meta: the name of the parameter or buffer, and a small constant's values.
WEIGHT_NAME, CONSTANT = "gauntlet_weight", "gauntlet_constant"
COPY = torch.ops.aten.copy_.default


def export(graph: fx.Graph, translator: Translator, device: torch.device) -> Program:
    """Every node must have a translation. A `copy_` to an input must be among the results."""
    return _Writer(graph, translator, device).write()


def can_be_weight(tensor: torch.Tensor, device: torch.device) -> bool:
    is_static = None not in map(static, tensor.shape)
    return is_static and tensor.device == device and _nodes.memory_order(tensor) is not None


class _Writer:
    def __init__(self, graph: fx.Graph, translator: Translator, device: torch.device) -> None:
        self._graph = graph
        self._translator = translator
        self._device = device
        self._program = Program()
        self._proto = onnx.GraphProto(name="graph")
        self._functions: dict[tuple[str, str], onnx.FunctionProto] = {}
        self._names: set[str] = set()
        self._values: dict[fx.Node, Any] = {}
        placeholders = graph.find_nodes(op="placeholder")
        self._positions = {node: position for position, node in enumerate(placeholders)}
        symbolic = [
            node
            for node in placeholders
            if not _nodes.is_scalar(node) and None in map(static, value_of(node).shape)
        ]
        tensors = [(self._value(node), value_of(node)) for node in symbolic]
        self._sizes = SizeWriter(self._add, tensors)

    def write(self) -> Program:
        for node in self._graph.nodes:
            if any(tensor.dtype.itemsize == 2 for tensor in _nodes.tensors_of(node)):
                self._program.is_all_fp32 = False
            if node.op != "call_function" or node.target is COPY:
                continue
            if node.target is operator.getitem:
                self._values[node] = self._values[node.args[0]][node.args[1]]
            elif node.target is CSR_LINEAR:
                self._multiply_csr(node)
            else:
                self._call(node)
        for node in _nodes.results_of(self._graph):
            self._give(node)
        self._program.contents = model_bytes(self._proto, list(self._functions.values()))
        return self._program

    def _unique(self, name: str) -> str:
        unique, count = name, 1
        while unique in self._names:
            count += 1
            unique = f"{name}#{count}"
        self._names.add(unique)
        return unique

    def _add(self, operator: str, inputs: list[str], name: str = "", **attributes: Any) -> str:
        output = f"%{len(self._proto.node)}"
        node = onnx.helper.make_node(operator, inputs, [output], name or output, **attributes)
        self._proto.node.append(node)
        return output

    def _declare(self, name: str, dtype: torch.dtype, shape: list[Any]) -> None:
        self._program.is_symbolic |= any(isinstance(size, str) for size in shape)
        self._proto.input.append(onnx.helper.make_tensor_value_info(name, NUMBERS[dtype], shape))

    def _value(self, node: fx.Node) -> str:
        if node not in self._values:
            if _nodes.is_scalar(node):
                self._values[node] = self._take_number(node)
            elif CONSTANT in node.meta:
                self._values[node] = self._embed(node.meta[CONSTANT])
            else:
                self._values[node] = self._take_tensor(node)
        return self._values[node]

    def _embed(self, constant: tuple[torch.dtype, list[int], bytes]) -> str:
        dtype, shape, contents = constant
        tensor = onnx.TensorProto(data_type=NUMBERS[dtype], dims=shape, raw_data=contents)
        return self._add("Constant", [], value=tensor)

    def _input_for(self, node: fx.Node, name: str, must_be_weight: bool = False) -> Input:
        tensor = value_of(node)
        order = _nodes.permutation_of(tensor)
        taken = Input(name, self._positions[node], tensor.dtype, order=order)
        taken.must_be_weight = must_be_weight
        if must_be_weight or (WEIGHT_NAME in node.meta and can_be_weight(tensor, self._device)):
            axes = order or range(tensor.ndim)
            taken.weight_shape = tuple(static(tensor.shape[axis]) for axis in axes)
        self._program.inputs.append(taken)
        return taken

    def _take_tensor(self, node: fx.Node, must_be_weight: bool = False) -> str:
        tensor = value_of(node)
        name = self._unique(node.meta.get(WEIGHT_NAME, node.name))
        order = self._input_for(node, name, must_be_weight).order
        sizes = [tensor.shape[axis] for axis in order or range(tensor.ndim)]
        shape = [text_of(size) if static(size) is None else static(size) for size in sizes]
        self._declare(name, tensor.dtype, shape)
        return self._add("Transpose", [name], perm=_nodes.inverse(order)) if order else name

    def _take_number(self, node: fx.Node) -> str:
        number, position = value_of(node), self._positions[node]
        if isinstance(number, torch.SymInt) and (written := self._sizes.write(number)):
            return written
        name = self._unique(node.name)
        if not isinstance(number, torch.SymInt):
            dtype = NUMBER_DTYPES[number.node.pytype]
            self._program.inputs.append(Input(name, position, dtype, "number"))
            self._declare(name, dtype, [])
            return name
        self._program.inputs.append(Input(name, position, torch.uint8, "size"))
        if number.node.shape_env.bound_sympy(number.node.expr).lower >= 0:
            self._declare(name, torch.uint8, [text_of(number), 0, 0])
            return self._sizes.size_of(name, 0)
        self._declare(name, torch.uint8, [f"{name}_above_zero", f"{name}_below_zero", 0])
        return self._add("Sub", [self._sizes.size_of(name, axis) for axis in (0, 1)])

    def _name_for(self, node: fx.Node) -> str:
        """A layer is named after its module, which is what patterns and recipes can rely on."""
        name = node.name
        for source in map(_nodes.base_of, node.all_input_nodes):
            weight = source.meta.get(WEIGHT_NAME, "")
            if weight.endswith(".weight") and not _nodes.is_view(node):
                name = weight.removesuffix(".weight")
        name = self._unique(name.replace("'", "").replace("/", "."))
        self._program.nodes[name] = node.name
        return name

    def _call(self, node: fx.Node) -> None:
        translation, sources = self._translator.translate(node)
        for function in translation.functions:
            self._functions.setdefault((function.domain, function.name), function)
        name = self._name_for(node)
        is_quantized = node.target is QUANTIZED_LINEAR
        # With an input of its own, it is not taken for another layer that has the same operands.
        inputs = [
            self._take_tensor(source, True) if is_quantized and place == 1 else self._value(source)
            for place, source in enumerate(sources)
        ]
        if is_quantized:
            self._program.layers[f"{name}/MatMul"] = node.args[3]
        outputs = {index: f"%{node.name}.{index}" for index in translation.results}
        self._proto.node.add(
            op_type=translation.name,
            domain=DOMAIN,
            name=name,
            input=inputs,
            output=outputs.values(),
        )
        self._values[node] = outputs[0] if isinstance(value_of(node), torch.Tensor) else outputs

    def _multiply_csr(self, node: fx.Node) -> None:
        x, *parts, width = node.args
        # The operand's last size may be an expression that only a guard holds to the width.
        sizes = self._add("Constant", [], value_ints=[0] * (value_of(x).ndim - 1) + [width])
        operand = self._add("Reshape", [self._value(x), sizes])
        matrix = self._unique(parts[2].meta.get(WEIGHT_NAME, "matrix").removesuffix(".nonzeros"))
        for suffix, part in zip(("offsets", "columns", "values"), parts, strict=True):
            self._input_for(part, f"{matrix}.{suffix}")
        shape = [static(value_of(node).shape[-1]), width]
        self._declare(matrix, value_of(node).dtype, shape)
        self._program.sparse_inputs.append(matrix)
        transposed = self._add("Transpose", [matrix], perm=[1, 0])
        self._values[node] = self._add("MatMul", [operand, transposed], self._name_for(node))

    def _give(self, node: fx.Node) -> None:
        tensor, destination = value_of(node), None
        if node.target is COPY:
            tensor, destination = value_of(node.args[0]), self._positions[node.args[0]]
        value = self._value(node if destination is None else node.args[1])
        order = _nodes.permutation_of(tensor)
        name = (
            self._add("Transpose", [value], perm=order) if order else self._add("Identity", [value])
        )
        self._proto.output.append(
            onnx.helper.make_tensor_value_info(name, NUMBERS[tensor.dtype], None)
        )
        shape = [static(tensor.shape[axis]) for axis in order or range(tensor.ndim)]
        back = _nodes.inverse(order) if order else None
        self._program.outputs.append(Output(shape, tensor.device, back, destination))
